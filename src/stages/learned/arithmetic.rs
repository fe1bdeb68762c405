//! How the network rounds, and how it chooses among levels.

use std::array::from_fn;

use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use crate::stages::matching::{LEVELS_PER_PIXEL, Range};

/// What 1.0 is in every activation, so that a skip connection is a plain sum.
pub(super) const ONE: i32 = 16;
/// The side of a half and of a quarter, in levels.
pub(super) const HALF: i32 = 2 * LEVELS_PER_PIXEL;
pub(super) const QUARTER: i32 = 4 * LEVELS_PER_PIXEL;
pub(super) const GATE_BITS: u32 = 7;
/// Candidates this close belong to one surface, and may be averaged.
const NEAR: i32 = 2 * LEVELS_PER_PIXEL;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; ONE, HALF, QUARTER, GATE_BITS, NEAR);
}

/// The range in levels, as `Span` of learned.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Span {
    /// The disparity of level 0.
    pub zero: i32,
    /// The highest level.
    pub top: i32,
}

impl Span {
    pub fn of(range: Range) -> Self {
        Self { zero: range.min * LEVELS_PER_PIXEL, top: (range.count as i32 - 1) * LEVELS_PER_PIXEL }
    }

    /// Where column `x` of cells of this side lies in the right image, in levels.
    #[inline(always)]
    pub fn lands(self, x: usize, cell: i32, level: i32) -> i32 {
        x as i32 * cell - self.zero - level
    }
}

/// `value / 2^bits`. Halves round up.
#[inline(always)]
pub(super) fn shifted(value: i32, bits: u32) -> i32 {
    (value + (1 << bits >> 1)) >> bits
}

/// The whole cells in `levels`, rounded down, and the rest. The cell's side is a power of two.
#[inline(always)]
pub(super) fn split(levels: i32, cell: i32) -> (i32, i32) {
    (levels >> cell.ilog2(), levels & (cell - 1))
}

/// `value / divisor`, for a positive divisor. Halves round up.
#[inline(always)]
pub(super) fn divided(value: i32, divisor: i32) -> i32 {
    (value + (divisor >> 1)).div_euclid(divisor)
}

#[inline(always)]
pub(super) fn extremes<const N: usize>(levels: [i32; N]) -> [i32; 2] {
    levels.into_iter().fold([i32::MAX, i32::MIN], |[least, most], level| [least.min(level), most.max(level)])
}

/// The mean of the likeliest group of near candidates, and so never a level between two surfaces.
#[inline(always)]
pub(super) fn pick<const N: usize>(odds: [i32; N], candidates: [i32; N]) -> i32 {
    let mean = |odds: [i32; N]| {
        let sum = odds.iter().zip(candidates).map(|(odds, level)| odds * level).sum();
        divided(sum, odds.iter().sum::<i32>().max(1))
    };
    let [least, most] = extremes(candidates);
    if most - least <= NEAR {
        return mean(odds);
    }
    let group = |center: i32| -> [i32; N] {
        from_fn(|i| if (candidates[i] - center).abs() <= NEAR { odds[i] } else { 0 })
    };
    let (mut center, mut best, all) = (0, 0, odds.iter().sum::<i32>());
    for candidate in candidates {
        let support = group(candidate).iter().sum();
        if support > best {
            (center, best) = (candidate, support);
        }
        if best == all {
            break;
        }
    }
    mean(group(center))
}

/// The nine values around a cell, row by row. The border repeats.
#[inline(always)]
pub(super) fn window<T: bytemuck::Pod>(
    plane: &Plane<T>,
    x: usize,
    y: usize,
    value: impl Fn(T) -> i32,
) -> [i32; 9] {
    let last = plane.size();
    let columns = [x.saturating_sub(1), x, (x + 1).min(last.width - 1)];
    let rows = [y.saturating_sub(1), y, (y + 1).min(last.height - 1)].map(|y| plane.row(y));
    from_fn(|i| value(rows[i / 3][columns[i % 3]]))
}

/// The eight neighbors, less the cell itself.
#[inline(always)]
pub(super) fn around(window: [i32; 9]) -> [i32; 8] {
    from_fn(|i| window[i + i / 4] - window[4])
}

/// The four cells of a block of 2×2, row by row.
#[inline(always)]
pub(super) fn four<T>(x: usize, y: usize, cell: impl Fn(usize, usize) -> T) -> [T; 4] {
    [cell(2 * x, 2 * y), cell(2 * x + 1, 2 * y), cell(2 * x, 2 * y + 1), cell(2 * x + 1, 2 * y + 1)]
}
