//! What the camera sees of each cell's surface. Cells look up their pixels, rather than pixels falling
//! into cells, so that far cells have no gaps between them.

use bytemuck::{Pod, Zeroable};

use super::frames::{Place, Pose, SIGMA_PX, Setup};
use crate::image::Plane;
use crate::stages::matching::Match;

/// Marks a height that was not measured.
pub(super) const UNSEEN: i16 = i16::MIN;
pub(super) const MM_PER_M: f32 = 1000.0;
const HIGHEST_M: f32 = 30.0;

/// Attempts to find the height at which a cell's column meets the visible surface.
const CLIMBS: usize = 6;
/// Probes lie at most this far apart, so that no line slips between them.
const PROBE_SPACING_M: f32 = 0.025;
const LEAST_PROBES: u32 = 4;
/// Errors are summed as integers, in these steps per pixel, and cut off at `WORST_ERROR_PX`.
const ERROR_STEPS: f32 = 256.0;
const WORST_ERROR_PX: f32 = 1024.0;
/// A surface fits within this many deviations of the frame's measured noise.
const NOISE_SIGMAS: f32 = 1.5;
/// The ground's roughness, as a share of the robot's step.
const ROUGHNESS: f32 = 0.15;
/// Ground is told from a step only where the step is this many deviations high.
pub(super) const STEP_SIGMAS: f32 = 4.0;

/// A cell's surface.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Patch {
    /// The height of a level surface that was seen in the cell, or [`UNSEEN`].
    pub height_mm: i16,
    /// The height of whatever is seen where the ground's plane would be, or [`UNSEEN`]. It is negative
    /// over a hole.
    pub through_mm: i16,
    /// Non-zero if the surface has paint.
    pub painted: u32,
}

/// The probes along each side of a cell.
pub(super) fn probes(setup: &Setup) -> u32 {
    ((setup.resolution / PROBE_SPACING_M).round() as u32).max(LEAST_PROBES)
}

/// How a level square compares with the image.
#[derive(Default)]
struct Fit {
    measured: u32,
    agreeing: u32,
    painted: u32,
    error_steps: i32,
}

/// The inputs of one frame.
pub(super) struct Survey<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Pose,
    pub matches: &'a Plane<Match>,
    pub paint: &'a Plane<u8>,
    pub probes: u32,
}

fn millimeters(height: f32) -> i16 {
    (height.clamp(-HIGHEST_M, HIGHEST_M) * MM_PER_M) as i16
}

impl Survey<'_> {
    pub fn patch(&self, column: usize, row: usize) -> Patch {
        let Self { setup, pose, .. } = *self;
        let mut patch = Patch { height_mm: UNSEEN, through_mm: UNSEEN, painted: 0 };
        let place = setup.place(column, row);
        if pose.source != Pose::SEEN
            || STEP_SIGMAS * pose.height * setup.spread(setup.depth(pose, &place)) > setup.step
        {
            return patch;
        }
        let all = self.probes * self.probes;
        let mut height = 0.0;
        for climb in 0..CLIMBS {
            let Some(middle) = setup.sight(pose, self.matches, [place.x, place.y, height]) else { break };
            let tolerance = SIGMA_PX.max(NOISE_SIGMAS * pose.noise)
                + ROUGHNESS * setup.step * middle.parallax / pose.height;
            let fit = self.fit(&place, height, 2.0 * tolerance);
            if 2 * fit.measured < all {
                break;
            }
            let error = fit.error_steps as f32 / (ERROR_STEPS * fit.measured as f32);
            height += (pose.height - height) * error / (middle.parallax + error).max(SIGMA_PX);
            if climb == 0 {
                patch.through_mm = millimeters(height);
            }
            if error.abs() <= tolerance {
                if 4 * fit.agreeing >= 3 * all {
                    (patch.height_mm, patch.painted) =
                        (millimeters(height), u32::from(fit.painted >= self.probes));
                }
                break;
            }
        }
        patch
    }

    #[inline]
    fn fit(&self, place: &Place, height: f32, tolerance: f32) -> Fit {
        let spacing = self.setup.resolution / self.probes as f32;
        let offset = |probe: u32| (probe as f32 + 0.5) * spacing - 0.5 * self.setup.resolution;
        let mut fit = Fit::default();
        for j in 0..self.probes {
            for i in 0..self.probes {
                let point = [place.x + offset(i), place.y + offset(j), height];
                let Some(sight) = self.setup.sight(self.pose, self.matches, point) else { continue };
                let found = self.matches[sight.pixel];
                if found.is_valid() {
                    let error =
                        (self.setup.parallax(found) - sight.parallax).clamp(-WORST_ERROR_PX, WORST_ERROR_PX);
                    let agrees = error.abs() <= tolerance;
                    fit.measured += 1;
                    fit.error_steps += (error * ERROR_STEPS) as i32;
                    fit.agreeing += u32::from(agrees);
                    fit.painted += u32::from(agrees && self.paint[sight.pixel] != 0);
                }
            }
        }
        fit
    }
}
