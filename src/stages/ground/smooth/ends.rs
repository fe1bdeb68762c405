//! Measures the strips at which blank surfaces end. A matcher often smooths these over, since they are
//! small, so each gets a search of its own.

use vergence_compute::plan::{Launch, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::strips::{Pair, STRIP_PX, Strip, index_of, is_masked, match_of};
use super::ways::{Way, direction};
use crate::Size;
use crate::stages::matching::LEVELS_PER_PIXEL;

/// The level of a strip that is no end, or whose match is unclear.
pub(crate) const UNMEASURED: u16 = u16::MAX;
/// An end is matched by a window of its strip and half a strip on either side, in this many rows.
const WINDOW_PX: usize = 2 * STRIP_PX;
const WINDOW_ROWS: usize = 3;
/// Disparities this near to the best are part of its own valley, not rivals.
const VALLEY_PX: i32 = 3;
/// The best must cost less than this share of its rival, and of a match with a blank image.
const CLEAR_PERCENT: i32 = 65;
/// Under this share of the latter, the matcher's own disparity is taken without a search.
const FITS_PERCENT: i32 = 20;
/// What noise adds to each pixel's cost, in squared gray levels. It keeps faint windows from deciding.
const NOISE_COST: i32 = 8;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; WINDOW_PX, WINDOW_ROWS, VALLEY_PX, CLEAR_PERCENT, FITS_PERCENT, NOISE_COST);
}

#[inline]
pub(super) fn level(
    pair: &Pair,
    strips: &Plane<Strip>,
    ways: [&Plane<Way>; 2],
    column: usize,
    row: usize,
) -> u16 {
    let is_end = |side: usize| {
        let last = column.wrapping_add_signed(-direction(side) as isize);
        strips.get(last as isize, row as isize).is_some_and(Strip::is_smooth) && {
            let (on, back) = (ways[side][(last, row)], ways[1 - side][(last, row)]);
            // A single smooth strip lies within a matcher's own windows.
            on.column as usize == column && back.texture <= 0 && (on.column - back.column).abs() > 2
        }
    };
    (is_end(0) || is_end(1)).then(|| measure(pair, column, row)).flatten().unwrap_or(UNMEASURED)
}

type Window = [[u8; WINDOW_PX]; WINDOW_ROWS];

#[inline(always)]
fn window(image: &Plane<u8>, x: usize, y: usize) -> Window {
    let mut window = Window::default();
    for (y, row) in (y..).zip(&mut window) {
        row.copy_from_slice(&image.row(y)[x..x + WINDOW_PX]);
    }
    window
}

/// The sum of squared differences less their mean, which is blind to the cameras' exposures.
#[inline(always)]
fn compare(a: &Window, b: &Window) -> i32 {
    const PIXELS: i32 = (WINDOW_PX * WINDOW_ROWS) as i32;
    let (mut sum, mut squares) = (0, 0);
    for (&a, &b) in a.as_flattened().iter().zip(b.as_flattened()) {
        let difference = i32::from(i16::from(a) - i16::from(b));
        (sum, squares) = (sum + difference, squares + difference * difference);
    }
    squares - sum * sum / PIXELS + NOISE_COST * PIXELS
}

fn measure(&Pair { left, right, matches, range }: &Pair, column: usize, row: usize) -> Option<u16> {
    let (x, y) = ((column * STRIP_PX).checked_sub(STRIP_PX / 2)?, row.checked_sub(WINDOW_ROWS / 2)?);
    let Size { width, height } = left.size();
    let [before, found, after] = [-1, 0, 1].map(|aside| match_of(matches, column as i32 + aside, row as i32));
    if x + WINDOW_PX > width || y + WINDOW_ROWS > height || [before, found, after].into_iter().any(is_masked)
    {
        return None;
    }
    if found.is_too_near() {
        return Some(found.level);
    }
    let (own, start) = (window(left, x, y), x as i32 - range.min);
    let cost = |index: i32| compare(&own, &window(right, (start - index) as usize, y));
    let (first, last) = ((start - (width - WINDOW_PX) as i32).max(0), start.min(range.count as i32 - 1));
    let (blank, matched) = (compare(&own, &Window::default()), index_of(found));
    if found.is_valid() && (first..=last).contains(&matched) && 100 * cost(matched) < FITS_PERCENT * blank {
        return Some(found.level);
    }
    if 100 * compare(&own, &own) >= CLEAR_PERCENT * blank {
        return None;
    }

    // The cheapest ones, in order. A valley cannot hold them all.
    let mut leaders = [(i32::MAX, first); 2 * VALLEY_PX as usize + 2];
    vectorized!(|_| for index in first..last + 1 {
        let mut entering = (compare(&own, &window(right, (start - index) as usize, y)), index);
        if entering < leaders[leaders.len() - 1] {
            leaders
                .iter_mut()
                .for_each(|leader| (*leader, entering) = (entering.min(*leader), entering.max(*leader)));
        }
    });
    let (best, index) = leaders[0];
    let rivals = leaders.into_iter().filter(|(_, other)| (other - index).abs() > VALLEY_PX);
    let rival = rivals.fold(blank, |least, (cost, _)| least.min(cost));
    if index == first || index == last || 100 * best >= CLEAR_PERCENT * rival {
        return None;
    }
    let (less, more) = (cost(index - 1), cost(index + 1));
    Some((index * LEVELS_PER_PIXEL + LEVELS_PER_PIXEL / 2 * (less - more) / (less + more - 2 * best)) as u16)
}
