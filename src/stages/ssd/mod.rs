//! Block matching by the sum of squared differences.
//!
//! The preset `fast` prefilters with a capped Sobel gradient. The others divide a wider gradient by its local mean, so
//! that faint texture counts as much as a strong edge beside it.

mod cpu;
mod cuda;
mod reference;

use serde::{Deserialize, Serialize};
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_core::error::check_range;

use super::filter::{self, Filters};
use super::matching::{LEVELS_PER_PIXEL, Match, Preset, Range};
use super::{left_right, prefilter};
use crate::{Error, Result, output};

/// The largest window whose tiles fit every card's shared memory. Its costs fit in 28 bits.
const MAX_WINDOW_PX: u32 = 63;
const MAX_UNIQUENESS_PERCENT: u32 = 1000;

/// Overrides of the SSD presets. `None` leaves the choice to the preset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SsdSettings {
    /// The side of the window: odd, up to 63.
    pub window_px: Option<u32>,
    /// The limit of the Sobel prefilter, up to 127; 0 matches the gray images themselves.
    pub prefilter_cap: Option<u32>,
    /// A window whose prefiltered values have a smaller standard deviation has no texture.
    pub texture: Option<u32>,
    /// By how much any other disparity must cost more than the best.
    pub uniqueness_percent: Option<u32>,
    /// Whether a parabola refines the disparity to a fraction of a pixel.
    pub subpixel: Option<bool>,
}

#[derive(Clone, Copy)]
struct Parameters {
    window_px: u32,
    prefilter_cap: u32,
    texture: u32,
    uniqueness_percent: u32,
    subpixel: bool,
}

impl Parameters {
    fn new(preset: Preset, settings: &SsdSettings) -> Result<Self> {
        let (window_px, prefilter_cap) = (11, 15);
        let uniqueness_percent = match preset {
            Preset::Fast => 15,
            Preset::Balanced => 3,
            Preset::Accurate => 0,
        };
        let within =
            |name, value: Option<u32>, default, most| check_range(name, value.unwrap_or(default), 0..=most);
        let window_px =
            check_range("ssd.window_px", settings.window_px.unwrap_or(window_px), 1..=MAX_WINDOW_PX)?;
        if window_px.is_multiple_of(2) {
            return Err(Error::Settings(format!("ssd.window_px is {window_px}; give an odd number")));
        }
        Ok(Self {
            window_px,
            prefilter_cap: within("ssd.prefilter_cap", settings.prefilter_cap, prefilter_cap, 127)?,
            texture: within("ssd.texture", settings.texture, u32::from(window_px > 1), 127)?,
            uniqueness_percent: within(
                "ssd.uniqueness_percent",
                settings.uniqueness_percent,
                uniqueness_percent,
                MAX_UNIQUENESS_PERCENT,
            )?,
            subpixel: settings.subpixel.unwrap_or(true),
        })
    }

    /// The highest value of a pixel that is matched.
    fn brightest(&self) -> u32 {
        if self.prefilter_cap == 0 { 255 } else { 2 * self.prefilter_cap }
    }

    /// The highest cost that a window can have.
    fn max_cost(&self) -> u32 {
        (self.brightest() * self.window_px).pow(2)
    }
}

/// The filters that a preset uses unless the settings say otherwise.
pub(crate) fn filters(preset: Preset) -> Filters {
    let left_right = LEVELS_PER_PIXEL as u16;
    let checked = Filters { left_right, median_px: 5, speckle_pixels: 150, ..Filters::default() };
    match preset {
        Preset::Fast => Filters::default(),
        Preset::Balanced => Filters { speckle_step: 16, ..checked },
        Preset::Accurate => Filters { speckle_step: 12, ..checked },
    }
}

/// Matches the pair, with the left-right check, median and speckle removal that `filters` ask for.
pub(crate) fn add(
    plan: &mut Plan,
    gray: [Buf<u8>; 2],
    range: Range,
    preset: Preset,
    filters: &Filters,
    settings: &SsdSettings,
) -> Result<Buf<Match>> {
    let parameters = Parameters::new(preset, settings)?;
    let [left, right] = match parameters.prefilter_cap {
        0 => gray,
        cap if preset == Preset::Fast => prefilter::add(plan, gray, cap as u8),
        cap => prefilter::leveled::add(plan, gray, cap as u8),
    };
    let mut view = |name, base: Buf<u8>, other: Buf<u8>, range, from_right| {
        let (matches, cost) = (plan.buffer("ssd matches", base.size), plan.buffer("ssd cost", base.size));
        let stage = Ssd { base, other, range, from_right, parameters, matches, cost };
        plan.push(name, stage, &[base.id, other.id], &[matches.id, cost.id]);
        (matches, cost)
    };
    let (mut matches, cost) = view("ssd", left, right, range, false);
    if filters.left_right > 0 {
        let (right_view, _) = view("ssd right view", right, left, Range { min: -range.max(), ..range }, true);
        matches = left_right::add(plan, matches, right_view, range, filters.left_right);
    }
    plan.export(output::COST, cost);
    Ok(filter::add(plan, matches, filters))
}

/// Finds each pixel `x` of `base` at some `x - disparity` in `other`.
#[derive(Clone, Copy)]
struct Ssd {
    base: Buf<u8>,
    other: Buf<u8>,
    range: Range,
    /// Whether `base` is the right image. `range` is then negated, and levels count down from its top.
    from_right: bool,
    parameters: Parameters,
    matches: Buf<Match>,
    cost: Buf<u32>,
}

impl Stage for Ssd {
    fn reference(&self, memory: &Memory) {
        reference::run(self, memory);
    }

    fn cuda(&self, kernels: &mut Kernels) {
        cuda::launch(self, kernels);
    }

    fn cpu(&self) -> Option<Worker> {
        cpu::worker(*self)
    }
}

#[cfg(test)]
mod tests {
    use vergence_core::image::Plane;

    use super::*;
    use crate::testing::{given, noise, run_everywhere};
    use crate::{Reason, Size};

    const SIZE: Size = Size::new(150, 21);

    fn matched(pair: [Plane<u8>; 2], range: Range, preset: Preset, settings: &SsdSettings) -> Plane<Match> {
        let mut plan = Plan::default();
        let gray = pair.map(|plane| given(&mut plan, plane));
        let matches = add(&mut plan, gray, range, preset, &filters(preset), settings).unwrap();
        run_everywhere(plan).get(matches)
    }

    /// A pair that shows `shade(u, y)` at `disparity`.
    fn plane_at(disparity: f64, shade: impl Fn(f64, usize) -> u8) -> [Plane<u8>; 2] {
        [0.0, disparity].map(|shift| Plane::from_fn(SIZE, |x, y| shade(x as f64 + shift, y)))
    }

    fn waves(u: f64, y: usize) -> u8 {
        let wave = |rate: f64| (u * rate + y as f64 * rate * 1.7).sin();
        (128.0 + 3.0 * (wave(0.9) + wave(0.37) + wave(0.61))).round() as u8
    }

    fn inner(matches: &Plane<Match>) -> impl Iterator<Item = Match> {
        (5..16).flat_map(|y| matches.row(y)[30..120].iter().copied())
    }

    #[test]
    fn planes_are_found_to_a_fraction_of_a_pixel() {
        let range = Range { min: -9, count: 71 };
        for disparity in [-6.0, 0.0, 7.25, 20.5] {
            let matches =
                matched(plane_at(disparity, waves), range, Preset::Balanced, &SsdSettings::default());
            assert!(inner(&matches).all(Match::is_valid), "{disparity}");
            let errors: Vec<_> = inner(&matches)
                .map(|found| (f64::from(range.disparity_px(found.level)) - disparity).abs())
                .collect();
            assert!(errors.iter().sum::<f64>() / (errors.len() as f64) < 0.08, "{disparity}");
        }
    }

    #[test]
    fn each_failure_has_its_reason() {
        let reason_of = |pair, range| {
            let matches = matched(pair, range, Preset::Fast, &SsdSettings::default());
            let first = matches[(100, 10)].reason;
            assert!(matches.row(10)[60..120].iter().all(|found| found.reason == first));
            first
        };
        let range = Range { min: 0, count: 40 };
        assert_eq!(reason_of(plane_at(3.0, |_, _| 90), range), Reason::NoTexture as u8);
        assert_eq!(reason_of(plane_at(3.0, |u, _| (u as u8 % 16) / 8 * 200), range), Reason::Ambiguous as u8);
        assert_eq!(reason_of(plane_at(5.0, waves), Range { min: 2, count: 3 }), Reason::OutOfRange as u8);
        assert_eq!(reason_of(plane_at(3.0, waves), Range { min: 140, count: 8 }), Reason::Outside as u8);
    }

    #[test]
    fn extreme_windows_and_contrast_do_not_overflow() {
        let black_and_white = |seed| {
            let random = noise::<u8>(Size::new(70, 9), seed);
            Plane::from_fn(random.size(), |x, y| {
                if x < 35 { 255 * (seed as u8 % 2) } else { 255 * (random[(x, y)] % 2) }
            })
        };
        for window_px in [1, 13, 63] {
            let settings =
                SsdSettings { window_px: Some(window_px), prefilter_cap: Some(0), ..SsdSettings::default() };
            matched([1, 2].map(black_and_white), Range { min: -3, count: 35 }, Preset::Fast, &settings);
        }
        for window_px in [0, 8, 65] {
            assert!(
                Parameters::new(
                    Preset::Fast,
                    &SsdSettings { window_px: Some(window_px), ..SsdSettings::default() }
                )
                .is_err()
            );
        }
    }
}
