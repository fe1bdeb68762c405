//! The ridge search: at which width and direction a pixel stands out most from both of its sides.

use vergence_compute::simd::Simd;

use super::pyramid::Stack;
use super::scene::{Lanes, Place};

/// How many widths are tried. Each reaches twice as far as the one before.
pub(crate) const SCALES: usize = 5;
/// A ridge must be this much higher to win at the next scale, since a narrow line shows at wide scales too.
pub(super) const SCALE_COST: i16 = 4;
/// Lower ridges are noise, and get no score.
pub(super) const MIN_HEIGHT: i32 = 6;
/// Pixels that the tuned search takes at once. Shorter runs turn to another row before the processor has fetched ahead.
pub(crate) const RUN: usize = 320;

/// How far to each side a scale looks, in pixels.
pub(crate) const fn reach(scale: usize) -> isize {
    3 << scale
}

/// The step to one side: across, down and across, down, or down and back.
#[inline(always)]
fn side(scale: usize, direction: usize) -> (isize, isize) {
    let (straight, slant) = (reach(scale), (7 * reach(scale) + 5) / 10);
    [(straight, 0), (slant, slant), (0, straight), (-slant, slant)][direction]
}

/// A ridge, packed so that the larger number is the better one: its height less the scale's cost,
/// then five bits that count down through scales and directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ridge(i16);

impl Ridge {
    pub const NONE: Self = Self(i16::MIN);

    /// From the pixel's own salience, that of the two places along the line, and that of the two sides.
    #[inline(always)]
    fn new(scale: usize, direction: usize, center: i16, along: [i16; 2], sides: [i16; 2]) -> Self {
        let height = center.min((2 * center + along[0] + along[1]) >> 2) - sides[0].max(sides[1]);
        Self((height - SCALE_COST * scale as i16) * 32 + 31 - (4 * scale + direction) as i16)
    }

    #[inline(always)]
    pub fn packed(self) -> i32 {
        self.0.into()
    }
}

/// Some pixels' best ridges.
#[derive(Clone, Copy)]
pub(super) struct Ridges<S: Simd> {
    pub place: Place<S>,
    pub scale: Lanes<S>,
    pub height: Lanes<S>,
    pub reach: Lanes<S>,
    pub side: Place<S>,
}

impl<S: Simd> Ridges<S> {
    /// From what [`Ridge::packed`] gives.
    #[inline(always)]
    pub fn new(place: Place<S>, packed: Lanes<S>) -> Self {
        let (zero, number) = (packed.all(0), packed.all(31) - (packed & 31));
        let (scale, direction, mut straight) = (number >> 2, number & 3, zero + reach(0) as i32);
        for below in 0..SCALES as i32 - 1 {
            straight = straight + (straight & (zero + below - scale).is_negative());
        }
        let (slant, is_straight, is_first) =
            ((straight * 7 + 5) / 10, ((direction & 1) - 1).is_negative(), (direction - 2).is_negative());
        let side = Place(
            is_straight.select(straight & is_first, is_first.select(slant, zero - slant)),
            is_straight.select(is_first.select(zero, straight), slant),
        );
        Self { place, scale, height: (packed >> 5) + scale * i32::from(SCALE_COST), reach: straight, side }
    }

    /// The level that is `steps` sharper than the ridge's own.
    #[inline(always)]
    pub fn sharper(&self, steps: i32) -> Lanes<S> {
        (self.scale - steps).max(self.scale.all(0))
    }
}

/// The best ridge through one pixel, among the first `scales`.
pub(super) fn search(saliences: Stack<i16>, scales: usize, x: isize, y: isize) -> Ridge {
    let mut best = Ridge::NONE;
    for scale in 0..scales {
        let pair = |level, dx, dy| [saliences.at(level, x + dx, y + dy), saliences.at(level, x - dx, y - dy)];
        let center = saliences.at(scale / 2, x, y).min(saliences.at(scale, x, y));
        for direction in 0..4 {
            let (dx, dy) = side(scale, direction);
            best = best.max(Ridge::new(
                scale,
                direction,
                center,
                pair(scale, -dy / 2, dx / 2),
                pair(scale + 1, dx, dy),
            ));
        }
    }
    best
}

/// [`search`] for [`RUN`] pixels from `x` on, in a form that vectorizes.
#[inline(always)]
pub(crate) fn search_run(saliences: Stack<i16>, scales: usize, x: isize, y: isize) -> [Ridge; RUN] {
    let (mut best, mut spares) = ([Ridge::NONE; RUN], [[0; RUN]; 6]);
    let [a, b, c, d, e, f] = &mut spares;
    for scale in 0..scales {
        let (sharp, soft) =
            (window(saliences.row(scale / 2, y), x, a), window(saliences.row(scale, y), x, b));
        for direction in 0..4 {
            let (dx, dy) = side(scale, direction);
            let ahead = window(saliences.row(scale, y + dx / 2), x - dy / 2, c);
            let behind = window(saliences.row(scale, y - dx / 2), x + dy / 2, d);
            let one = window(saliences.row(scale + 1, y + dy), x + dx, e);
            let other = window(saliences.row(scale + 1, y - dy), x - dx, f);
            for i in 0..RUN {
                let ridge = Ridge::new(
                    scale,
                    direction,
                    sharp[i].min(soft[i]),
                    [ahead[i], behind[i]],
                    [one[i], other[i]],
                );
                best[i].0 = best[i].0.max(ridge.0);
            }
        }
    }
    best
}

/// The values of `row` from `start` on. Where they pass its ends, the border repeats in `spare`.
#[inline(always)]
fn window<'a>(row: &'a [i16], start: isize, spare: &'a mut [i16; RUN]) -> &'a [i16; RUN] {
    if let Some(inside) = row.get(start as usize..).and_then(<[i16]>::first_chunk) {
        return inside;
    }
    let place = |x: isize| (x - start).clamp(0, RUN as isize) as usize;
    let (first, end) = (place(0), place(row.len() as isize));
    spare[..first].fill(row[0]);
    spare[first..end].copy_from_slice(&row[(start.max(0) as usize).min(row.len())..][..end - first]);
    spare[end..].fill(row[row.len() - 1]);
    spare
}
