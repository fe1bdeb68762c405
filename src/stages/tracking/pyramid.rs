//! An image, lightly smoothed, and halved again and again. Values are sixteenths of a gray level.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage};
use vergence_compute::simd::vectorized;
use vergence_core::Size;
use vergence_core::image::Plane;

pub(super) fn add<const N: usize>(plan: &mut Plan, name: &'static str, gray: Buf<u8>) -> [Buf<i16>; N] {
    let levels = std::array::from_fn(|level| plan.buffer("track level", size_at(gray.size, level)));
    plan.push(name, Pyramid { gray, levels }, &[gray.id], &levels.map(|level| level.id));
    levels
}

pub(super) fn size_at(size: Size, level: usize) -> Size {
    Size::new(size.width.div_ceil(1 << level), size.height.div_ceil(1 << level))
}

/// Fills `to` with `finish` of each binomial sum of `TAPS` by `TAPS` values, whose first lies one before `STEP` times the
/// pixel. The border repeats outward.
#[inline(always)]
fn filter<T, const TAPS: usize, const STEP: usize>(
    from: &Plane<T>,
    to: &mut Plane<i16>,
    finish: impl Fn(i32) -> i32 + Sync,
) where
    T: bytemuck::Pod + Into<i32> + Sync,
{
    /// So many columns are summed downward at a time, which keeps their sums on the stack.
    const RUN: usize = 128;
    let (Size { width, height }, to_width) = (from.size(), to.size().width);
    to.as_mut_slice().par_chunks_exact_mut(to_width).enumerate().for_each(|(y, row)| {
        vectorized!(|_simd| {
            let weights: [i32; TAPS] = const {
                let mut weights = [TAPS as i32 - 1; TAPS];
                (weights[0], weights[TAPS - 1]) = (1, 1);
                weights
            };
            let rows: [_; TAPS] =
                std::array::from_fn(|tap| from.row((STEP * y + tap).saturating_sub(1).min(height - 1)));
            for (run, values) in row.chunks_mut(RUN).enumerate() {
                let mut sums = [0; 2 * RUN + 4];
                let (first, length) = (STEP * run * RUN, STEP * (values.len() - 1) + TAPS);
                let (skipped, end) = (usize::from(first == 0), length.min(width + 1 - first));
                for (row, weight) in rows.iter().zip(weights) {
                    for (sum, &value) in sums[skipped..end].iter_mut().zip(&row[first + skipped - 1..]) {
                        *sum += weight * value.into();
                    }
                }
                let (leftmost, rightmost) = (sums[skipped], sums[end - 1]);
                sums[0] = leftmost;
                sums[end..length].fill(rightmost);
                for (x, value) in (0..RUN).zip(values) {
                    let mut sum = 0;
                    for tap in 0..TAPS {
                        sum += weights[tap] * sums[STEP * x + tap];
                    }
                    *value = finish(sum) as i16;
                }
            }
        })
    });
}

pub(super) fn smooth(gray: &Plane<u8>, to: &mut Plane<i16>) {
    filter::<_, 3, 1>(gray, to, |sum| sum);
}

pub(super) fn halve(from: &Plane<i16>, to: &mut Plane<i16>) {
    filter::<_, 4, 2>(from, to, |sum| (sum + 32) >> 6);
}

struct Pyramid<const N: usize> {
    gray: Buf<u8>,
    levels: [Buf<i16>; N],
}

impl<const N: usize> Stage for Pyramid<N> {
    fn reference(&self, memory: &Memory) {
        smooth(&memory.read(self.gray), &mut memory.write(self.levels[0]));
        for pair in self.levels.windows(2) {
            halve(&memory.read(pair[0]), &mut memory.write(pair[1]));
        }
    }

    fn cuda(&self, kernels: &mut Kernels) {
        kernels
            .launch(super::KERNELS, "track_smooth")
            .cover(self.gray.size)
            .input(self.gray)
            .output(self.levels[0]);
        for pair in self.levels.windows(2) {
            kernels.launch(super::KERNELS, "track_halve").cover(pair[1].size).input(pair[0]).output(pair[1]);
        }
    }
}
