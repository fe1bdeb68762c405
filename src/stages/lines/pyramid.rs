//! The looks, blurred ever more widely at one size, so that one read gives the mean of a patch.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Element, Kernels, Memory, Plan, Stage, Worker};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::segment::Look;
use crate::Size;
use crate::stages::sobel::Gradient;

/// Level 0 is sharp. Level n is level n − 1 under a 1-2-1 filter with taps 2^(n − 1) pixels apart.
pub(crate) const LEVELS: usize = 7;
/// Stronger edges count as this, so that one edge does not pass for rough ground.
const MAX_EDGE: i16 = 128;
/// The rows that one thread of a GPU blurs.
pub(super) const BLUR_RUN: usize = 4;

/// The size of a plane that holds every level of an image of `size`, one below the other.
pub(crate) fn stacked(size: Size) -> Size {
    Size::new(size.width, size.height * LEVELS)
}

/// A view of such a plane.
#[derive(Clone, Copy)]
pub(crate) struct Stack<'a, T> {
    values: &'a [T],
    pub size: Size,
}

impl<'a, T: Element> Stack<'a, T> {
    pub fn new(plane: &'a Plane<T>) -> Self {
        Self { values: plane.as_slice(), size: Size::new(plane.size().width, plane.size().height / LEVELS) }
    }

    /// The row of a level that is nearest to `y`.
    #[inline(always)]
    pub fn row(&self, level: usize, y: isize) -> &'a [T] {
        let y = (y.max(0) as usize).min(self.size.height - 1);
        &self.values[(level * self.size.height + y) * self.size.width..][..self.size.width]
    }

    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        bytemuck::cast_slice(self.values)
    }

    /// The element of a level that is nearest to `(x, y)`.
    #[inline(always)]
    pub fn at(&self, level: usize, x: isize, y: isize) -> T {
        let clamp = |at: isize, length: usize| (at.max(0) as usize).min(length - 1);
        self.values[(level * self.size.height + clamp(y, self.size.height)) * self.size.width
            + clamp(x, self.size.width)]
    }
}

/// What ridges are sought in: high where a place is bright and has the color of paint.
#[inline(always)]
pub(crate) fn salience(look: Look) -> i16 {
    i16::from(look.tone) + i16::from(look.paint)
}

#[inline(always)]
fn with_edges(look: Look, [across, down]: Gradient) -> Look {
    Look { edges: [across.abs().min(MAX_EDGE) as u8, down.abs().min(MAX_EDGE) as u8], ..look }
}

#[inline(always)]
fn blurred(stack: Stack<Look>, level: usize, x: usize, y: usize) -> Look {
    let (step, mut sums) = (1 << (level - 1), [8_u16; 8]);
    for (dy, row_weight) in [(-step, 1), (0, 2), (step, 1)] {
        for (dx, weight) in [(-step, 1), (0, 2), (step, 1)] {
            let bytes: [u8; 8] = bytemuck::cast(stack.at(level - 1, x as isize + dx, y as isize + dy));
            sums.iter_mut().zip(bytes).for_each(|(sum, byte)| *sum += row_weight * weight * u16::from(byte));
        }
    }
    bytemuck::cast(sums.map(|sum| (sum / 16) as u8))
}

/// One row of [`blurred`], on bytes so that it vectorizes.
#[inline(always)]
fn blur_row([above, middle, below]: [&[Look]; 3], step: usize, out: &mut [Look]) {
    const BYTES: usize = size_of::<Look>();
    const RUN: usize = 256;
    const MOST_STEP: usize = 1 << (LEVELS - 2);
    let mut columns = [[0_u16; BYTES]; RUN + 2 * MOST_STEP];
    for (left, out) in (0_usize..).step_by(RUN).zip(out.chunks_mut(RUN)) {
        let (first, end) = (left.saturating_sub(step), (left + out.len() + step).min(middle.len()));
        let (start, count) = (first + step - left, end - first);
        let [above, middle, below] =
            [above, middle, below].map(|row| bytemuck::cast_slice::<_, u8>(&row[first..end]));
        for (((sum, a), b), c) in
            columns[start..].as_flattened_mut().iter_mut().zip(above).zip(middle).zip(below)
        {
            *sum = u16::from(*a) + 2 * u16::from(*b) + u16::from(*c);
        }
        let ends = (columns[start], columns[start + count - 1]);
        columns[..start].fill(ends.0);
        columns[start + count..out.len() + 2 * step].fill(ends.1);
        let sums = columns.as_flattened();
        let taps = sums.iter().zip(&sums[step * BYTES..]).zip(&sums[2 * step * BYTES..]);
        for (out, ((a, b), c)) in bytemuck::cast_slice_mut::<_, u8>(out).iter_mut().zip(taps) {
            *out = ((a + 2 * b + c + 8) / 16) as u8;
        }
    }
}

/// The tuned version: fills every level of `pyramid` and of `saliences`.
pub(crate) fn build(
    looks: &Plane<Look>,
    gradients: &Plane<Gradient>,
    pyramid: &mut Plane<Look>,
    saliences: &mut Plane<i16>,
) {
    let size = looks.size();
    let mut source: &[Look] = &[];
    let levels = pyramid
        .as_mut_slice()
        .chunks_mut(size.pixels())
        .zip(saliences.as_mut_slice().chunks_mut(size.pixels()));
    for (level, (target, saliences)) in levels.enumerate() {
        let rows = target.par_chunks_mut(size.width).zip(saliences.par_chunks_mut(size.width));
        rows.enumerate().for_each(|(y, (row, saliences))| {
            vectorized!(|_| {
                if level == 0 {
                    for ((out, look), gradient) in row.iter_mut().zip(looks.row(y)).zip(gradients.row(y)) {
                        *out = with_edges(*look, *gradient);
                    }
                } else {
                    let step = 1 << (level - 1);
                    let taps = [y.saturating_sub(step), y, (y + step).min(size.height - 1)];
                    blur_row(taps.map(|y| &source[y * size.width..][..size.width]), step, row);
                }
                for (out, look) in saliences.iter_mut().zip(row) {
                    *out = salience(*look);
                }
            })
        });
        source = target;
    }
}

/// The stage, and the handles to what it writes.
#[derive(Clone, Copy)]
pub(super) struct Pyramid {
    sharp: Buf<Look>,
    gradients: Buf<Gradient>,
    pub looks: Buf<Look>,
    pub saliences: Buf<i16>,
    /// The size of one level.
    pub size: Size,
}

pub(super) fn add(plan: &mut Plan, sharp: Buf<Look>, gradients: Buf<Gradient>) -> Pyramid {
    let size = sharp.size;
    let (looks, saliences) =
        (plan.buffer("look pyramid", stacked(size)), plan.buffer("saliences", stacked(size)));
    let stage = Pyramid { sharp, gradients, looks, saliences, size };
    plan.push("line pyramid", stage, &[sharp.id, gradients.id], &[looks.id, saliences.id]);
    stage
}

impl Stage for Pyramid {
    fn reference(&self, memory: &Memory) {
        let (sharp, gradients, mut looks) =
            (memory.read(self.sharp), memory.read(self.gradients), memory.write(self.looks));
        for level in 0..LEVELS {
            for y in 0..self.size.height {
                for x in 0..self.size.width {
                    looks[(x, level * self.size.height + y)] = match level {
                        0 => with_edges(sharp[(x, y)], gradients[(x, y)]),
                        _ => blurred(Stack::new(&looks), level, x, y),
                    };
                }
            }
        }
        memory.write(self.saliences).fill_with(|x, y| salience(looks[(x, y)]));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = super::launch(kernels, "line_pyramid_sharp").cover(self.size);
        launch
            .input(self.sharp)
            .input(self.gradients)
            .output(self.looks)
            .output(self.saliences)
            .value(i32::from(MAX_EDGE));
        for level in 1..LEVELS as i32 {
            let rows = self.size.height.next_multiple_of(BLUR_RUN << (level - 1)) / BLUR_RUN;
            super::launch(kernels, "line_pyramid_blur")
                .cover(Size::new(self.size.width, rows))
                .output(self.looks)
                .output(self.saliences)
                .value(level);
        }
    }

    fn cpu(&self) -> Option<Worker> {
        let Self { sharp, gradients, looks, saliences, .. } = *self;
        Some(Box::new(move |memory| {
            build(
                &memory.read(sharp),
                &memory.read(gradients),
                &mut memory.write(looks),
                &mut memory.write(saliences),
            );
        }))
    }
}
