//! Finds the ground. A plane in space is a plane in disparity too, where the noise is even: so this
//! tries planes through triples of samples, keeps the best supported, and refits it by least squares.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::floor::Floor;
use super::frames::{Setup, Stance, Vec3, dot};
use crate::Size;
use crate::stages::matching::{LEVELS_PER_PIXEL, Match};

pub(super) const COLUMNS: usize = 64;
pub(super) const ROWS: usize = 48;
pub(super) const TRIALS: usize = 512;
const REFITS: usize = 3;
const MISSING: i16 = -1;
const LEVELS: f32 = LEVELS_PER_PIXEL as f32;

/// Samples with less parallax may be sky.
const LEAST_PARALLAX_PX: f32 = 2.0;
/// A sample lies on a plane within the largest of these: pixels, a share of the camera's height, and the
/// unevenness of pavement, which counts up to a larger share.
const TOLERANCE_PX: f32 = 0.4;
const TOLERANCE_SHARE: f32 = 0.012;
const UNEVEN_M: f32 = 0.015;
const MOST_UNEVEN_SHARE: f32 = 0.06;
/// A trial gets a vote from a sample for each so many pixels of parallax, up to a limit. The distance fits
/// almost any plane, and the ground to find is the one that comes up to the robot.
const VOTE_PX: f32 = 4.0;
const MOST_VOTES: i32 = 8;
/// A sample this many tolerances behind a plane speaks against it: nothing is seen through the ground.
const BEHIND: f32 = 5.0;
/// What a vote for a plane counts, what one against it does, and the most that those take from each vote for it.
const FOR: i32 = 4;
const AGAINST: i32 = 2;
const MOST_AGAINST: i32 = 3;
/// How many columns and rows apart a trial's samples lie at most.
const REACH: [u32; 2] = [16, 8];
/// The weights of all samples, which fall from 4 in the middle columns to 1 at the sides.
const ALL_WEIGHT: i32 = (COLUMNS * ROWS * 5 / 2) as i32;
const LEAST_SUPPORT: i32 = ALL_WEIGHT / 40;

/// A larger bend is an object's edge, not noise.
const EDGE_LEVELS: i32 = 4 * LEVELS_PER_PIXEL;
/// The mean bend of normal noise with deviation 1.
const BEND_PER_SIGMA: f32 = 1.95;

/// Where the samples lie in the image.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Lattice {
    first: [i32; 2],
    stride: [i32; 2],
}

impl Lattice {
    pub fn new(image: Size) -> Self {
        let stride = [image.width.div_ceil(COLUMNS) as i32, image.height.div_ceil(ROWS) as i32];
        // The bottom rows are the likeliest to show ground.
        let first = [
            (image.width as i32 - (COLUMNS as i32 - 1) * stride[0]) / 2,
            image.height as i32 - 1 - stride[1] / 2 - (ROWS as i32 - 1) * stride[1],
        ];
        Self { first, stride }
    }

    /// The level at a point of the lattice, or [`MISSING`].
    pub fn sample(&self, setup: &Setup, matches: &Plane<Match>, column: usize, row: usize) -> i16 {
        let (x, y) =
            (self.first[0] + column as i32 * self.stride[0], self.first[1] + row as i32 * self.stride[1]);
        let found = matches.get(x as isize, y as isize);
        found
            .filter(|&found| found.is_valid() && setup.parallax(found) >= LEAST_PARALLAX_PX)
            .map_or(MISSING, |found| found.level as i16)
    }

    /// The camera's height over a plane, and the plane's up direction.
    fn measure(&self, setup: &Setup, [per_column, per_row, at_first]: Vec3) -> (f32, Vec3) {
        let a = per_column / (LEVELS * self.stride[0] as f32);
        let b = per_row / (LEVELS * self.stride[1] as f32);
        let central = setup.parallax_base
            + at_first / LEVELS
            + a * (setup.cx - self.first[0] as f32)
            + b * (setup.cy - self.first[1] as f32);
        let gradient = [a, b, central / setup.focal];
        let length = dot(gradient, gradient).sqrt();
        (setup.baseline / length, gradient.map(|part| -part / length))
    }

    /// The same, if the plane may be the ground.
    fn admit(&self, setup: &Setup, floor: &Floor, plane: Vec3) -> Option<(f32, Vec3)> {
        let (height, up) = self.measure(setup, plane);
        floor.admits(setup, height, up).then_some((height, up))
    }
}

/// A candidate for the ground.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Trial {
    /// The level per column and per row of the lattice, and at its first sample.
    plane: Vec3,
    /// Positive for a plane that may be the ground.
    score: i32,
    /// Whether less is seen beyond its edges than on it, unlike on a table top. 0 or 1.
    is_solid: i32,
}

fn weight(column: usize) -> i32 {
    1 + (column.min(COLUMNS - 1 - column) / 8) as i32
}

/// How samples are held against one plane.
struct Gauge {
    plane: Vec3,
    share: f32,
    base: f32,
}

impl Gauge {
    #[inline(always)]
    fn new(setup: &Setup, lattice: &Lattice, plane: Vec3) -> Self {
        let share = (UNEVEN_M / lattice.measure(setup, plane).0).clamp(TOLERANCE_SHARE, MOST_UNEVEN_SHARE);
        Self { plane, share, base: setup.parallax_base * LEVELS }
    }

    #[inline(always)]
    fn level(&self, column: usize, row: usize) -> f32 {
        dot(self.plane, [column as i32 as f32, row as i32 as f32, 1.0])
    }

    /// Whether a sample lies on the plane, and whether it lies well behind it.
    #[inline(always)]
    fn compare(&self, column: usize, row: usize, level: i16) -> [bool; 2] {
        let error = f32::from(level) - self.level(column, row);
        let tolerance = (self.share * (f32::from(level) + self.base)).max(TOLERANCE_PX * LEVELS);
        [(level != MISSING) & (error.abs() <= tolerance), (level != MISSING) & (error < -BEHIND * tolerance)]
    }
}

fn shuffle(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let mixed = (*state ^ (*state >> 16)).wrapping_mul(0x7FEB_352D);
    mixed >> 12
}

/// The plane through three samples that lie near each other, which makes them likelier to share a surface.
fn draw(samples: &Plane<i16>, state: &mut u32) -> Option<Vec3> {
    let (column, row) = ((shuffle(state) % COLUMNS as u32) as i32, (shuffle(state) % ROWS as u32) as i32);
    let mut near = |reach: u32| (shuffle(state) % (2 * reach + 1)) as i32 - reach as i32;
    let [x1, y1, x2, y2] = [near(REACH[0]), near(REACH[1]), near(REACH[0]), near(REACH[1])];
    let level = |x: i32, y: i32| {
        samples
            .get((column + x) as isize, (row + y) as isize)
            .filter(|&level| level != MISSING)
            .map(i32::from)
    };
    let origin = level(0, 0)?;
    let (rise1, rise2) = (level(x1, y1)? - origin, level(x2, y2)? - origin);
    let area = x1 * y2 - x2 * y1;
    let (per_column, per_row) =
        ((rise1 * y2 - rise2 * y1) as f32 / area as f32, (x1 * rise2 - x2 * rise1) as f32 / area as f32);
    (area.abs() >= LEAST_AREA).then_some([
        per_column,
        per_row,
        origin as f32 - per_column * column as f32 - per_row * row as f32,
    ])
}

/// Twice the area of the smallest triangle that fixes a plane, in lattice cells.
const LEAST_AREA: i32 = 24;
/// Triples that a trial draws until one gives an admissible plane.
const DRAWS: usize = 32;

pub(super) fn trial(
    setup: &Setup,
    lattice: &Lattice,
    floor: &Floor,
    samples: &Plane<i16>,
    index: usize,
) -> Trial {
    let admissible = |attempt: usize| {
        draw(samples, &mut ((index * DRAWS + attempt) as u32))
            .filter(|&plane| lattice.admit(setup, floor, plane).is_some())
    };
    let Some(plane) = (0..DRAWS).find_map(admissible) else { return Trial::default() };
    let (gauge, mut on, mut behind) = (Gauge::new(setup, lattice, plane), [0.0; COLUMNS], [0.0; COLUMNS]);
    vectorized!(|_| {
        for (row, levels) in samples.as_slice().as_chunks::<COLUMNS>().0.iter().enumerate() {
            for column in 0..COLUMNS {
                let parallax = setup.parallax_base + gauge.level(column, row) * (1.0 / LEVELS);
                let votes = (parallax * (1.0 / VOTE_PX)).max(1.0).min(MOST_VOTES as f32).floor();
                let [is_on, is_behind] = gauge.compare(column, row, levels[column]);
                on[column] += if is_on { votes } else { 0.0 };
                behind[column] += if is_behind { votes } else { 0.0 };
            }
        }
    });
    let columns: [_; COLUMNS] =
        std::array::from_fn(|column| [on[column], behind[column]].map(|votes| weight(column) * votes as i32));
    // What lies lower speaks against a plane only in the columns that show the plane. So a walkway may have a
    // street beside it.
    let support: i32 = columns.iter().map(|[on, _]| FOR * on).sum();
    let doubt: i32 = columns.iter().map(|[on, behind]| (AGAINST * behind).min(MOST_AGAINST * on)).sum();
    Trial { plane, score: support - doubt, is_solid: (FOR * doubt < AGAINST * support).into() }
}

/// The second difference along a row, which is blind to the ground's tilt and camber.
fn bend(samples: &Plane<i16>, column: usize, row: usize) -> Option<i32> {
    let level = |offset: isize| {
        samples.get(column as isize + offset, row as isize).filter(|&level| level != MISSING).map(i32::from)
    };
    Some((level(-1)? - 2 * level(0)? + level(1)?).abs()).filter(|&bend| bend <= EDGE_LEVELS)
}

/// Weighted sums over the samples on a plane, with `x` the column, `y` the row and `d` the level.
#[derive(Default)]
struct Moments {
    weight: i64,
    x: i64,
    y: i64,
    d: i64,
    xx: i64,
    xy: i64,
    yy: i64,
    xd: i64,
    yd: i64,
    /// The sum and the number of the bends at samples on the plane.
    bend: i64,
    bends: i64,
}

impl Moments {
    fn of(setup: &Setup, lattice: &Lattice, samples: &Plane<i16>, plane: Vec3) -> Self {
        let (mut sums, gauge) = (Self::default(), Gauge::new(setup, lattice, plane));
        for (index, &level) in samples.as_slice().iter().enumerate() {
            let (column, row) = (index % COLUMNS, index / COLUMNS);
            let (w, x, y, d) = (i64::from(weight(column)), column as i64, row as i64, i64::from(level));
            if !gauge.compare(column, row, level)[0] {
                continue;
            }
            sums.weight += w;
            sums.x += w * x;
            sums.y += w * y;
            sums.d += w * d;
            sums.xx += w * x * x;
            sums.xy += w * x * y;
            sums.yy += w * y * y;
            sums.xd += w * x * d;
            sums.yd += w * y * d;
            if let Some(bend) = bend(samples, column, row) {
                sums.bend += i64::from(bend);
                sums.bends += 1;
            }
        }
        sums
    }

    fn noise_px(&self) -> f32 {
        self.bend as f32 / (self.bends.max(1) as f32 * (BEND_PER_SIGMA * LEVELS))
    }

    /// The least-squares plane, unless the samples are few or lie along a line.
    fn fit(&self) -> Option<Vec3> {
        let covariance = |ab: i64, a: i64, b: i64| (self.weight * ab - a * b) as f32;
        let (xx, xy, yy) = (
            covariance(self.xx, self.x, self.x),
            covariance(self.xy, self.x, self.y),
            covariance(self.yy, self.y, self.y),
        );
        let (xd, yd) = (covariance(self.xd, self.x, self.d), covariance(self.yd, self.y, self.d));
        let (weight, determinant) = (self.weight as f32, xx * yy - xy * xy);
        // About: the samples' deviation across their narrowest direction is under one lattice cell.
        if self.weight < i64::from(LEAST_SUPPORT) || determinant <= weight * weight * (xx + yy) {
            return None;
        }
        let (per_column, per_row) = ((xd * yy - yd * xy) / determinant, (yd * xx - xd * xy) / determinant);
        Some([
            per_column,
            per_row,
            (self.d as f32 - per_column * self.x as f32 - per_row * self.y as f32) / weight,
        ])
    }
}

/// The ground that the best trial leads to, if there is any.
pub(super) fn refit(
    setup: &Setup,
    lattice: &Lattice,
    floor: &Floor,
    samples: &Plane<i16>,
    trials: &[Trial],
) -> Option<Stance> {
    let best = trials.iter().max_by_key(|trial| trial.score)?;
    // A known floor vouches for a ledge, beyond which most of the view lies lower.
    let mut plane = (best.score > 0 && (best.is_solid != 0 || floor.is_known())).then_some(best.plane)?;
    let mut moments = Moments::default();
    for _ in 0..REFITS {
        moments = Moments::of(setup, lattice, samples, plane);
        plane = moments.fit()?;
    }
    let (height, up) = lattice.admit(setup, floor, plane)?;
    let (support, noise) = (moments.weight as f32 / ALL_WEIGHT as f32, moments.noise_px());
    Some(Stance { support, noise, ..Stance::new(Stance::SEEN, height, up, setup) })
}

/// Gives kernels the constants of this file.
pub(super) fn define(launch: &mut Launch) {
    constants!(launch; COLUMNS, ROWS, TRIALS, REFITS, MISSING, LEVELS, LEAST_PARALLAX_PX, TOLERANCE_PX, TOLERANCE_SHARE, UNEVEN_M, MOST_UNEVEN_SHARE, VOTE_PX, MOST_VOTES, BEHIND, FOR, AGAINST, MOST_AGAINST, LEAST_AREA, EDGE_LEVELS, BEND_PER_SIGMA, ALL_WEIGHT, LEAST_SUPPORT);
    launch.define("REACH_COLUMNS", REACH[0]).define("REACH_ROWS", REACH[1]);
}
