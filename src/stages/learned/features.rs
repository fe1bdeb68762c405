//! Planes whose cells have several channels of a byte each.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Launch, Plan, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::weights::Tables;
use crate::Size;

/// Cells left and right of a plane, and rows above and below it. Unless a stage says otherwise they are never
/// written and stay zeros, so neither a window nor a look along a row has to test for the border.
pub(super) const MARGIN_CELLS: usize = 2;
pub(super) const MARGIN_ROWS: usize = 1;
/// What is added to a signed input of a layer, so that all inputs have seven bits and no sign. AVX2 then
/// multiplies bytes without saturating.
pub(super) const SIGNED_ZERO: i32 = 64;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; MARGIN_CELLS, MARGIN_ROWS, SIGNED_ZERO);
}

#[derive(Clone, Copy)]
pub(super) struct Features {
    pub bytes: Buf<i8>,
    pub size: Size,
    pub channels: usize,
    /// The first channel that is [`signed`], and the first after those.
    pub signed: (usize, usize),
}

impl Features {
    pub fn new(plan: &mut Plan, name: &'static str, size: Size, channels: usize) -> Self {
        let storage = Size::new((size.width + 2 * MARGIN_CELLS) * channels, size.height + 2 * MARGIN_ROWS);
        Self { bytes: plan.buffer(name, storage), size, channels, signed: (0, 0) }
    }

    pub fn with_signed(self, channels: std::ops::Range<usize>) -> Self {
        Self { signed: (channels.start, channels.end), ..self }
    }

    /// Shares the rows among threads. `work` gets a row's number and its cells, without the margins.
    #[inline]
    pub fn fill_rows(self, bytes: &mut Plane<i8>, work: impl Fn(usize, &mut [i8]) + Sync) {
        let (pitch, length) = (bytes.size().width, self.size.width * self.channels);
        let rows = bytes.as_mut_slice()[MARGIN_ROWS * pitch..].par_chunks_mut(pitch).take(self.size.height);
        rows.enumerate().for_each(|(y, row)| work(y, &mut row[MARGIN_CELLS * self.channels..][..length]));
    }
}

/// The cells of one row of features with `N` channels.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, const N: usize>(&'a [[i8; N]]);

impl<'a, const N: usize> Row<'a, N> {
    #[inline(always)]
    pub fn of(bytes: &'a Plane<i8>, y: usize) -> Self {
        Self(bytes.row(y + MARGIN_ROWS).as_chunks().0)
    }

    #[inline(always)]
    pub fn at(self, x: usize) -> &'a [i8; N] {
        &self.0[x + MARGIN_CELLS]
    }

    /// The cell at any column, and the next one. Outside the plane they are the margin's.
    #[inline(always)]
    pub fn pair(self, x: i32) -> &'a [[i8; N]; 2] {
        let first = ((x + MARGIN_CELLS as i32).max(0) as usize).min(self.0.len() - 2);
        self.0[first..].first_chunk().expect("a margin has two cells")
    }

    /// The cell at any column.
    #[inline(always)]
    pub fn anywhere(self, x: i32) -> &'a [i8; N] {
        &self.0[((x + MARGIN_CELLS as i32).max(0) as usize).min(self.0.len() - 1)]
    }
}

/// Fills a plane's rows side by side, with the processor's best instructions if `cell` is inlined.
pub(super) fn fill_cells<T: bytemuck::Pod + Send>(
    plane: &mut Plane<T>,
    cell: impl Fn(usize, usize) -> T + Sync,
) {
    let width = plane.size().width;
    plane.as_mut_slice().par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        vectorized!(|_| {
            for (x, out) in row.iter_mut().enumerate() {
                *out = cell(x, y);
            }
        })
    });
}

/// A signed value as a layer's input.
#[inline(always)]
pub(super) fn signed(value: i32) -> i8 {
    (value.clamp(-SIGNED_ZERO, SIGNED_ZERO - 1) + SIGNED_ZERO) as i8
}

/// Fills a cell's channels in order.
pub(super) struct Channels<'a>(pub &'a mut [i8]);

impl Channels<'_> {
    #[inline(always)]
    fn next(&mut self, count: usize) -> &mut [i8] {
        self.0.split_off_mut(..count).expect("the cell has room")
    }

    #[inline(always)]
    pub fn copy(&mut self, channels: &[i8]) {
        self.next(channels.len()).copy_from_slice(channels);
    }

    #[inline(always)]
    pub fn squashed<const N: usize>(&mut self, tables: &Tables, differences: [i32; N]) {
        for (channel, difference) in self.next(N).iter_mut().zip(differences) {
            *channel = signed(tables.squash(difference));
        }
    }

    #[inline(always)]
    pub fn signed<const N: usize>(&mut self, values: [i32; N]) {
        self.next(N).iter_mut().zip(values).for_each(|(channel, value)| *channel = signed(value));
    }
}
