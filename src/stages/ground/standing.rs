//! What stands in each cell, or may. Pixels fall into cells here, so that a pole a few pixels wide is
//! not missed.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use super::frames::{Place, Setup, Stance, Vec3, dot};
use super::smooth::{Band, Kind, STRIP_PX, UNMEASURED, middle_px};
use super::surface::Patch;
use crate::stages::matching::{LEVELS_PER_PIXEL, Match};
use crate::stages::noise::{SIGMA_PX, own_sigma_px};

/// Only every second row of matches is read.
pub(super) const ROW_STRIDE: usize = 2;
const AREA_STEPS_PER_M2: f32 = 1e6;
/// Keeps the sum of a whole image's pixels within 32 bits.
const MOST_AREA_STEPS: f32 = 20_000.0;
/// A point counts from this share of the robot's step upward, and from this many deviations.
pub(super) const LOWEST_STEP: f32 = 0.6;
pub(super) const LOWEST_SIGMAS: f32 = 3.0;
/// With less parallax, a point's range is too uncertain to name a cell.
pub(super) const LEAST_PARALLAX_PX: f32 = 20.0 * SIGMA_PX;
/// How far below a point its foot is sought, at most, in steps of the robot.
const DEEPEST_FOOT: f32 = 3.0;
/// The second look goes this far down. What it meets more than `GAP` nearer is another object. Both are in steps.
const NEAR_FOOT: f32 = 0.5;
const GAP: f32 = 10.0;
/// A surface is steep at the grade that the robot can climb, plus this.
const STEEP_GRADE: f32 = 0.3;
/// The deviation of a band's parallax, and of the coarse one of what is too near.
const BAND_SIGMA_PX: f32 = 1.5 * SIGMA_PX;
const NEAR_SIGMA_PX: f32 = 2.0;
/// An overhang is seen edge on, so a sure match of it says no more about its far edge than the least sure one.
const OVERHANG_SIGMA_PX: f32 = own_sigma_px(0);
/// A thing may reach this many deviations beyond a point of it, and this many in front. Its front is seen
/// by many pixels, while its top is seen edge on.
const SIGMAS_BEYOND: f32 = 2.0;
const SIGMAS_BEFORE: f32 = 0.4;
/// The most cells along the ray over which one surface's noise is taken to spread.
const MOST_SMEAR: i32 = 8;
/// An obstacle shows at least this area, in squares of the robot's step, and this many pixels.
const OBSTACLE_STEPS2: f32 = 0.2;
const OBSTACLE_PIXELS: f32 = 16.0;
/// Something may stand in a cell in which this many pixels may lie. One strip or one matched cell has fewer.
const DOUBT_PIXELS: u32 = 12;
/// The robot's height is cut into this many slices, so that the local map knows where a thing hangs.
pub(crate) const SLICES: u32 = 12;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; ROW_STRIDE, AREA_STEPS_PER_M2, MOST_AREA_STEPS, LOWEST_STEP, LOWEST_SIGMAS, LEAST_PARALLAX_PX);
    constants!(launch; DEEPEST_FOOT, NEAR_FOOT, GAP, STEEP_GRADE, BAND_SIGMA_PX, NEAR_SIGMA_PX, OVERHANG_SIGMA_PX);
    constants!(launch; SIGMAS_BEYOND, SIGMAS_BEFORE, MOST_SMEAR, OBSTACLE_STEPS2, OBSTACLE_PIXELS, DOUBT_PIXELS, SLICES);
}

/// The sums of one cell.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Votes {
    /// The area that was measured to stand in it.
    pub area: u32,
    /// The pixels that may, within their uncertainty.
    pixels: u32,
    /// The pixels of blank surfaces that were placed in it.
    blank: u32,
    /// A bit for each slice in which any of them lies.
    pub slices: u32,
}

impl Votes {
    pub fn and(self, other: Self) -> Self {
        Self {
            area: self.area.wrapping_add(other.area),
            pixels: self.pixels + other.pixels,
            blank: self.blank + other.blank,
            slices: self.slices | other.slices,
        }
    }

    pub fn may_stand(self) -> bool {
        self.pixels >= DOUBT_PIXELS
    }

    pub fn has_blank(self) -> bool {
        self.blank >= DOUBT_PIXELS
    }
}

/// A pixel's point in the body frame.
struct Point {
    at: Vec3,
    /// From the camera, along x and y.
    way: [f32; 2],
    /// The side of a pixel there.
    pixel: f32,
    /// How far the thing may reach in front of it and beyond it, as shares of its distance.
    before: f32,
    beyond: f32,
    /// The height that its noise may give to a point of the ground.
    noise: f32,
}

impl Point {
    fn area(&self, pixels: u32) -> u32 {
        ((self.pixel * self.pixel * (pixels as f32 * AREA_STEPS_PER_M2)).min(MOST_AREA_STEPS) + 1.0) as u32
    }
}

/// The inputs of one frame.
pub(super) struct Ballot<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Stance,
    pub matches: &'a Plane<Match>,
    pub bands: &'a Plane<Band>,
    pub levels: &'a Plane<u16>,
    pub patches: &'a Plane<Patch>,
}

impl Ballot<'_> {
    /// The votes of these rows alone.
    pub fn count(&self, rows: impl Iterator<Item = usize>, votes: &mut Plane<Votes>) {
        votes.as_mut_slice().fill(Votes::default());
        for y in rows {
            for (column, (&band, &level)) in self.bands.row(y).iter().zip(self.levels.row(y)).enumerate() {
                self.count_strip(votes, [middle_px(column as i32), y as f32], band, level);
            }
            if y % ROW_STRIDE == 0 {
                for (x, &found) in self.matches.row(y).iter().enumerate() {
                    self.count_match(votes, (x, y), found);
                }
            }
        }
    }

    /// A band with both ends measured is an obstacle. One with less may be, and so may an end on its own.
    #[inline(always)]
    fn count_strip(&self, votes: &mut Plane<Votes>, pixel: [f32; 2], band: Band, level: u16) {
        if band.may_stand()
            && let Some(point) = self.point(pixel, band.parallax, BAND_SIGMA_PX)
            && (band.kind == Kind::FOOT || self.over_ground(&point).is_none_or(|over| over > self.setup.step))
        {
            let pixels = STRIP_PX as u32;
            let area = if band.kind == Kind::TWO_ENDS { point.area(pixels) } else { 0 };
            let lead = f32::from(band.lead) * (1.0 / LEVELS_PER_PIXEL as f32);
            let point = Point { before: point.before.max(lead / (band.parallax + lead)), ..point };
            self.cast(votes, &point, Votes { area, pixels, blank: pixels, slices: 0 });
        }
        if level != UNMEASURED
            && let Some(point) = self.point(pixel, self.setup.parallax_of(level), SIGMA_PX)
            && self.is_overhead(&point)
        {
            self.cast(votes, &point, Votes { pixels: STRIP_PX as u32, ..Votes::default() });
        }
    }

    #[inline(always)]
    fn count_match(&self, votes: &mut Plane<Votes>, (x, y): (usize, usize), found: Match) {
        let is_near = found.is_too_near();
        let sigma_px = if is_near { NEAR_SIGMA_PX } else { own_sigma_px(found.confidence) };
        if (is_near || found.is_valid() && Band::at(self.bands, (x, y)).kind == Kind::TEXTURED)
            && let Some(point) = self.point([x as f32, y as f32], self.setup.parallax(found), sigma_px)
            && point.at[2] >= point.noise.max(LOWEST_STEP * self.setup.step)
            && let is_overhead = self.is_overhead(&point)
            && (is_near || is_overhead || self.is_steep(&point))
        {
            let unseen = if is_overhead {
                SIGMAS_BEYOND * OVERHANG_SIGMA_PX / self.setup.parallax(found)
            } else {
                0.0
            };
            let point = Point { beyond: point.beyond.max(unseen), ..point };
            let pixels = ROW_STRIDE as u32;
            self.cast(votes, &point, Votes { area: point.area(pixels), pixels, ..Votes::default() });
        }
    }

    /// The point of a pixel, unless it is too far to place or above the robot.
    #[inline(always)]
    fn point(&self, [x, y]: [f32; 2], parallax: f32, sigma_px: f32) -> Option<Point> {
        let Self { setup, pose, .. } = *self;
        let (ray, pixel, spread) = (setup.ray(x, y), setup.baseline / parallax, sigma_px / parallax);
        let fall = -dot(pose.up, ray) * pixel;
        let way = [dot(pose.forward, ray) * pixel, dot(pose.left, ray) * pixel];
        let at = [setup.camera_x + way[0], setup.camera_y + way[1], pose.height - fall];
        (parallax >= LEAST_PARALLAX_PX && at[2] <= setup.robot_height).then_some(Point {
            at,
            way,
            pixel,
            before: SIGMAS_BEFORE * spread,
            beyond: SIGMAS_BEYOND * spread,
            noise: LOWEST_SIGMAS * spread * fall,
        })
    }

    /// A point's height over the ground that was seen in its cell.
    fn over_ground(&self, &Point { at: [x, y, z], .. }: &Point) -> Option<f32> {
        Some(z - self.patches[self.setup.cell(self.patches, x, y)?].height()?)
    }

    fn is_overhead(&self, point: &Point) -> bool {
        self.over_ground(point).is_some_and(|over| over > self.setup.step.max(point.noise))
    }

    /// Looks at the pixel of the point's foot. A slope shows nearer ground there; a face or an overhang does not.
    /// The foot of a high point may be hidden behind something else, so it gets a second look just below it.
    #[inline]
    fn is_steep(&self, &Point { at: [x, y, z], way: [dx, dy], .. }: &Point) -> bool {
        let Self { setup, pose, matches, .. } = *self;
        let range = (dx * dx + dy * dy).sqrt();
        // How far the point lies above and beyond what is seen where the height `foot` would be.
        let look = |foot: f32| {
            let sight =
                setup.sight(pose, matches, [x, y, foot]).filter(|sight| matches[sight.pixel].is_valid())?;
            // The share of the way to the foot that the ray had left when it met something.
            let short = 1.0 - sight.parallax / setup.parallax(matches[sight.pixel]).max(SIGMA_PX);
            Some((z - foot - short * (pose.height - foot), short * range))
        };
        let is_face = |(rise, run): (f32, f32)| rise > (setup.max_grade + STEEP_GRADE) * run;
        let is_high = z > setup.step + 0.25 * setup.max_grade * range;
        let stands_apart = |near: (f32, f32)| is_face(near) || near.1 > GAP * setup.step;
        look(z - z.clamp(setup.step, DEEPEST_FOOT * setup.step)).map_or(is_high, is_face)
            || is_high && look(z - NEAR_FOOT * setup.step).is_none_or(stands_apart)
    }

    /// Adds a vote to the point's cell, and its pixels to each cell along the ray in which it may lie.
    fn cast(&self, votes: &mut Plane<Votes>, point: &Point, vote: Votes) {
        let (setup, [x, y, z], [dx, dy]) = (self.setup, point.at, point.way);
        let slice = 1 << (z * SLICES as f32 / setup.robot_height).clamp(0.0, (SLICES - 1) as f32) as u32;
        if let Some(cell) = setup.cell(votes, x, y) {
            let sums = &mut votes[cell];
            (sums.area, sums.blank) = (sums.area.wrapping_add(vote.area), sums.blank + vote.blank);
        }
        let cells = point.before.max(point.beyond) * dx.abs().max(dy.abs()) * setup.cells_per_m;
        let (steps, mut last) = ((cells + 1.0).min(MOST_SMEAR as f32) as i32, None);
        for step in -steps..=steps {
            let share = if step < 0 { point.before } else { point.beyond } * (step as f32 / steps as f32);
            let cell = setup.cell(votes, x + share * dx, y + share * dy);
            if let Some(cell) = cell.filter(|_| cell != last) {
                let sums = &mut votes[cell];
                (sums.pixels, sums.slices) = (sums.pixels + vote.pixels, sums.slices | slice);
            }
            last = cell;
        }
    }
}

/// Whether enough stands in a cell to call it an obstacle. Noise spreads a surface along its ray, so only
/// the cells that hold most of it are.
pub(super) fn is_obstacle(setup: &Setup, votes: &Plane<Votes>, place: &Place, area: u32, depth: f32) -> bool {
    let pixel = depth / setup.focal;
    let least = (OBSTACLE_STEPS2 * setup.step * setup.step).max(OBSTACLE_PIXELS * pixel * pixel);
    let smear =
        (2.0 * setup.spread(depth) * place.range * setup.cells_per_m).clamp(1.0, MOST_SMEAR as f32) as i32;
    let beyond = |step: i32| setup.beyond(votes, place, step as f32 * setup.resolution).unwrap_or_default();
    area as f32 >= AREA_STEPS_PER_M2 * least && (-smear..=smear).all(|step| beyond(step).area / 2 <= area)
}
