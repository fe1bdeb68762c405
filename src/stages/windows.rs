//! For the stages in which each element depends on a window of 3×3 bytes. The border repeats outward.

use rayon::prelude::*;
use vergence_compute::plan::Element;
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

/// The window around a pixel, row by row.
#[inline]
pub(super) fn window(plane: &Plane<u8>, x: usize, y: usize) -> [u8; 9] {
    std::array::from_fn(|i| plane.clamped((x + i % 3) as isize - 1, (y + i / 3) as isize - 1))
}

/// The tuned way to set each element of `to` to `value` of its window.
#[inline(always)]
pub(super) fn fill_from_windows<T: Element>(
    from: &Plane<u8>,
    to: &mut Plane<T>,
    value: impl Fn([u8; 9]) -> T + Sync,
) {
    let (width, last_row) = (from.size().width, from.size().height - 1);
    to.as_mut_slice().par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        let (above, here, below) =
            (from.row(y.saturating_sub(1)), from.row(y), from.row((y + 1).min(last_row)));
        let windows = above.windows(3).zip(here.windows(3)).zip(below.windows(3));
        vectorized!(|_| {
            for (out, ((a, b), c)) in row[1..].iter_mut().zip(windows) {
                *out = value([a[0], a[1], a[2], b[0], b[1], b[2], c[0], c[1], c[2]]);
            }
        });
        (row[0], row[width - 1]) = (value(window(from, 0, y)), value(window(from, width - 1, y)));
    });
}
