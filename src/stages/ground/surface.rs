//! What the camera sees of each cell's surface. Cells look up their pixels, rather than pixels falling
//! into cells, so that far cells have no gaps between them.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use super::frames::{Place, Setup, Stance};
use super::smooth::{Band, Kind};
use crate::Reason;
use crate::stages::matching::Match;
use crate::stages::noise::SIGMA_PX;

/// Marks a height that was not measured.
pub(super) const UNSEEN: i16 = i16::MIN;
pub(crate) const MM_PER_M: f32 = 1000.0;
const HIGHEST_M: f32 = 30.0;

/// Attempts to find the height at which a cell's column meets the visible surface.
const CLIMBS: usize = 6;
/// Probes lie at most this far apart, so that no line slips between them.
const PROBE_SPACING_M: f32 = 0.025;
const LEAST_PROBES: u32 = 4;
/// A far cell's probes are spread over this many rows, so that one missing match makes no gap in the map.
const LEAST_ROWS: f32 = 4.0;
/// How far an edge is blurred.
pub(super) const BLUR_ROWS: usize = 3;
/// Errors are summed as integers, in these steps per pixel, and cut off at `WORST_ERROR_PX`.
const ERROR_STEPS: f32 = 256.0;
const WORST_ERROR_PX: f32 = 1024.0;
/// A surface fits within this many deviations of the frame's measured noise.
const NOISE_SIGMAS: f32 = 1.5;
/// The ground's roughness, as a share of the robot's step.
const ROUGHNESS: f32 = 0.15;
/// Ground is told from a step only where the step is this many deviations high.
pub(super) const STEP_SIGMAS: f32 = 4.0;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; UNSEEN, MM_PER_M, HIGHEST_M, CLIMBS, LEAST_ROWS, ERROR_STEPS, WORST_ERROR_PX);
    constants!(launch; NOISE_SIGMAS, ROUGHNESS, STEP_SIGMAS, BLUR_ROWS);
}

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
    pub painted: u8,
    /// Non-zero if `through_mm` rests on texture, and not on a matcher's guess.
    pub textured: u8,
    /// Non-zero if the cameras could measure the cell's ground, whatever they see there.
    pub in_view: u16,
}

impl Patch {
    pub fn height(self) -> Option<f32> {
        meters(self.height_mm)
    }

    pub fn through(self) -> Option<f32> {
        meters(self.through_mm)
    }
}

fn meters(millimeters: i16) -> Option<f32> {
    (millimeters != UNSEEN).then(|| f32::from(millimeters) * (1.0 / MM_PER_M))
}

/// The probes along each side of a cell.
pub(super) fn probes(setup: &Setup) -> u32 {
    ((setup.resolution / PROBE_SPACING_M).round() as u32).max(LEAST_PROBES)
}

/// How a level square compares with the image.
#[derive(Default)]
struct Fit {
    measured: u32,
    textured: u32,
    agreeing: u32,
    painted: u32,
    error_steps: i32,
    /// Whether a probe met something a step higher.
    is_hidden: bool,
}

/// The inputs of one frame.
pub(super) struct Survey<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Stance,
    pub matches: &'a Plane<Match>,
    pub bands: &'a Plane<Band>,
    pub paint: &'a Plane<u8>,
    pub probes: u32,
}

fn millimeters(height: f32) -> i16 {
    (height.clamp(-HIGHEST_M, HIGHEST_M) * MM_PER_M) as i16
}

impl Survey<'_> {
    pub fn patch(&self, column: usize, row: usize) -> Patch {
        let Self { setup, pose, .. } = *self;
        let mut patch = Patch { height_mm: UNSEEN, through_mm: UNSEEN, painted: 0, textured: 0, in_view: 0 };
        let place = setup.place(column, row);
        if pose.source == Stance::NONE
            || STEP_SIGMAS * pose.height * setup.spread(setup.depth(pose, &place)) > setup.step
        {
            return patch;
        }
        let all = self.probes * self.probes;
        let mut height = 0.0;
        for climb in 0..CLIMBS {
            let Some(middle) = setup.sight(pose, self.matches, [place.x, place.y, height]) else { break };
            if climb == 0 {
                let found = self.matches[middle.pixel];
                let is_blind = found.is_too_near() || found.reason == Reason::Masked as u8;
                patch.in_view = (middle.pixel.0 as f32 >= middle.parallax && !is_blind).into();
            }
            let tolerance = SIGMA_PX.max(NOISE_SIGMAS * pose.noise)
                + ROUGHNESS * setup.step * middle.parallax / pose.height;
            let fit = self.fit(&place, height, 2.0 * tolerance);
            if 2 * fit.measured < all {
                break;
            }
            let error = fit.error_steps as f32 / (ERROR_STEPS * fit.measured as f32);
            height += (pose.height - height) * error / (middle.parallax + error).max(SIGMA_PX);
            if climb == 0 {
                (patch.through_mm, patch.textured) = (millimeters(height), u8::from(2 * fit.textured >= all));
            }
            if error.abs() <= tolerance {
                if 4 * fit.agreeing >= 3 * all && !fit.is_hidden {
                    (patch.height_mm, patch.painted) =
                        (millimeters(height), u8::from(fit.painted >= self.probes));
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
        let row_m = place.range * place.range / (self.setup.focal * self.pose.height);
        let stretch = (LEAST_ROWS * row_m * self.setup.cells_per_m - 1.0).max(0.0);
        let (step_share, mut fit) = (self.setup.step / self.pose.height, Fit::default());
        for j in 0..self.probes {
            for i in 0..self.probes {
                let out = stretch * offset(if i + j < self.probes { i + j } else { i + j - self.probes });
                let point = [
                    place.x + offset(i) + out * place.out_x,
                    place.y + offset(j) + out * place.out_y,
                    height,
                ];
                let Some(sight) = self.setup.sight(self.pose, self.matches, point) else { continue };
                let (found, band) = (self.matches[sight.pixel], Band::at(self.bands, sight.pixel));
                if found.is_valid() && !band.may_stand() {
                    let error =
                        (self.setup.parallax(found) - sight.parallax).clamp(-WORST_ERROR_PX, WORST_ERROR_PX);
                    let agrees = error.abs() <= tolerance;
                    fit.measured += 1;
                    fit.is_hidden |= error > tolerance + step_share * sight.parallax;
                    fit.textured += u32::from(band.kind == Kind::TEXTURED);
                    fit.error_steps += (error * ERROR_STEPS) as i32;
                    fit.agreeing += u32::from(agrees);
                    fit.painted += u32::from(agrees && self.is_paint(sight.pixel));
                }
            }
        }
        fit
    }

    /// The blurred edges of a white rail lie outside its band, but are no paint either.
    fn is_paint(&self, (x, y): (usize, usize)) -> bool {
        let beside = [y.saturating_sub(BLUR_ROWS), (y + BLUR_ROWS).min(self.bands.size().height - 1)];
        self.paint[(x, y)] != 0 && !beside.into_iter().any(|y| Band::at(self.bands, (x, y)).may_stand())
    }
}
