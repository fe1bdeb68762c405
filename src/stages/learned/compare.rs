//! How well the two views agree at a level.

use std::array::from_fn;
use std::cell::Ref;

use vergence_compute::plan::{BufId, Launch, Memory, constants};
use vergence_core::image::Plane;

use super::arithmetic::{HALF, ONE, Span, shifted, split};
use super::features::{Features, Row, SIGNED_ZERO};
use super::picture::PICTURE_CHANNELS;
use super::weights::Tables;
use crate::stages::matching::LEVELS_PER_PIXEL;

pub(super) const HALF_CHANNELS: usize = 16;
pub(super) const QUARTER_CHANNELS: usize = 32;
/// The match is also tried 1, 2 and 4 px to each side of an estimate.
const PROBES_PX: [i32; 6] = [-4, -2, -1, 1, 2, 4];
pub(super) const PROBES: usize = PROBES_PX.len();
/// The halves that the probes lie between. A reach of N px each way spans N halves, with one more at each end.
const PROBED_CELLS: usize = PROBES_PX[PROBES - 1] as usize + 2;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; HALF_CHANNELS, QUARTER_CHANNELS, PROBES);
}

/// What is compared.
#[derive(Clone, Copy)]
pub(super) struct Views {
    /// The features of both images' halves.
    pub units: [Features; 2],
    /// The left image's.
    pub picture: Features,
    /// The right image's.
    pub detail: Features,
}

impl Views {
    fn all(self) -> [Features; 4] {
        [self.units[0], self.units[1], self.picture, self.detail]
    }

    pub fn ids(self) -> [BufId; 4] {
        self.all().map(|features| features.bytes.id)
    }

    pub fn read(self, memory: &Memory) -> [Ref<'_, Plane<i8>>; 4] {
        self.all().map(|features| memory.read(features.bytes))
    }

    pub fn pass(self, launch: &mut Launch) -> &mut Launch {
        self.all().into_iter().fold(launch, |launch, features| launch.input(features.bytes))
    }
}

/// One row of halves in both views.
pub(super) struct Rows<'a> {
    span: Span,
    units: [Row<'a, HALF_CHANNELS>; 2],
    picture: Row<'a, PICTURE_CHANNELS>,
    details: [Row<'a, 1>; 2],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn of([left, right, picture, detail]: [&'a Plane<i8>; 4], span: Span, y: usize) -> Self {
        let details = [Row::of(detail, 2 * y), Row::of(detail, 2 * y + 1)];
        Self { span, units: [Row::of(left, y), Row::of(right, y)], picture: Row::of(picture, y), details }
    }

    /// The cosines of a half's features at each candidate, and at the probes around the first. They have about 20
    /// fractional bits, and are interpolated between whole cells.
    #[inline(always)]
    pub fn cosines<const N: usize>(&self, x: usize, candidates: [i32; N]) -> ([i32; N], [i32; PROBES]) {
        let (ours, theirs) = (self.units[0].at(x), self.units[1]);
        let place = |level: i32| split(self.span.lands(x, HALF, level), HALF);
        // The probes need these products, and so do most candidates.
        let (first, mut known) =
            (place(candidates[0] + PROBES_PX[PROBES - 1] * LEVELS_PER_PIXEL).0, [0; PROBED_CELLS]);
        for (cell, product) in (first..).zip(&mut known) {
            *product = dot(ours, theirs.anywhere(cell));
        }
        let mut cosines = ([0; N], [0; PROBES]);
        for (cosine, level) in cosines.0.iter_mut().zip(candidates) {
            let (whole, part) = place(level);
            let [low, high] = match known.get((whole - first) as usize..) {
                Some(&[low, high, ..]) => [low, high],
                _ => [dot(ours, &theirs.pair(whole)[0]), dot(ours, &theirs.pair(whole)[1])],
            };
            *cosine = low * (HALF - part) + high * part;
        }
        for (cosine, pixels) in cosines.1.iter_mut().zip(PROBES_PX) {
            let (whole, part) = place(candidates[0] + pixels * LEVELS_PER_PIXEL);
            let at = (whole - first) as usize;
            *cosine = known[at] * (HALF - part) + known[at + 1] * part;
        }
        cosines
    }

    /// How far the detail of one of a half's four pixels differs from the right image's.
    #[inline(always)]
    pub fn mismatch<const N: usize>(&self, x: usize, pixel: usize, levels: [i32; N]) -> [i32; N] {
        let (ours, theirs) =
            (i32::from(self.picture.at(x)[4 * pixel + 3]) - SIGNED_ZERO, self.details[pixel / 2]);
        from_fn(|i| {
            let lands = self.span.lands(2 * x + pixel % 2, LEVELS_PER_PIXEL, levels[i]);
            let (whole, part) = split(lands, LEVELS_PER_PIXEL);
            let &[[low], [high]] = theirs.pair(whole);
            let (low, high) = (i32::from(low), i32::from(high));
            (shifted(low * (LEVELS_PER_PIXEL - part) + high * part, LEVELS_PER_PIXEL.ilog2()) - ours).abs()
        })
    }
}

#[inline(always)]
pub(super) fn dot<const N: usize>(a: &[i8; N], b: &[i8; N]) -> i32 {
    // Narrow products keep the compiler to vectors.
    let mut products = [0; N];
    for ((product, a), b) in products.iter_mut().zip(a).zip(b) {
        *product = i16::from(*a) * i16::from(*b);
    }
    products.iter().map(|product| i32::from(*product)).sum()
}

/// What hides a row's cells from the right camera. It is told of them from right to left.
pub(super) struct Cover {
    end: i32,
    leftmost: i32,
}

impl Cover {
    #[inline(always)]
    pub fn new(cells: usize, cell: i32) -> Self {
        Self { end: cells as i32 * cell, leftmost: i32::MAX }
    }

    /// Whether the cell leaves the right image, and by how much a nearer one covers it there.
    #[inline(always)]
    pub fn of(&mut self, lands: i32, tables: &Tables) -> [i32; 2] {
        self.leftmost = self.leftmost.min(lands);
        [if (0..self.end).contains(&lands) { 0 } else { ONE }, tables.squash(lands - self.leftmost)]
    }
}
