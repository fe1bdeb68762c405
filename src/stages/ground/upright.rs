//! Sums, for each cell, the area of the steep surfaces that stand in it. Pixels fall into cells here,
//! so that a pole a few pixels wide is not missed.

use super::frames::{Pose, SIGMA_PX, Setup, Vec3, dot};
use crate::image::Plane;
use crate::stages::matching::Match;

/// Only every second row is read.
pub(super) const ROW_STRIDE: usize = 2;
pub(super) const AREA_STEPS_PER_M2: f32 = 1e6;
/// A point counts from this share of the robot's step upward, and from this many deviations.
pub(super) const LOWEST_STEP: f32 = 0.6;
const LOWEST_SIGMAS: f32 = 3.0;
/// With less parallax, a point's range is too uncertain to name a cell.
const LEAST_PARALLAX_PX: f32 = 20.0 * SIGMA_PX;
/// How far below a point its foot is sought, at most, in steps of the robot.
const DEEPEST_FOOT: f32 = 3.0;
/// The second look goes this far down. What it meets more than `GAP` nearer is another object. Both are in steps.
const NEAR_FOOT: f32 = 0.5;
const GAP: f32 = 10.0;
/// A surface is steep at this multiple of the grade that the robot can climb, plus `STEEP_GRADE`.
const STEEP_GRADE: f32 = 0.3;
/// Keeps the sum of a whole image's pixels within 32 bits.
const MOST_AREA_STEPS: f32 = 20_000.0;

pub(super) fn sum_areas(setup: &Setup, pose: &Pose, matches: &Plane<Match>, areas: &mut Plane<u32>) {
    areas.as_mut_slice().fill(0);
    if pose.source == Pose::NONE {
        return;
    }
    for y in (0..matches.size().height).step_by(ROW_STRIDE) {
        for (x, &found) in matches.row(y).iter().enumerate() {
            if let Some((cell, area)) =
                vote(setup, pose, matches, areas, setup.ray(x as f32, y as f32), found)
            {
                areas[cell] = areas[cell].wrapping_add(area);
            }
        }
    }
}

#[inline(always)]
fn vote(
    setup: &Setup,
    pose: &Pose,
    matches: &Plane<Match>,
    areas: &Plane<u32>,
    ray: Vec3,
    found: Match,
) -> Option<((usize, usize), u32)> {
    let parallax = setup.parallax(found);
    if !found.is_valid() || parallax < LEAST_PARALLAX_PX {
        return None;
    }
    let scale = setup.baseline / parallax;
    let fall = -dot(pose.up, ray) * scale;
    let z = pose.height - fall;
    if z < LOWEST_STEP * setup.step
        || z > setup.robot_height
        || z * parallax < LOWEST_SIGMAS * found.sigma_px() * fall
    {
        return None;
    }
    let (dx, dy) = (dot(pose.forward, ray) * scale, dot(pose.left, ray) * scale);
    let point = [setup.camera_x + dx, setup.camera_y + dy, z];
    let cell = setup.cell(areas, point[0], point[1])?;
    let area = (scale * scale * (ROW_STRIDE as f32 * AREA_STEPS_PER_M2)).min(MOST_AREA_STEPS);
    is_steep(setup, pose, matches, point, (dx * dx + dy * dy).sqrt()).then_some((cell, (area + 1.0) as u32))
}

/// Looks at the pixel of the point's foot. A slope shows nearer ground there; a face or an overhang does not.
/// The foot of a high point may be hidden behind something else, so it gets a second look just below it.
#[inline]
fn is_steep(setup: &Setup, pose: &Pose, matches: &Plane<Match>, [x, y, z]: Vec3, range: f32) -> bool {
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
