use vergence_core::image::Plane;
use vergence_render as render;
use vergence_render::{Pattern, Planes};

use super::*;
use crate::Size;
use crate::testing::{given, run_everywhere};

/// A scene with each kind of region that the matcher tells apart.
fn scene(size: Size, nearest: f32) -> [Plane<u8>; 2] {
    let (width, height) = (size.width, size.height);
    let planes = Planes::new([
        render::Facet::slanted(nearest - 8.0, 0.02, 0.05),
        render::Facet::facing(nearest).columns(width / 2..width * 3 / 4),
        render::Facet::facing(0.0).rows(0..height / 3).pattern(Pattern::Flat(200)),
    ]);
    let pair = planes.render(width, height);
    [pair.left, pair.right].map(|pixels| Plane::from_vec(size, pixels))
}

/// Matches on every backend, and returns the share of valid pixels.
fn match_everywhere(pair: [Plane<u8>; 2], range: Range, preset: Preset, settings: &SgmSettings) -> f64 {
    let mut plan = Plan::default();
    let gray = pair.map(|plane| given(&mut plan, plane));
    let filters = Filters { speckle_pixels: 24, ..filters(preset) };
    let matches = add(&mut plan, gray, range, preset, &filters, settings).unwrap();
    let matches = run_everywhere(plan).get(matches);
    matches.as_slice().iter().filter(|found| found.is_valid()).count() as f64 / matches.size().pixels() as f64
}

const PRESETS: [Preset; 3] = [Preset::Fast, Preset::Balanced, Preset::Accurate];

#[test]
fn every_backend_gives_the_same_bytes() {
    for preset in PRESETS {
        let pair = scene(Size::new(265, 27), 14.0);
        let valid = match_everywhere(pair, Range { min: -3, count: 40 }, preset, &SgmSettings::default());
        assert!(valid > 0.4, "{preset:?}: {valid}");
    }
}

#[test]
fn the_largest_penalties_do_not_overflow() {
    let settings = SgmSettings { step_penalty: Some(128), jump_penalty: Some(192), ..SgmSettings::default() };
    for preset in PRESETS {
        let pair = [1, 2].map(|seed| crate::testing::noise(Size::new(22, 70), seed));
        match_everywhere(pair, Range { min: -3, count: 40 }, preset, &settings);
    }
}

/// Each range compiles the kernels anew.
#[test]
#[ignore = "slow"]
fn every_layout_of_the_range_gives_the_same_bytes() {
    let ranges = [(0, 1), (2, 3), (0, 64), (-200, 128), (5, 129), (0, 256), (-9, 300), (0, 512), (400, 16)];
    for (min, count) in ranges {
        for preset in PRESETS {
            let pair = scene(Size::new(131, 17), 12.0);
            match_everywhere(pair, Range { min, count }, preset, &SgmSettings::default());
        }
    }
}
