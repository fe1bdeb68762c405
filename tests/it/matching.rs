//! What the semi-global and the learned matcher must get right, on rendered planes.
//!
//! The tests use the default preset. Set `VERGENCE_TEST_PRESET` and pass `--nocapture` to measure another.

use std::ops::Range;

use vergence::{Config, Engine, ImageView, Output, Outputs, PixelFormat, Reason, Settings, Size};
use vergence_render::{Facet, Pattern, PlanePair, Planes};

const SIZE: Size = Size::new(640, 480);
const SMALL: Size = Size::new(320, 160);
const WHOLE: Range<usize> = 0..usize::MAX;

#[derive(PartialEq)]
struct Matched {
    width: usize,
    truth: Vec<f32>,
    visible: Vec<bool>,
    disparity: Vec<f32>,
    reason: Vec<u8>,
    confidence: Vec<u8>,
    warnings: Vec<&'static str>,
}

fn engine(size: Size, settings: &str) -> vergence::Result<Engine> {
    let preset = std::env::var("VERGENCE_TEST_PRESET").ok().filter(|_| !settings.contains("preset"));
    let preset = preset.map_or(String::new(), |preset| format!("preset = '{preset}'\n"));
    let backend = if settings.contains("backend") { "" } else { "backend = 'cpu'\n" };
    let mut config = Config::new(size, PixelFormat::Gray8);
    config.settings = Settings::from_toml(&format!("{preset}{backend}{settings}"))?;
    config.outputs = Outputs::of(&[Output::Disparity, Output::Reason, Output::Confidence]);
    Engine::new(config)
}

fn process(engine: &mut Engine, pair: &PlanePair) -> Matched {
    let size = engine.config().size;
    let [left, right] =
        [&pair.left, &pair.right].map(|pixels| ImageView::new(pixels, size, PixelFormat::Gray8));
    let results = engine.process(left.unwrap(), right.unwrap()).unwrap();
    Matched {
        width: size.width,
        truth: pair.disparity.clone(),
        visible: pair.visible.clone(),
        disparity: results.disparity().unwrap().iter().copied().collect(),
        reason: results.reason().unwrap().iter().copied().collect(),
        confidence: results.confidence().unwrap().iter().copied().collect(),
        warnings: results.warnings().iter().map(|warning| warning.code).collect(),
    }
}

fn matched(planes: &Planes, size: Size, settings: &str) -> Matched {
    process(&mut engine(size, settings).unwrap(), &planes.render(size.width, size.height))
}

impl Matched {
    /// The percentage of the pixels in a rectangle for which `test` holds.
    fn percent(&self, columns: Range<usize>, rows: Range<usize>, test: impl Fn(&Self, usize) -> bool) -> f64 {
        let inside = |at: &usize| columns.contains(&(at % self.width)) && rows.contains(&(at / self.width));
        let pixels = (0..self.truth.len()).filter(inside);
        let percent =
            100.0 * pixels.clone().filter(|at| test(self, *at)).count() as f64 / pixels.count() as f64;
        println!("{}: {percent:.2} %", std::thread::current().name().unwrap_or_default());
        percent
    }

    fn present(&self, at: usize) -> bool {
        self.disparity[at].is_finite()
    }

    fn right(&self, at: usize) -> bool {
        (self.disparity[at] - self.truth[at]).abs() <= 1.0
    }

    fn wrong(&self, at: usize) -> bool {
        self.present(at) && !self.right(at)
    }

    /// The mean and the root mean square of the error, over the visible pixels that are present.
    fn error_px(&self) -> (f64, f64) {
        let measured = (0..self.truth.len()).filter(|at| self.visible[*at] && self.present(*at));
        let errors: Vec<f64> = measured.map(|at| f64::from(self.disparity[at] - self.truth[at])).collect();
        let mean = |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / errors.len() as f64;
        println!("mean error {:.3} px, RMS {:.3} px", mean(1), mean(2).sqrt());
        (mean(1), mean(2).sqrt())
    }
}

/// Makes a test for each of the two matchers from functions that take its setting.
macro_rules! for_both_matchers {
    ($($case:ident),* $(,)?) => {
        mod sgm {
            $(#[test] fn $case() { super::$case("matcher = 'sgm'") })*
        }
        mod learned {
            $(#[test] fn $case() { super::$case("matcher = 'learned'") })*
        }
    };
}

for_both_matchers!(
    a_plane_nearer_than_the_range_is_missing_with_a_warning,
    stripes_are_ambiguous,
    a_noisy_or_clipped_sky_is_missing,
    black_pixels_keep_their_disparity,
    the_left_edge_has_no_blind_band,
    zero_and_negative_disparities_are_measured,
    the_widest_range_reaches_its_far_end,
    a_darker_camera_makes_little_difference,
    a_pole_four_pixels_wide_is_found,
    a_slanted_plane_is_measured_to_a_tenth_of_a_pixel,
    fractions_are_not_pulled_toward_whole_pixels,
    what_the_right_camera_cannot_see_is_missing,
);

fn because(reason: Reason) -> impl Fn(&Matched, usize) -> bool {
    move |found, at| found.reason[at] == reason as u8
}

fn a_plane_nearer_than_the_range_is_missing_with_a_warning(matcher: &str) {
    let found = matched(&Planes::new([Facet::facing(100.0)]), SIZE, &format!("{matcher}\ndisparities = 64"));
    assert!(found.percent(WHOLE, WHOLE, Matched::present) < 1.0);
    assert!(found.percent(WHOLE, WHOLE, because(Reason::OutOfRange)) > 50.0);
    assert_eq!(found.warnings, ["too_near"]);
}

#[test]
fn no_matcher_measures_or_fills_a_bar_a_pole_or_a_hand_that_is_too_near() {
    let things = [(110..480, 20..44, 101.0), (200..248, 0..160, 90.0), (330..440, 70..140, 317.0)];
    let near =
        things.clone().map(|(columns, rows, disparity)| Facet::facing(disparity).columns(columns).rows(rows));
    let pair = Planes::new([Facet::slanted(5.0, 0.0, 0.1)].into_iter().chain(near)).render(480, 160);
    for matcher in ["sgm", "ssd", "learned"] {
        for preset in ["fast", "balanced", "accurate"] {
            let settings = format!("matcher = '{matcher}'\npreset = '{preset}'\ndisparities = 64");
            let found = process(&mut engine(Size::new(480, 160), &settings).unwrap(), &pair);
            for (columns, rows, _) in things.clone() {
                assert!(found.percent(columns.clone(), rows.clone(), Matched::present) < 4.0, "{settings}");
                assert!(found.percent(columns, rows, because(Reason::OutOfRange)) > 80.0, "{settings}");
            }
            assert!(found.percent(260..290, 70..150, Matched::right) > 90.0, "{settings}");
        }
    }
}

fn stripes_are_ambiguous(matcher: &str) {
    for (disparity, noise) in [(21.0, 1.0), (40.0, 0.0), (37.5, 3.0)] {
        let mut planes =
            Planes::new([Facet::facing(disparity).pattern(Pattern::Stripes { period_px: 16.0 })]);
        planes.noise = noise;
        let found = matched(&planes, SMALL, matcher);
        assert!(found.percent(WHOLE, WHOLE, Matched::wrong) < 2.0);
        assert!(found.percent(WHOLE, WHOLE, because(Reason::Ambiguous)) > 50.0);
    }
}

fn a_noisy_or_clipped_sky_is_missing(matcher: &str) {
    for (gray, noise, most) in [(200, 2.0, 1.0), (255, 0.0, 10.0)] {
        let sky = Facet::facing(0.0).rows(0..161).pattern(Pattern::Flat(gray));
        let mut planes = Planes::new([Facet::facing(20.0), sky]);
        planes.noise = noise;
        let found = matched(&planes, Size::new(640, 240), matcher);
        assert!(found.percent(WHOLE, 0..161, Matched::present) <= most);
        assert!(found.percent(WHOLE, 0..161, because(Reason::NoTexture)) > 75.0);
        assert!(found.percent(24..640, 161..240, Matched::right) > 97.0);
    }
}

fn black_pixels_keep_their_disparity(matcher: &str) {
    let clipped = Facet::facing(12.0).pattern(Pattern::Noise { contrast: 4.0 });
    let square = Facet::facing(12.0).columns(100..112).rows(50..62).pattern(Pattern::Flat(0));
    let mut planes = Planes::new([clipped, square]);
    planes.noise = 0.0;
    let pair = planes.render(SMALL.width, SMALL.height);
    let found = process(&mut engine(SMALL, matcher).unwrap(), &pair);
    let black = found.percent(16..320, WHOLE, |_, at| pair.left[at] == 0);
    assert!(black > 5.0);
    assert!(found.percent(16..320, WHOLE, |found, at| pair.left[at] == 0 && found.right(at)) > 0.99 * black);
    assert_eq!(found.percent(100..112, 50..62, Matched::right), 100.0);
}

fn the_left_edge_has_no_blind_band(matcher: &str) {
    let found = matched(&Planes::new([Facet::facing(5.0)]), SMALL, &format!("{matcher}\ndisparities = 128"));
    assert!(found.percent(8..16, WHOLE, Matched::right) > 99.0);
    assert!(found.percent(16..128, WHOLE, Matched::right) > 99.5);
    assert!(found.percent(0..8, WHOLE, Matched::wrong) < 5.0);
}

fn zero_and_negative_disparities_are_measured(matcher: &str) {
    let planes = Planes::new([Facet::facing(-6.0), Facet::facing(0.0).rows(80..160)]);
    let found = matched(&planes, SMALL, &format!("{matcher}\nmin_disparity = -16\ndisparities = 64"));
    for rows in [0..78, 82..160] {
        assert!(found.percent(0..310, rows, Matched::right) > 99.0);
    }
    assert!(
        matched(&Planes::new([Facet::facing(0.0)]), SMALL, matcher).percent(WHOLE, WHOLE, Matched::right)
            > 99.0
    );
}

fn the_widest_range_reaches_its_far_end(matcher: &str) {
    let found = matched(
        &Planes::new([Facet::facing(507.0)]),
        Size::new(640, 48),
        &format!("{matcher}\ndisparities = 512"),
    );
    assert!(found.percent(516..640, WHOLE, Matched::right) > 99.0);
}

#[test]
fn odd_sizes_give_the_same_bytes_on_each_run_and_backend() {
    let planes = Planes::new([Facet::slanted(2.0, 0.004, 0.01)]);
    for (width, height) in [(22, 8), (17, 17), (641, 479), (1242, 375)] {
        let (size, pair) = (Size::new(width, height), planes.render(width, height));
        let mut cpu = engine(size, "disparities = 16").unwrap();
        let expected = process(&mut engine(size, "disparities = 16\nbackend = 'reference'").unwrap(), &pair);
        assert!(process(&mut cpu, &pair) == expected && process(&mut cpu, &pair) == expected, "{size}");
        // The stand-in for the GPU is too slow for whole frames.
        if width < 100 || std::env::var_os("VERGENCE_EMULATOR_KERNELS").is_none() {
            match engine(size, "disparities = 16\nbackend = 'cuda'") {
                Ok(mut cuda) => assert!(process(&mut cuda, &pair) == expected, "{size}"),
                Err(vergence::Error::Unavailable(why)) => crate::skipped(&format!("CUDA at {size}: {why}")),
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[test]
fn the_largest_penalties_work_and_larger_ones_are_refused() {
    let settings = "[sgm]\nstep_penalty = 128\njump_penalty = 192";
    let found = matched(&Planes::new([Facet::facing(9.0)]), SMALL, settings);
    assert!(found.percent(16..320, WHOLE, Matched::right) > 99.0);
    for beyond in [
        "sgm.step_penalty = 129",
        "sgm.jump_penalty = 193",
        "sgm.uniqueness_percent = 100",
        "disparities = 513",
    ] {
        let error = engine(SMALL, beyond).err().unwrap().to_string();
        assert!(error.contains(&beyond.replace('=', "is")), "{error}");
    }
}

#[test]
fn every_option_changes_the_output() {
    let faint = Facet::slanted(4.0, 0.03, 0.05).pattern(Pattern::Noise { contrast: 0.1 });
    let mut planes = Planes::new([faint, Facet::facing(24.0).columns(70..100).rows(10..50)]);
    planes.noise = 2.0;
    let size = Size::new(128, 64);
    let options = [
        "preset = 'fast'",
        "preset = 'accurate'",
        "disparities = 20",
        "min_disparity = 8",
        "sgm.step_penalty = 5",
        "sgm.jump_penalty = 60",
        "sgm.uniqueness_percent = 30",
        "sgm.smooth = false",
        "sgm.planes = true",
        "filter.left_right_px = 0",
        "filter.median_px = 3",
        "filter.speckle_pixels = 2000",
        "filter.speckle_step_px = 0.1",
        "filter.fill = true",
    ];
    for backend in ["cpu", "reference"] {
        let with = |option| matched(&planes, size, &format!("backend = '{backend}'\n{option}")).disparity;
        let default = with("");
        for option in options {
            assert!(with(option) != default, "{option} changes nothing on {backend}");
        }
    }
}

fn a_darker_camera_makes_little_difference(matcher: &str) {
    let mut planes =
        Planes::new([Facet::slanted(5.0, 0.03, 0.04), Facet::facing(30.0).columns(120..200).rows(40..120)]);
    let mut missed = |right_gain| {
        planes.right_gain = right_gain;
        matched(&planes, SMALL, matcher)
            .percent(WHOLE, WHOLE, |found, at| found.visible[at] && !found.right(at))
    };
    let (equal, darker) = (missed(1.0), missed(0.7));
    assert!(equal < 2.0 && darker < equal + 0.5);
}

fn a_pole_four_pixels_wide_is_found(matcher: &str) {
    for (x, disparity) in [(100, 30.0), (101, 31.0), (202, 20.0), (203, 45.0), (150, 33.25), (151, 12.7)] {
        let planes = Planes::new([Facet::facing(4.0), Facet::facing(disparity).columns(x..x + 4)]);
        let found = matched(&planes, SMALL, matcher);
        assert!(found.percent(x..x + 4, WHOLE, Matched::right) > 50.0);
    }
}

fn a_slanted_plane_is_measured_to_a_tenth_of_a_pixel(matcher: &str) {
    for (per_column, per_row) in [(0.04, 0.03), (0.005, 0.002), (-0.02, 0.15)] {
        let found = matched(&Planes::new([Facet::slanted(12.0, per_column, per_row)]), SMALL, matcher);
        assert!(found.percent(48..320, WHOLE, Matched::right) > 99.0);
        assert!(found.error_px().1 < 0.12);
    }
}

fn fractions_are_not_pulled_toward_whole_pixels(matcher: &str) {
    for disparity in [10.125, 10.25, 10.5, 10.75] {
        let (bias, _) = matched(&Planes::new([Facet::facing(disparity)]), SMALL, matcher).error_px();
        assert!(bias.abs() < 0.05);
    }
}

fn what_the_right_camera_cannot_see_is_missing(matcher: &str) {
    let found =
        matched(&Planes::new([Facet::facing(6.0), Facet::facing(30.0).columns(160..240)]), SMALL, matcher);
    assert!(found.percent(140..156, WHOLE, Matched::present) < 5.0);
    assert!(found.percent(140..156, WHOLE, because(Reason::Occluded)) > 30.0);
    assert_eq!(
        found.percent(WHOLE, WHOLE, |found, at| (found.reason[at] == 0) == (found.confidence[at] > 0)),
        100.0
    );
}

#[test]
fn sgm_is_unsure_at_edges() {
    let found = matched(&Planes::new([Facet::facing(6.0), Facet::facing(30.0).columns(160..240)]), SMALL, "");
    let sure = |found: &Matched, at: usize| found.confidence[at] > 128;
    assert!(found.percent(180..220, 16..144, sure) > 90.0);
    assert!(found.percent(238..242, WHOLE, sure) < 10.0);
}

#[test]
fn the_learned_matcher_has_three_presets_and_follows_sgm_s_settings() {
    let planes = Planes::new([Facet::facing(6.0), Facet::facing(30.0).columns(100..150)]);
    let with = |option: &str| matched(&planes, Size::new(190, 61), &format!("matcher = 'learned'\n{option}"));
    let [fast, balanced, accurate] =
        ["fast", "balanced", "accurate"].map(|name| with(&format!("preset = '{name}'")));
    assert!(fast.percent(WHOLE, WHOLE, |found, at| found.visible[at] && !found.right(at)) < 3.0);
    assert!(fast != balanced && with("sgm.jump_penalty = 20") != balanced);
    assert!(balanced.percent(80..96, WHOLE, Matched::present) < 5.0);
    assert!(
        accurate.percent(80..96, WHOLE, |found, at| because(Reason::Filled)(found, at) && found.right(at))
            > 90.0
    );
    assert!(accurate.percent(WHOLE, WHOLE, Matched::present) > 99.0);
}

/// Slats before a wall of their own texture, which only matching tells apart.
fn camouflaged(contrast: f32) -> Matched {
    let painted = |facet: Facet| facet.pattern(Pattern::Noise { contrast });
    let slats = (0..8).map(|i| painted(Facet::facing(14.0 + i as f32)).columns(40 + 33 * i..52 + 33 * i));
    let mut planes = Planes::new(std::iter::once(painted(Facet::slanted(5.0, 0.01, 0.02))).chain(slats));
    planes.noise = 2.0;
    matched(&planes, SMALL, "matcher = 'learned'")
}

const CONTRASTS: [f32; 5] = [0.06, 0.12, 0.25, 0.5, 1.0];

#[test]
fn the_learned_matcher_does_not_bridge_camouflaged_slats() {
    for found in CONTRASTS.map(camouflaged) {
        assert!(found.percent(WHOLE, WHOLE, Matched::wrong) < 5.0);
        assert!(found.percent(WHOLE, WHOLE, Matched::right) > 60.0);
    }
}

/// It holds over the scenes together, and no one scene is promised much more than it gets.
#[test]
fn the_learned_confidence_is_the_chance_of_being_within_a_pixel() {
    let scenes = CONTRASTS.map(camouflaged);
    for confidences in [128..=229, 230..=255] {
        let excess = |found: &Matched| {
            let pixels = (0..SMALL.pixels()).filter(|at| confidences.contains(&found.confidence[*at]));
            let excesses: Vec<_> = pixels
                .map(|at| f64::from(found.confidence[at]) / 255.0 - f64::from(found.right(at)))
                .collect();
            assert!(excesses.len() > 500);
            excesses.iter().sum::<f64>() / excesses.len() as f64
        };
        let each = scenes.each_ref().map(excess);
        let mean = each.iter().sum::<f64>() / each.len() as f64;
        assert!(mean.abs() < 0.12 && each.iter().all(|one| *one < 0.12), "{each:?}");
    }
}
