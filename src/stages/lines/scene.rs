//! What cues are read from, for a vector of pixels at once.

use vergence_compute::simd::{Simd, Vector, WIDEST};

use super::pyramid::Stack;
use super::segment::Look;
use super::upright::{BAND, GRASS};

/// A number for each of several pixels.
pub(crate) type Lanes<S> = Vector<S, i32>;
/// Room for the widest of those.
pub(crate) const MOST_LANES: usize = WIDEST / size_of::<i32>();

/// A column and a row, or a step along them.
#[derive(Clone, Copy)]
pub(super) struct Place<S: Simd>(pub Lanes<S>, pub Lanes<S>);

impl<S: Simd> Place<S> {
    #[inline(always)]
    pub fn moved(self, by: Self, times: i32) -> Self {
        Self(self.0 + by.0 * times, self.1 + by.1 * times)
    }
}

/// The fields of some [`Look`]s.
#[derive(Clone, Copy)]
pub(super) struct Looks<S: Simd> {
    pub tone: Lanes<S>,
    pub paint: Lanes<S>,
    pub a: Lanes<S>,
    pub b: Lanes<S>,
    pub ground: Lanes<S>,
    pub odds: Lanes<S>,
    pub edge_across: Lanes<S>,
    /// Across and down together.
    pub edges: Lanes<S>,
}

impl<S: Simd> Looks<S> {
    #[inline(always)]
    pub fn salience(self) -> Lanes<S> {
        self.tone + self.paint
    }

    /// The mask of those that are not grass.
    #[inline(always)]
    pub fn is_bare(self) -> Lanes<S> {
        (self.b - self.a - GRASS).is_negative()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub looks: Stack<'a, Look>,
    pub saliences: Stack<'a, i16>,
    pub upright_bands: &'a [i32],
}

impl Scene<'_> {
    /// The fullest band from row `y` down. The lowest quarter is ground, however many lines run up it.
    pub(super) fn upright_below(&self, y: usize) -> i32 {
        let bands = if 4 * y < 3 * self.looks.size.height { &self.upright_bands[y / BAND..] } else { &[] };
        bands.iter().copied().fold(0, i32::max)
    }

    /// The border repeats outward.
    #[inline(always)]
    fn index<S: Simd>(&self, level: Lanes<S>, Place(x, y): Place<S>) -> Lanes<S> {
        let (width, height) = (self.looks.size.width as i32, self.looks.size.height as i32);
        (level * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)
    }

    #[inline(always)]
    pub(super) fn look<S: Simd>(&self, level: Lanes<S>, place: Place<S>) -> Looks<S> {
        let (offset, bytes) = (self.index(level, place) * size_of::<Look>() as i32, self.looks.bytes());
        let (low, high) = (offset.gather(bytes), (offset + 4).gather(bytes));
        Looks {
            tone: low & 255,
            paint: low >> 8 & 255,
            a: low >> 16 & 255,
            b: low >> 24 & 255,
            ground: high & 255,
            odds: high >> 8 & 255,
            edge_across: high >> 16 & 255,
            edges: (high >> 16 & 255) + (high >> 24 & 255),
        }
    }

    /// On any level but the last, since it reads the next value too.
    #[inline(always)]
    pub(super) fn salience<S: Simd>(&self, level: Lanes<S>, place: Place<S>) -> Lanes<S> {
        (self.index(level, place) * size_of::<i16>() as i32).gather(self.saliences.bytes()) & 0xffff
    }
}
