//! Finds a patch to the nearest pixel, by normalized correlation, which a change of exposure leaves alone.

use vergence_compute::plan::{Launch, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::track::{LEVELS, PATCH, Patch, Track};

/// How far each search reaches: on the top level, on the lower ones, and where only the last step leads.
const TOP_REACH: i32 = 7;
const REACH: i32 = 2;
const EXPECTED_REACH: i32 = 3;
/// A top-level patch may be mostly of something that moves otherwise. On this level the last step is tried too.
const SECOND_CHANCE: usize = 2;
/// A score and a place share a word, so that the best is a maximum.
const PLACE_BITS: u32 = 10;
const SCORE_STEPS: f32 = 500_000.0;
const AREA: f64 = (PATCH * PATCH) as f64;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; TOP_REACH, REACH, EXPECTED_REACH, SECOND_CHANCE, PLACE_BITS, SCORE_STEPS);
}

/// The first pixel of the patch around a position of the lowest level.
pub(super) fn corner(at: [f32; 2], level: usize) -> [i32; 2] {
    at.map(|at| (at as i32 >> level) - PATCH as i32 / 2 + (at as i32 >> (level - 1) & 1))
}

/// The values from `x` on in row `y`. The border repeats outward.
#[inline(always)]
fn read<T: From<i16>, const N: usize>(image: &Plane<i16>, [x, y]: [i32; 2], to: &mut [T; N]) {
    let row = image.row(y.clamp(0, image.size().height as i32 - 1) as usize);
    match usize::try_from(x).ok().and_then(|x| row.get(x..x + N)) {
        Some(inside) => to.iter_mut().zip(inside).for_each(|(to, &value)| *to = value.into()),
        None => (x..).zip(to).for_each(|(x, to)| *to = row[x.clamp(0, row.len() as i32 - 1) as usize].into()),
    }
}

pub(super) fn patch(image: &Plane<i16>, [x, y]: [i32; 2]) -> Patch {
    let mut patch = Patch::default();
    (y..).zip(&mut patch).for_each(|(y, row)| read(image, [x, y], row));
    patch
}

/// So many shifts along a row are scored together.
const RUN: usize = 16;
type Window = [[i32; RUN + PATCH]; 2 * TOP_REACH as usize + PATCH];

/// The scores of `wanted` at each shift along `rows`. `own` is its sum and its spread.
#[inline(always)]
fn scores(wanted: &Patch, own: (f64, f32), rows: &[[i32; RUN + PATCH]]) -> [f32; RUN] {
    let (mut products, mut columns) = ([0i32; RUN], [[0i32; RUN + PATCH]; 2]);
    for (wanted, row) in wanted.iter().zip(rows) {
        for (x, &value) in row.iter().enumerate() {
            columns[0][x] = columns[0][x].wrapping_add(value);
            columns[1][x] = columns[1][x].wrapping_add(value.wrapping_mul(value));
        }
        for (x, &wanted) in wanted.iter().enumerate() {
            for shift in 0..RUN {
                products[shift] = products[shift].wrapping_add(row[x + shift].wrapping_mul(wanted.into()));
            }
        }
    }
    let mut scores = [0.0; RUN];
    for shift in 0..RUN {
        let (mut sum, mut squares) = (0_i32, 0_i32);
        for x in 0..PATCH {
            (sum, squares) =
                (sum.wrapping_add(columns[0][shift + x]), squares.wrapping_add(columns[1][shift + x]));
        }
        let sum = f64::from(sum);
        let shared = (AREA * f64::from(products[shift]) - own.0 * sum).max(0.0) as f32;
        let spread = (AREA * f64::from(squares) - sum * sum + 1.0) as f32;
        scores[shift] = shared / spread * (shared / own.1) * SCORE_STEPS;
    }
    scores
}

/// The best shift of `wanted` from `corner`, among `span` shifts from `first` on, after its score.
pub(super) fn best(
    wanted: &Patch,
    image: &Plane<i16>,
    corner: [i32; 2],
    first: [i32; 2],
    span: [i32; 2],
) -> (i32, [i32; 2]) {
    let total = |power: u32| {
        f64::from(wanted.as_flattened().iter().map(|&value| i32::from(value).pow(power)).sum::<i32>())
    };
    let own = (total(1), (AREA * total(2) - total(1) * total(1) + 1.0) as f32);
    let best = vectorized!(|_simd| {
        let (mut best, mut window): (i32, Window) = (0, [[0; _]; _]);
        for start in (0..span[0]).step_by(RUN) {
            for (y, row) in (corner[1] + first[1]..).zip(&mut window[..span[1] as usize + PATCH - 1]) {
                read(image, [corner[0] + first[0] + start, y], row);
            }
            for row in 0..span[1] {
                for (column, score) in (start..span[0]).zip(scores(wanted, own, &window[row as usize..])) {
                    best = best.max((score as i32) << PLACE_BITS | (row * span[0] + column));
                }
            }
        }
        best
    });
    let place = best & ((1 << PLACE_BITS) - 1);
    (best >> PLACE_BITS, [first[0] + place % span[0], first[1] + place / span[0]])
}

/// How far a track has moved, to within a pixel or so.
pub(super) fn step(track: &Track, pyramid: &[&Plane<i16>; LEVELS]) -> [f32; 2] {
    let around = |level: usize, middle: [i32; 2], reach: i32| {
        let corner = corner(track.head.placement.at, level);
        best(
            &track.patches[level - 1],
            pyramid[level],
            corner,
            middle.map(|at| at - reach),
            [2 * reach + 1; 2],
        )
    };
    let expected = |level: usize| track.head.flow.map(|flow| (flow as i32 + (1 << (level - 1))) >> level);
    let mut found = around(LEVELS - 1, expected(LEVELS - 1), TOP_REACH);
    for level in (1..LEVELS - 1).rev() {
        found = around(level, found.1.map(|shift| 2 * shift), REACH);
        if level == SECOND_CHANCE {
            let second = around(level, expected(level), EXPECTED_REACH);
            found = if second.0 >= found.0 { second } else { found };
        }
    }
    found.1.map(|shift| (2 * shift) as f32)
}
