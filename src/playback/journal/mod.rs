//! The changes to a running pipeline: noted by frame while recording, and made again in a replay.
//!
//! | kind | value |
//! |---|---|
//! | `restart` | empty: a new engine took over |
//! | `settings` | a JSON object: the pointer to each setting that changed, and its new value |
//! | `rig` | the new rig file, or empty for none |
//! | `losses` | a JSON object: the counts of dropped, unpaired and failed frames so far |

#[cfg(feature = "results")]
pub(crate) mod noting;

use std::collections::VecDeque;

use serde_json::{Map, Value};
use vergence_calibration::formats::{self, Hints};
use vergence_recordings::ros::{Change, Provenance};

use crate::session::{Cue, Recipe};
use crate::{Config, Error, Result, Settings};

const RESTART: &str = "restart";
const SETTINGS: &str = "settings";
const RIG: &str = "rig";
const LOSSES: &str = "losses";

/// `settings` without those that belong to the machine and leave the results alone.
fn for_any_machine(mut settings: Settings) -> Settings {
    let plain = Settings::default();
    (settings.backend, settings.gpu, settings.threads) = (plain.backend, plain.gpu, plain.threads);
    settings
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Settings(format!("a change in the recording cannot be used: {cause}"))
}

/// The settings that a recording was made with, for flags to override.
pub(super) fn recorded_settings(provenance: &Provenance) -> Result<Settings> {
    let settings = Settings::from_toml(&provenance.settings_toml);
    settings.map(for_any_machine).map_err(|error| Error::Settings(format!("in the recording: {error}")))
}

/// Has the pipeline make a recorded run's changes at their frames, in place of those that its
/// watchers would make. Pairs that were recorded without an engine have none.
pub(super) fn replay(mut recipe: Recipe, provenance: &Provenance) -> Result<Recipe> {
    let mut changes: VecDeque<Change> =
        provenance.changes.iter().filter(|change| change.kind != LOSSES).cloned().collect();
    if changes.is_empty() {
        return Ok(recipe);
    }
    // A change that cannot be made stops the run now, rather than spoiling it halfway.
    let mut trial = recipe.config_mut().clone();
    changes.iter().try_for_each(|change| apply(change, &mut trial))?;
    // Learning or correcting that the user asks for on top of the recorded run must take effect.
    let (recorded, asked) = (recorded_settings(provenance)?, &recipe.config_mut().settings);
    if (recorded.lines.learn_frames, &recorded.drift) == (asked.lines.learn_frames, &asked.drift) {
        recipe = recipe.unsteered();
    }
    let mut has_run = false;
    Ok(recipe.replay(move |index, config| {
        let due = changes.iter().take_while(|change| change.frame <= index).count();
        let is_first = !std::mem::replace(&mut has_run, true);
        if due == 0 {
            return Ok(None);
        }
        let mut cue = Cue { config: config.clone(), restart: false };
        for change in changes.drain(..due) {
            cue.restart |= change.kind == RESTART && !is_first;
            apply(&change, &mut cue.config)?;
        }
        Ok((cue.restart || cue.config != *config).then_some(cue))
    }))
}

fn apply(change: &Change, config: &mut Config) -> Result<()> {
    match change.kind.as_str() {
        RESTART => {}
        RIG if change.value.is_empty() => config.rig = None,
        RIG => {
            let file = [("the recording's rig", change.value.as_bytes())];
            config.rig = Some(formats::parse(&file, &Hints::default())?.rig);
        }
        SETTINGS => {
            let mut settings = serde_json::to_value(&config.settings).map_err(malformed)?;
            for (pointer, value) in
                serde_json::from_str::<Map<String, Value>>(&change.value).map_err(malformed)?
            {
                let unknown =
                    || malformed(format!("there is no setting {pointer:?}; replay it with its own settings"));
                *settings.pointer_mut(&pointer).ok_or_else(unknown)? = value;
            }
            config.settings = serde_json::from_value(settings).map_err(malformed)?;
        }
        kind => return Err(malformed(format!("its kind {kind:?} is unknown; update vergence"))),
    }
    Ok(())
}

#[cfg(all(test, feature = "results"))]
mod tests {
    use std::sync::{Arc, Mutex};

    use vergence_core::camera::Rig;
    use vergence_recordings::pairing::{Overload, Status};

    use super::noting::Journal;
    use super::*;
    use crate::pipeline::Pipeline;
    use crate::{Backend, Image, Matcher, Output, PixelFormat, Size};

    const SIZE: Size = Size::new(48, 16);

    /// Runs eight pairs, calls `before` ahead of each, and returns the bits of their depths.
    fn depths(recipe: Recipe, before: impl Fn(&Pipeline, u64)) -> Vec<Vec<u32>> {
        let pipeline = Pipeline::start_with(recipe).unwrap();
        let (submitter, replies) = pipeline.channel(Overload::Block);
        let depth = |number| {
            before(&pipeline, number);
            let mut bytes = crate::testing::noise::<u8>(SIZE, number).as_slice().to_vec();
            let left = Image::new(bytes.clone(), SIZE, PixelFormat::Gray8).unwrap();
            bytes.rotate_left(3);
            submitter.submit(left, Image::new(bytes, SIZE, PixelFormat::Gray8).unwrap(), number).unwrap();
            let results = replies.recv().unwrap().unwrap().results.unwrap();
            results.depth().unwrap().iter().map(|depth| depth.to_bits()).collect()
        };
        (0..8).map(depth).collect()
    }

    fn config(backend: Backend) -> Config {
        let mut config = Config::new(SIZE, PixelFormat::Gray8);
        (config.rig, config.outputs) =
            (Some(Rig::ideal(SIZE, 50.0, 0.1).unwrap()), config.outputs.with(Output::Depth));
        (config.settings.backend, config.settings.matcher, config.settings.disparities) =
            (backend, Matcher::Ssd, 8);
        config
    }

    #[test]
    fn changes_made_while_running_replay_to_the_same_bytes() {
        let (changes, status) = (Arc::new(Mutex::new(Vec::new())), Status::new(Default::default()));
        let (noted, mut journal) = (changes.clone(), Journal::new(config(Backend::Auto), status));
        let recording = Recipe::new(config(Backend::Auto)).tap(move |taken| {
            noted
                .lock()
                .unwrap()
                .extend(taken.iter().flat_map(|taken| journal.changes_before(taken).unwrap()));
            Ok(())
        });
        let live = depths(recording, |pipeline, number| match number {
            // The scene then lies at the range's end, which cuts off the fractions below it.
            2 => pipeline.reconfigure(|config| config.settings.min_disparity = 3).unwrap(),
            5 => pipeline.reconfigure(|config| config.rig = Rig::ideal(SIZE, 50.0, 0.3).ok()).unwrap(),
            _ => {}
        });
        let provenance = Provenance { changes: changes.lock().unwrap().clone(), ..Provenance::default() };
        let noted: Vec<_> =
            provenance.changes.iter().map(|change| (change.frame, change.kind.as_str())).collect();
        assert_eq!(noted, [(0, RESTART), (2, SETTINGS), (5, RIG)]);
        assert_eq!(provenance.changes[1].value, r#"{"/min_disparity":3}"#);

        let plain = || Recipe::new(config(Backend::Reference));
        assert!(depths(replay(plain(), &provenance).unwrap(), |_, _| {}) == live);
        assert!(depths(plain(), |_, _| {})[2] != live[2]);
    }

    #[test]
    fn a_change_that_cannot_be_made_is_refused_at_the_start() {
        for (kind, value) in [
            ("exposure", ""),
            (SETTINGS, "{"),
            (SETTINGS, r#"{"/nothing":1}"#),
            (SETTINGS, r#"{"/preset":1}"#),
            (RIG, "?"),
        ] {
            let provenance = Provenance {
                changes: vec![Change { frame: 9, kind: kind.into(), value: value.into() }],
                ..Provenance::default()
            };
            assert!(replay(Recipe::new(config(Backend::Cpu)), &provenance).is_err(), "{kind} {value}");
        }
    }
}
