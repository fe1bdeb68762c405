//! The configurations that the self-test runs. Together they launch every kernel of the engine.

use std::sync::Arc;

use vergence_compute::plan::Plan;

use super::Sample;
use crate::mapping;
use crate::{
    Config, Image, LimitSettings, Mask, MaskSettings, Output, Outputs, PixelFormat, Program, Result,
    Settings, Size,
};

/// Only the SSD matcher has a cost.
const EVERYTHING: Outputs = Outputs::of(Output::ALL).without(Output::Cost);
const MATCHES: Outputs = Outputs::of(&[Output::Disparity]);
const IMAGES: Outputs = Outputs::of(&[Output::Left, Output::Right]);

/// Each case's name, outputs and settings.
const SETTINGS: [(&str, Outputs, &str); 12] = [
    ("sgm balanced", EVERYTHING, "temporal.enabled = true\nfilter.fill = true"),
    ("sgm fast", MATCHES, "preset = 'fast'\ndisparities = 256"),
    ("sgm accurate", MATCHES, "preset = 'accurate'\ndisparities = 64"),
    ("sgm odd range", MATCHES, "disparities = 45\nmin_disparity = -7"),
    ("near and limits", EVERYTHING, "disparities = 8\nlimits = { max_depth_m = 30, min_confidence = 20 }"),
    ("ssd fast", MATCHES, "matcher = 'ssd'\npreset = 'fast'"),
    ("ssd balanced", MATCHES, "matcher = 'ssd'\ndisparities = 75\nmin_disparity = -7"),
    ("ssd accurate", MATCHES, "matcher = 'ssd'\npreset = 'accurate'\ndisparities = 16"),
    (
        "ssd wide",
        MATCHES,
        "matcher = 'ssd'\npreset = 'fast'\ndisparities = 33\nssd = { window_px = 21, prefilter_cap = 0 }",
    ),
    ("learned balanced", MATCHES, "matcher = 'learned'"),
    (
        "learned odd range",
        MATCHES,
        "matcher = 'learned'\npreset = 'accurate'\ndisparities = 45\nmin_disparity = -7",
    ),
    ("flip", IMAGES, "rectify = { rectified = true, flip = 'both' }"),
];

/// Two frames, each as the pictures that its left and right input get.
pub(super) type Frames = [[usize; 2]; 2];

/// A first frame unlike the second shows whatever a stage wrongly keeps.
const SOUND: Frames = [[1, 0], [0, 1]];
/// The cases of the floor's memory and the guards, each with its name, frames and settings.
const SEQUENCES: [(&str, Frames, &str); 5] = [
    ("guard known floor", [[0, 1], [0, 1]], ""),
    ("guard both frozen", [[0, 1], [0, 1]], "live = true"),
    ("guard one frozen", [[0, 0], [0, 1]], ""),
    ("guard same picture", [[0, 1], [0, 0]], ""),
    ("guard knock", SOUND, "rectify.correction = { pitch_rad = 0.002, roll_rad = 0.01 }"),
];
const TRACKS: Outputs = Outputs::of(&[Output::Trajectory]);
const METERS: Outputs = Outputs::of(&[Output::Depth, Output::Map]);

pub(super) struct Case {
    pub name: String,
    pub plan: Arc<Plan>,
    pub outputs: Outputs,
    pub pair: [Image; 2],
    pub frames: Frames,
}

pub(super) fn at(size: Size) -> Result<Vec<Case>> {
    let Sample { config, mut pairs } = Sample::course(size, 1)?;
    let pair = pairs.remove(0);
    let mut cases = Vec::new();
    let sound = SETTINGS.map(|(name, outputs, settings)| (name, outputs, SOUND, settings));
    let sequences = SEQUENCES.map(|(name, frames, settings)| (name, METERS, frames, settings));
    for (name, outputs, frames, settings) in sound.into_iter().chain(sequences) {
        let mut config = Config { outputs, settings: Settings::from_toml(settings)?, ..config.clone() };
        if config.settings.limits != LimitSettings::default() {
            let corner = Mask::from_fn(size, |x, y| 4 * x < size.width && 2 * y > size.height)?;
            config.settings.mask = MaskSettings { left: Some(corner.clone()), right: Some(corner) };
        }
        cases.push(Case {
            name: format!("{size} {name}"),
            plan: Program::new(config)?.plan().clone(),
            outputs,
            pair: pair.clone(),
            frames,
        });
    }
    // The left image's tracks go on into the right one, which has moved by the disparities.
    let tracked = Program::new(Config { outputs: TRACKS, ..config.clone() })?.plan().clone();
    cases.push(Case {
        name: format!("{size} tracks"),
        plan: tracked,
        outputs: TRACKS,
        pair: pair.clone(),
        frames: [[0, 1], [1, 1]],
    });
    cases.push(Case {
        name: format!("{size} local map"),
        plan: mapping::trial_plan(size)?,
        outputs: Outputs::MAPPED,
        pair: pair.clone(),
        frames: SOUND,
    });
    for format in
        <PixelFormat as clap::ValueEnum>::value_variants().iter().filter(|format| format.check(size).is_ok())
    {
        let noise = |seed| {
            let mut bytes = vec![0; format.storage(size).pixels()];
            fastrand::Rng::with_seed(seed).fill(&mut bytes);
            Image::new(bytes, size, *format)
        };
        let program = Program::new(Config { outputs: IMAGES, ..Config::new(size, *format) })?;
        cases.push(Case {
            name: format!("{size} {format:?}").to_lowercase(),
            plan: program.plan().clone(),
            outputs: IMAGES,
            pair: [noise(1)?, noise(2)?],
            frames: SOUND,
        });
    }
    Ok(cases)
}
