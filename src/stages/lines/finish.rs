//! The outputs: marks at the working size, which polylines are traced in, and the mask at full size.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_core::image::Plane;

use super::pyramid::{LEVELS, Pyramid, Stack};
use super::score::EVEN;
use super::segment::{Look, NEUTRAL, reduction};
use crate::Size;

/// Zero where there is no paint. Otherwise a color in the top two bits, and a quarter of the score.
pub(crate) type Mark = u8;
pub(crate) const WHITE: u8 = 1;
pub(crate) const YELLOW: u8 = 2;
pub(crate) const OTHER: u8 = 3;

/// Chroma from which paint is colored whatever the ground is like.
pub(super) const VIVID: i32 = 28;
/// How much yellower than the ground dim or worn yellow paint is.
pub(super) const YELLOWER: i32 = 5;

/// A mark's color and points.
pub(crate) fn unpack(mark: Mark) -> (u8, i32) {
    (mark >> 6, i32::from(mark & 63) * 4 + 2 - EVEN)
}

fn color(paint: Look, ground: Look) -> u8 {
    let [a, b] = [paint.a, paint.b].map(|byte| i32::from(byte) - i32::from(NEUTRAL));
    let yellower = i32::from(paint.b) - i32::from(ground.b) >= YELLOWER;
    if a > b.max(VIVID) || b < -2 * VIVID {
        OTHER
    } else if a > 0 && b > 0 && (yellower || (b >= VIVID && 16 * a >= b)) {
        YELLOW
    } else {
        WHITE
    }
}

/// 255 where the bilinear mean of "is marked" reaches a half, which keeps slanted edges straight.
#[inline]
fn enlarged(marks: &Plane<Mark>, factor: usize, x: usize, y: usize) -> u8 {
    let whole = 2 * factor;
    let split = |at: usize| (((2 * at + 1 + factor) / whole) as isize, (2 * at + 1 + factor) % whole);
    let ((right, across), (below, down)) = (split(x), split(y));
    let at = |x, y| usize::from(marks.clamped(x, y) != 0);
    let row = |y| (whole - across) * at(right - 1, y) + across * at(right, y);
    if 2 * ((whole - down) * row(below - 1) + down * row(below)) >= whole * whole { u8::MAX } else { 0 }
}

/// [`enlarged`] for a row, visiting only the pixels near a mark.
fn enlarge_row(marks: &Plane<Mark>, factor: usize, y: usize, row: &mut [u8]) {
    let below = (2 * y + 1 + factor) / (2 * factor);
    let rows = marks.row(below.saturating_sub(1)).iter().zip(marks.row(below.min(marks.size().height - 1)));
    let mut done = 0;
    row.fill(0);
    for (column, _) in rows.enumerate().filter(|(_, (one, other))| *one | *other != 0) {
        let (start, end) =
            (done.max(column.saturating_sub(1) * factor), row.len().min((column + 2) * factor));
        (start..end).for_each(|x| row[x] = enlarged(marks, factor, x, y));
        done = end;
    }
}

#[derive(Clone, Copy)]
struct Finish {
    kept: Buf<u8>,
    scores: Buf<u8>,
    looks: Buf<Look>,
    marks: Buf<Mark>,
    mask: Buf<u8>,
}

/// Appends the stage, and returns the marks and a mask of `size`.
pub(super) fn add(
    plan: &mut Plan,
    kept: Buf<u8>,
    scores: Buf<u8>,
    pyramid: Pyramid,
    size: Size,
) -> (Buf<Mark>, Buf<u8>) {
    let (marks, mask) = (plan.buffer("line marks", kept.size), plan.buffer("line mask", size));
    let stage = Finish { kept, scores, looks: pyramid.looks, marks, mask };
    plan.push("line mask", stage, &[kept.id, scores.id, pyramid.looks.id], &[marks.id, mask.id]);
    (marks, mask)
}

impl Finish {
    fn mark(&self, memory: &Memory) {
        let (kept, scores, looks) =
            (memory.read(self.kept), memory.read(self.scores), memory.read(self.looks));
        let (looks, mut marks) = (Stack::new(&looks), memory.write(self.marks));
        marks.as_mut_slice().fill(0);
        for y in 0..self.marks.size.height {
            for (x, _) in kept.row(y).iter().enumerate().filter(|(_, kept)| **kept != 0) {
                let here = |level| looks.at(level, x as isize, y as isize);
                marks[(x, y)] = color(here(0), here(LEVELS - 2)) << 6 | scores[(x, y)] >> 2;
            }
        }
    }
}

impl Stage for Finish {
    fn reference(&self, memory: &Memory) {
        self.mark(memory);
        let (marks, factor) = (memory.read(self.marks), reduction(self.mask.size));
        memory.write(self.mask).fill_with(|x, y| enlarged(&marks, factor, x, y));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = super::launch(kernels, "line_mask_mark").cover(self.marks.size);
        launch.input(self.kept).input(self.scores).input(self.looks).output(self.marks);
        // A pixel is marked exactly where it is kept, so the two launches can overlap.
        let launch = super::launch(kernels, "line_mask_enlarge").cover_quads(self.mask.size);
        launch.input(self.kept).output(self.mask).value(reduction(self.mask.size) as i32);
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, size) = (*self, self.mask.size);
        Some(Box::new(move |memory| {
            stage.mark(memory);
            let (marks, mut mask, factor) =
                (&*memory.read(stage.marks), memory.write(stage.mask), reduction(size));
            mask.as_mut_slice()
                .par_chunks_mut(size.width)
                .enumerate()
                .for_each(|(y, row)| enlarge_row(marks, factor, y, row));
        }))
    }
}
