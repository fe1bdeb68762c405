//! How well the two views agree at a level.

use std::array::from_fn;
use std::cell::Ref;

use vergence_compute::plan::{BufId, Launch, Memory, constants};
use vergence_core::image::Plane;

use super::arithmetic::{HALF, ONE, Span, shifted};
use super::features::{Features, Row, SIGNED_ZERO};
use super::picture::PICTURE_CHANNELS;
use super::weights::Tables;
use crate::stages::matching::LEVELS_PER_PIXEL;

pub(super) const HALF_CHANNELS: usize = 16;
pub(super) const QUARTER_CHANNELS: usize = 32;
/// The match is also tried 1, 2 and 4 px to each side of an estimate.
const PROBES: usize = 6;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; HALF_CHANNELS, QUARTER_CHANNELS, PROBES);
}

#[inline(always)]
pub(super) fn probes(level: i32) -> [i32; PROBES] {
    [-4, -2, -1, 1, 2, 4].map(|pixels| level + pixels * LEVELS_PER_PIXEL)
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

    /// The cosines of a half's features, with about 20 fractional bits, interpolated between whole cells.
    #[inline(always)]
    pub fn cosines<const N: usize>(&self, x: usize, levels: [i32; N]) -> [i32; N] {
        let (ours, mut cosines) = (self.units[0].at(x), [0; N]);
        // Most candidates agree, and a run of them needs its products only once.
        let mut known = (i32::MIN, 0, 0);
        for (cosine, level) in cosines.iter_mut().zip(levels) {
            let lands = self.span.lands(x, HALF, level);
            let (whole, part) = (lands.div_euclid(HALF), lands.rem_euclid(HALF));
            if whole != known.0 {
                let theirs = self.units[1];
                known = (whole, dot(ours, theirs.anywhere(whole)), dot(ours, theirs.anywhere(whole + 1)));
            }
            *cosine = known.1 * (HALF - part) + known.2 * part;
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
            let (whole, part) = (lands.div_euclid(LEVELS_PER_PIXEL), lands.rem_euclid(LEVELS_PER_PIXEL));
            let [low, high] =
                [i32::from(theirs.anywhere(whole)[0]), i32::from(theirs.anywhere(whole + 1)[0])];
            (shifted(low * (LEVELS_PER_PIXEL - part) + high * part, LEVELS_PER_PIXEL.ilog2()) - ours).abs()
        })
    }
}

#[inline(always)]
pub(super) fn dot<const N: usize>(a: &[i8; N], b: &[i8; N]) -> i32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum()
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
