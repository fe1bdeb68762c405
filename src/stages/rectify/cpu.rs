//! The tuned CPU version. It fetches the pixels of a run of places first, and then mixes all at once.

use rayon::prelude::*;
use vergence_compute::plan::Worker;
use vergence_compute::simd::vectorized;
use vergence_core::camera::MAP_STEPS;
use vergence_core::image::{Plane, Rgba};

use super::{Rectify, sample};

const STEPS: u32 = MAP_STEPS as u32;
const RUN: usize = 64;

pub(super) fn worker(stage: Rectify) -> Worker {
    Box::new(move |memory| {
        let (raw, map, mut rectified) =
            (&*memory.read(stage.raw), &*memory.read(stage.map), memory.write(stage.rectified));
        let rows = rectified.as_mut_slice().par_chunks_mut(map.size().width).enumerate();
        rows.for_each(|(y, row)| vectorized!(|_| fill_row(raw, map.row(y), row)));
    })
}

#[inline(always)]
fn fill_row(raw: &Plane<Rgba>, places: &[[i32; 2]], row: &mut [Rgba]) {
    let (width, height, pixels) = (raw.size().width, raw.size().height, raw.as_slice());
    let (mut uppers, mut lowers) = ([[[0; 4]; 2]; RUN], [[[0; 4]; 2]; RUN]);
    for (places, out) in places.chunks(RUN).zip(row.chunks_mut(RUN)) {
        for ((at, upper), lower) in places.iter().zip(&mut uppers).zip(&mut lowers) {
            let (x, y) = ((at[0] as u32 / STEPS) as usize, (at[1] as u32 / STEPS) as usize);
            if x + 1 < width && y + 1 < height {
                let square = &pixels[y * width + x..][..width + 2];
                upper.copy_from_slice(&square[..2]);
                lower.copy_from_slice(&square[width..]);
            } else {
                (*upper, *lower) = ([sample(raw, *at); 2], [sample(raw, *at); 2]);
            }
        }
        for (((at, upper), lower), out) in places.iter().zip(&uppers).zip(&lowers).zip(out) {
            *out =
                mixed([upper[0], upper[1], lower[0], lower[1]], at[0] as u32 % STEPS, at[1] as u32 % STEPS);
        }
    }
}

/// Two channels share a word while they are mixed along the columns. Along the row each needs its own.
#[inline(always)]
fn mixed([a, b, c, d]: [Rgba; 4], right: u32, down: u32) -> Rgba {
    let two_channels = |shift: u32| {
        let of = |pixel: Rgba| u32::from_le_bytes(pixel) >> shift & 0x00ff_00ff;
        let (first, second) = (of(a) * (STEPS - down) + of(c) * down, of(b) * (STEPS - down) + of(d) * down);
        let mean = |first: u32, second: u32| {
            (first * (STEPS - right) + second * right + STEPS * STEPS / 2) / (STEPS * STEPS)
        };
        (mean(first & 0xffff, second & 0xffff) | mean(first >> 16, second >> 16) << 16) << shift
    };
    (two_channels(0) | two_channels(8)).to_le_bytes()
}
