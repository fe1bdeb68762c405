//! The cost of matching each cell at each disparity.
//!
//! Four pixels of a cell stand for it. Each has a census of 16 neighbors and a horizontal gradient.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use crate::Size;
use crate::stages::matching::Range;

pub(super) const MAX_COST: u8 = 63;
/// The most that a match outside the right image costs: about what a chance match does.
pub(super) const OUTSIDE_COST: u8 = 32;

/// Half of the census; each neighbor's mirror image is the other half. It is taller than wide, which
/// keeps poles and the sides of objects sharp.
pub(super) const CENSUS: [(isize, isize); 8] =
    [(2, 0), (1, 1), (1, -1), (0, 2), (1, 3), (1, -3), (2, 2), (2, -2)];
pub(super) const CENSUS_REACH: usize = 3;
pub(super) const MAX_GRADIENT: i32 = 20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Feature {
    census: u16,
    gradient: i16,
}

/// A value for each cell and disparity. A row of the plane holds one cell's values after another's.
pub(super) struct Volume<T> {
    pub values: Plane<T>,
    pub count: usize,
}

impl<T: Pod> Volume<T> {
    pub fn new(cells: Size, count: usize) -> Self {
        Self { values: Plane::new(Size::new(cells.width * count, cells.height)), count }
    }

    pub fn at(&self, x: usize, y: usize) -> &[T] {
        &self.values.row(y)[x * self.count..][..self.count]
    }

    pub fn at_mut(&mut self, x: usize, y: usize) -> &mut [T] {
        &mut self.values.row_mut(y)[x * self.count..][..self.count]
    }
}

/// The distance between a cell's samples. With 2, each sample is the mean of 2×2 pixels.
pub(super) fn sample_spacing(cell_px: usize) -> usize {
    cell_px / 2
}

/// The two rows of the image that row `y` of cells samples. In a cut-off cell they may be the same.
pub(super) fn sampled_rows(y: usize, cell_px: usize, height: usize) -> [usize; 2] {
    let (upper, lower) = (y * cell_px, y * cell_px + sample_spacing(cell_px));
    [upper, if lower < height { lower } else { upper }]
}

/// Compresses a Sobel response, so that a strong edge does not drown the rest and exposure matters little.
#[inline]
pub(super) fn compress(sobel: i32) -> i32 {
    let size = sobel.abs();
    let compressed = size.min(6 + size / 4).min(13 + size / 16).min(MAX_GRADIENT);
    if sobel < 0 { -compressed } else { compressed }
}

fn features(gray: &Plane<u8>, blur: bool) -> Plane<Feature> {
    let (size, reach) = (gray.size(), CENSUS_REACH as isize);
    let mean = |a: u8, b: u8| (u16::from(a) + u16::from(b)).div_ceil(2) as u8;
    let pair = |x, y| mean(gray.clamped(x, y), gray.clamped(x + 1, y));
    let mut padded = Plane::new(Size::new(size.width + 2 * CENSUS_REACH, size.height + 2 * CENSUS_REACH));
    padded.par_fill_with(|x, y| {
        let (x, y) = (x as isize - reach, y as isize - reach);
        if blur { mean(pair(x, y), pair(x, y + 1)) } else { gray.clamped(x, y) }
    });
    let mut features = Plane::new(size);
    features.par_fill_with(|x, y| {
        let at = |dx, dy| i32::from(padded[(x + (reach + dx) as usize, y + (reach + dy) as usize)]);
        let darker = |dx, dy| u16::from(at(dx, dy) < at(0, 0));
        let census =
            CENSUS.iter().fold(0, |bits, &(dx, dy)| bits << 2 | darker(dx, dy) << 1 | darker(-dx, -dy));
        let column = |dx| at(dx, -1) + 2 * at(dx, 0) + at(dx, 1);
        Feature { census, gradient: compress(column(1) - column(-1)) as i16 }
    });
    features
}

/// The column of the right image that is compared in place of `column`.
///
/// Outside the image it is a decoy from just beyond the other end of the range. A pattern that repeats
/// then finds rivals near the border as it does elsewhere, and is seen to be ambiguous.
pub(super) fn compared_column(column: i32, width: usize, count: usize) -> usize {
    let (width, count) = (width as i32, count as i32);
    let wrapped = match column {
        ..0 => column.rem_euclid(count),
        _ if column >= width => width - count + (column - width) % count,
        _ => column,
    };
    wrapped.clamp(0, width - 1) as usize
}

pub(super) fn costs(gray: [&Plane<u8>; 2], cells: Size, cell_px: usize, range: Range) -> Volume<u8> {
    let (width, spacing) = (gray[0].size().width, sample_spacing(cell_px));
    let [left, right] = gray.map(|gray| features(gray, spacing > 1));
    let mut volume = Volume::new(cells, range.count);
    volume.values.par_fill_with(|at, y| {
        let x = (at / range.count * cell_px) as isize;
        let column = x as i32 - range.min - (at % range.count) as i32;
        let (mut bits, mut gradients) = (0, 0);
        for dx in [0, spacing as isize] {
            let other = compared_column(column + dx as i32, width, range.count) as isize;
            for row in sampled_rows(y, cell_px, gray[0].size().height).map(|row| row as isize) {
                let (a, b) = (left.clamped(x + dx, row), right.clamped(other, row));
                bits += (a.census ^ b.census).count_ones();
                gradients += u32::from(a.gradient.abs_diff(b.gradient));
            }
        }
        let most = if (0..width as i32).contains(&column) { MAX_COST } else { OUTSIDE_COST };
        ((bits + gradients / 4) as u8).min(most)
    });
    volume
}

/// Gives kernels the constants of this file.
pub(super) fn define(launch: &mut Launch) {
    constants!(launch; MAX_COST, OUTSIDE_COST, MAX_GRADIENT);
}
