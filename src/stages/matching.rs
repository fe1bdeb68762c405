//! What the matchers, the filters and their consumers share.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use vergence_compute::plan::{Launch, constants};

/// Subpixel steps in one pixel of disparity.
pub(crate) const LEVELS_PER_PIXEL: i32 = 32;

/// How a matcher trades time for accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// The least time.
    Fast,
    /// The fewest wrong pixels for its time; the one to drive on.
    #[default]
    Balanced,
    /// The lowest error.
    Accurate,
}

/// Why a pixel has a disparity, or why it has none. The numbers are those of the `reason` output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum Reason {
    /// It was measured.
    Valid = 0,
    /// Its match lies outside the right image.
    Outside = 1,
    /// There is too little texture to match.
    NoTexture = 2,
    /// Another disparity fits about as well.
    Ambiguous = 3,
    /// The right camera does not see it.
    Occluded = 4,
    /// It belonged to a patch too small to trust.
    Speckle = 5,
    /// It seems to lie beyond the range of disparities, or beyond the limits on depth.
    OutOfRange = 6,
    /// It was not measured, but copied from the background beside it.
    Filled = 7,
    /// It shows the robot's own body, or its match does.
    Masked = 8,
}

/// The end of the range that a match is known to lie beyond, where [`Reason::OutOfRange`] alone is a guess.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum End {
    Near = 1,
    Far = 2,
}

/// A matcher's answer for one pixel of the left image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(4))]
pub(crate) struct Match {
    /// Disparity above the range's minimum, in [`LEVELS_PER_PIXEL`] steps.
    pub level: u16,
    /// A [`Reason`].
    pub reason: u8,
    /// Higher is surer; 0 unless the match is valid. Out of range, it may hold an [`End`] instead.
    pub confidence: u8,
}

impl Match {
    /// A pixel that was measured at `level`, which lies beyond `end`.
    #[inline]
    pub const fn beyond(end: End, level: u16) -> Self {
        Self { level, reason: Reason::OutOfRange as u8, confidence: end as u8 }
    }

    #[inline]
    fn is_beyond(self, end: End) -> bool {
        self == Self::beyond(end, self.level)
    }

    /// Whether it is surely nearer than the range or the least depth. Its level then says where it is.
    #[inline]
    pub fn is_too_near(self) -> bool {
        self.is_beyond(End::Near)
    }

    /// Whether it was measured beyond the greatest depth.
    #[inline]
    pub fn is_too_far(self) -> bool {
        self.is_beyond(End::Far)
    }

    #[inline]
    pub fn is_valid(self) -> bool {
        self.reason == Reason::Valid as u8
    }

    /// Whether it is valid or filled.
    #[inline]
    pub fn has_level(self) -> bool {
        self.is_valid() || self.reason == Reason::Filled as u8
    }

    /// The match turned down. It keeps its level, which tells at which end it left the range.
    #[inline]
    pub fn reject(self, reason: Reason) -> Self {
        Self { level: self.level, reason: reason as u8, confidence: 0 }
    }
}

/// The disparities that are searched: `min`, `min + 1`, and so on, `count` in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub min: i32,
    pub count: usize,
}

impl Range {
    /// The largest disparity that is searched.
    pub fn max(self) -> i32 {
        self.min + self.count as i32 - 1
    }

    /// The disparity that `level` stands for. The result is exact.
    #[inline]
    pub fn disparity_px(self, level: u16) -> f32 {
        (self.min * LEVELS_PER_PIXEL + i32::from(level)) as f32 / LEVELS_PER_PIXEL as f32
    }
}

/// Gives kernels the constants of this file.
pub(crate) fn define(launch: &mut Launch) {
    constants!(launch; LEVELS_PER_PIXEL);
}
