//! Cuts the rows into strips, and says what each looks like.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use crate::stages::matching::{LEVELS_PER_PIXEL, Match, Range};
use crate::{Reason, Size};

/// A strip is this many pixels of one row.
pub(crate) const STRIP_PX: usize = 8;
/// Sensor noise spreads the sums of a strip's pairs of pixels up to this far, in gray levels.
const SMOOTH_SPREAD: i32 = 20;
/// Faint texture is real if what the two views share of it outweighs their difference by this much.
const SHARED_PERCENT: i32 = 150;
/// The most that one strip says for or against texture. It keeps a row's sum within 16 bits.
const MOST_TEXTURE: i32 = 15;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; SMOOTH_SPREAD, SHARED_PERCENT, MOST_TEXTURE);
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Strip {
    pub gray: u8,
    /// Non-zero if it hardly changes along its row.
    pub smooth: u8,
    /// Positive if the right image has the same faint texture where the matcher puts it. One strip says
    /// little, but a sum over many is sure.
    pub texture: i16,
}

impl Strip {
    pub fn is_smooth(self) -> bool {
        self.smooth != 0
    }
}

/// The strips of an image. The last one of a row also stands for the pixels that are left over.
pub(super) fn grid(image: Size) -> Size {
    Size::new((image.width / STRIP_PX).max(1), image.height)
}

pub(crate) fn middle_px(column: i32) -> f32 {
    (column * STRIP_PX as i32) as f32 + 0.5 * (STRIP_PX - 1) as f32
}

/// The match in the middle of a strip.
pub(super) fn match_of(matches: &Plane<Match>, column: i32, row: i32) -> Match {
    matches.clamped(column as isize * STRIP_PX as isize + STRIP_PX as isize / 2, row as isize)
}

pub(super) fn is_masked(found: Match) -> bool {
    found.reason == Reason::Masked as u8
}

/// A match's disparity above the range's least, to the nearest pixel.
pub(super) fn index_of(found: Match) -> i32 {
    (i32::from(found.level) + LEVELS_PER_PIXEL / 2) / LEVELS_PER_PIXEL
}

/// The sums of the pairs of pixels of a strip that starts at `x`. One more pair on either side finds a step
/// that falls between two strips.
#[inline(always)]
fn pairs(row: &[u8], x: i32) -> [i32; 6] {
    let inside = usize::try_from(x - 2).ok().and_then(|first| row.get(first..)?.first_chunk::<12>());
    let pixels = match inside {
        Some(inside) => *inside,
        None => std::array::from_fn(|i| row[(x - 2 + i as i32).clamp(0, row.len() as i32 - 1) as usize]),
    };
    let pair = |i: usize| i32::from(pixels[2 * i]) + i32::from(pixels[2 * i + 1]);
    [pair(0), pair(1), pair(2), pair(3), pair(4), pair(5)]
}

/// Two measures of texture, which are blind to the even change across a slanted edge.
#[inline(always)]
fn bends([a, b, c, d, e, f]: [i32; 6]) -> [i32; 2] {
    [a + b - 2 * (c + d) + e + f, a - 2 * b - c + d + 2 * e - f]
}

/// The gray images, and what the matcher made of them.
pub(super) struct Pair<'a> {
    pub left: &'a Plane<u8>,
    pub right: &'a Plane<u8>,
    pub matches: &'a Plane<Match>,
    pub range: Range,
}

impl Pair<'_> {
    #[inline]
    pub fn strip(&self, column: usize, row: usize) -> Strip {
        let (x, found) = ((column * STRIP_PX) as i32, match_of(self.matches, column as i32, row as i32));
        let own = pairs(self.left.row(row), x);
        let spread = own.into_iter().fold(0, i32::max) - own.into_iter().fold(i32::MAX, i32::min);
        let smooth = spread <= SMOOTH_SPREAD && !is_masked(found);
        // With no evidence either way, a strip speaks a little against texture.
        let mut texture = -1;
        if smooth && found.is_valid() {
            let other = pairs(self.right.row(row), x - self.range.min - index_of(found));
            let ([a, b], [c, d]) = (bends(own), bends(other));
            let (shared, apart) = ((a + c).abs() + (b + d).abs(), (a - c).abs() + (b - d).abs());
            texture += shared - apart * SHARED_PERCENT / 100;
        }
        Strip {
            gray: ((own[1] + own[2] + own[3] + own[4]) / STRIP_PX as i32) as u8,
            smooth: smooth.into(),
            texture: texture.clamp(-MOST_TEXTURE, MOST_TEXTURE) as i16,
        }
    }
}
