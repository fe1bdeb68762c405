//! Tells drivable ground from the tops of things and from holes, by the heights of the cells around.

use vergence_compute::plan::{Launch, constants};
use vergence_core::image::Plane;

use super::frames::{Place, Setup, Stance};
use super::standing::{LOWEST_STEP, Votes};
use super::surface::Patch;
use crate::stages::noise::SIGMA_PX;

/// Real ground leaves its plane by up to this grade without a way there being checked.
const WARP_GRADE: f32 = 0.01;
/// It may also be off by this many deviations of the frame's measured noise.
const LEVEL_NOISES: f32 = 2.0;
/// A step is sought between the ground this far to either side.
const STEP_REACH_M: f32 = 0.2;
/// The strides, in meters, and their number, of a walk from a raised cell to the ground's plane.
const STRIDE_M: f32 = 0.1;
const STRIDES: usize = 40;
/// The cosine and sine of each walk's heading, from the way toward the camera.
const HEADINGS: [[f32; 2]; 5] = [[1.0, 0.0], [0.94, 0.342], [0.94, -0.342], [0.707, 0.707], [0.707, -0.707]];
/// A hole is reported where it shows this share of the depth that the narrowest one can show, and this
/// many deviations: those of a sure disparity, and those measured on the ground.
const HOLE_SHARE: f32 = 0.35;
const HOLE_SIGMAS: f32 = 1.5;
const HOLE_NOISES: f32 = 5.5;
/// Matchers smooth away a hole that spans fewer rows than this.
const HOLE_ROWS: f32 = 9.0;
/// A hollow with this share of that depth is not free.
const HOLLOW: f32 = 0.65;
/// A hole's depth is taken against a ring around it, whose radius is this many times its width.
const RING_RADIUS: f32 = 1.3;
const RING: [[f32; 2]; 4] = [[1.0, 0.0], [0.707, 0.707], [0.0, 1.0], [-0.707, 0.707]];
/// Noise grows toward the range at which holes are lost in it. There and beyond, a hollow must be this many
/// times as deep to be possible, and this many to be sure.
const FAR_POSSIBLE: f32 = 2.0;
const FAR_SURE: f32 = 2.5;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; WARP_GRADE, LEVEL_NOISES, STEP_REACH_M, STRIDE_M, STRIDES, RING_RADIUS);
    constants!(launch; HOLE_SHARE, HOLE_SIGMAS, HOLE_NOISES, HOLE_ROWS, HOLLOW, FAR_POSSIBLE, FAR_SURE);
}

/// A place where the view falls below the ground around it.
pub(super) enum Hollow {
    Possible,
    Sure,
}

/// The surroundings of one cell.
pub(super) struct Terrain<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Stance,
    pub patches: &'a Plane<Patch>,
    pub votes: &'a Plane<Votes>,
    pub place: Place,
    pub spread: f32,
}

impl Terrain<'_> {
    fn patch(&self, dx: f32, dy: f32) -> Option<Patch> {
        self.setup.cell(self.patches, self.place.x + dx, self.place.y + dy).map(|cell| self.patches[cell])
    }

    pub fn hollow(&self, patch: Patch) -> Option<Hollow> {
        let Self { setup, pose, place, spread, .. } = *self;
        // A low camera sees little of a far hole's depth.
        let dip = (HOLE_SHARE * setup.hole * pose.height / place.range)
            .min(setup.step)
            .max(pose.height * spread * (hole_px(pose) / SIGMA_PX));
        // Across blank paint, the dips are the matcher's own.
        let is_guessed = patch.painted != 0 && patch.textured == 0;
        let through = patch.through().filter(|&through| through < -HOLLOW * dip && !is_guessed)?;
        // The ground around may fall away too, as at a road's edge, but no faster than the robot can drive.
        let lowest = -(setup.step + setup.max_grade * place.range);
        let fall = self.surroundings(dip).clamp(lowest, 0.0) - through;
        let far = place.range / hole_range(setup, pose);
        if patch.textured != 0 && fall > dip * (1.0 + (FAR_SURE - 1.0) * (far * far).min(1.0)) {
            return Some(Hollow::Sure);
        }
        (fall > HOLLOW * dip * if far > 1.0 { FAR_POSSIBLE } else { 1.0 }).then_some(Hollow::Possible)
    }

    /// The mean height of the view around the place. Opposite points cancel a slope, and nothing counts
    /// as higher than `most`, so that an obstacle makes no hole beside it.
    fn surroundings(&self, most: f32) -> f32 {
        let radius = RING_RADIUS * self.setup.hole;
        let at = |dx: f32, dy: f32| Some(self.patch(dx * radius, dy * radius)?.through()?.min(most));
        let (mut sum, mut count) = (0.0, 0.0f32);
        for through in RING.iter().flat_map(|&[dx, dy]| [at(dx, dy), at(-dx, -dy)]).flatten() {
            sum += through;
            count += 1.0;
        }
        sum / count.max(1.0)
    }

    /// Whether a surface was seen that is the ground's plane, or is joined to it by a gentle slope.
    pub fn is_drivable(&self, patch: Patch) -> bool {
        patch.height().is_some_and(|height| {
            !self.is_on_step()
                && (self.is_level(height) || HEADINGS.iter().any(|&heading| self.walks_down(height, heading)))
        })
    }

    /// The deviation of the ground's height that was measured in this frame.
    fn noise(&self) -> f32 {
        self.pose.height * self.spread * (self.pose.noise / SIGMA_PX)
    }

    fn is_level(&self, height: f32) -> bool {
        let warp = WARP_GRADE * self.place.range + LEVEL_NOISES * self.noise();
        height.abs() <= (LOWEST_STEP * self.setup.step).max(warp)
    }

    /// Whether the ground on one side is a step higher than on the other. Matchers smooth a curb that runs
    /// away from the camera, so that it shows no steep face and can be walked over at a shallow angle.
    fn is_on_step(&self) -> bool {
        let reach = STEP_REACH_M.max(self.setup.resolution);
        let most = self.setup.step.max(2.0 * reach * self.setup.max_grade) + self.noise();
        let rise =
            |dx: f32, dy: f32| Some((self.patch(dx, dy)?.height()? - self.patch(-dx, -dy)?.height()?).abs());
        [rise(reach, 0.0), rise(0.0, reach)].into_iter().flatten().any(|rise| rise > most)
    }

    /// Whether a straight way over gentle, seen ground leads to the ground's plane. This tells a ramp from
    /// the top of a box.
    fn walks_down(&self, height: f32, [cos, sin]: [f32; 2]) -> bool {
        let Self { setup, place, .. } = *self;
        let stride = STRIDE_M.max(setup.resolution);
        let (dx, dy) = (
            (sin * place.out_y - cos * place.out_x) * stride,
            -(sin * place.out_x + cos * place.out_y) * stride,
        );
        let most_rise = 2.0 * stride * setup.max_grade
            + (self.pose.height * self.spread).max(LEVEL_NOISES * self.noise());
        let (mut last, mut before_last) = (height, height);
        for step in 1..=STRIDES {
            let (x, y) = (place.x + dx * step as f32, place.y + dy * step as f32);
            let Some(cell) = setup.cell(self.patches, x, y) else { break };
            let Some(here) = self.patches[cell].height() else { break };
            if (here - before_last).abs() > most_rise || self.votes[cell].may_stand() {
                break;
            }
            if self.is_level(here) {
                return true;
            }
            (last, before_last) = (here, last);
        }
        false
    }
}

/// The least dip in disparity that counts as a hole. Noisier frames also have longer tails.
fn hole_px(pose: &Stance) -> f32 {
    (HOLE_SIGMAS * SIGMA_PX).max(HOLE_NOISES * pose.noise * (1.0 + pose.noise))
}

/// How far out the narrowest hole shows. It must span enough rows, and its dip must be twice the least that
/// counts, since matchers flatten it by about half.
pub(crate) fn hole_range(setup: &Setup, pose: &Stance) -> f32 {
    let by_dip = setup.baseline / (2.0 * HOLLOW * hole_px(pose));
    (setup.hole * setup.focal * by_dip.min(pose.height / HOLE_ROWS)).sqrt()
}
