//! Decides what each cell is. A cell is free only if its surface was seen and can be driven onto.

use super::Cell;
use super::frames::{Place, Pose, SIGMA_PX, Setup};
use super::surface::{MM_PER_M, Patch, UNSEEN};
use super::upright::{AREA_STEPS_PER_M2, LOWEST_STEP};
use crate::image::Plane;

/// An obstacle shows at least this area, in squares of the robot's step, and this many pixels.
const OBSTACLE_STEPS2: f32 = 0.2;
const OBSTACLE_PIXELS: f32 = 16.0;
/// A cell with this share of an obstacle's area is not free.
const DOUBT: f32 = 0.5;
/// The most cells along the ray over which one surface's noise is taken to spread.
const MOST_SMEAR: i32 = 8;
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
/// A hollow with this share of that depth is not free.
const HOLLOW: f32 = 0.65;
/// A hole's depth is taken against a ring around it, whose radius is this many times its width.
const RING_RADIUS: f32 = 1.3;
const RING: [[f32; 2]; 4] = [[1.0, 0.0], [0.707, 0.707], [0.0, 1.0], [-0.707, 0.707]];

/// A margin is sought in strides of this share of a hole's width.
const MARGIN_STRIDE: f32 = 0.16;
/// Near a hazard, ground that leaves its plane by these shares of a step may be a part of it.
const SUNKEN: f32 = 0.04;
const RAISED: f32 = 0.06;
/// A cell is hidden if the view toward it ends this many steps above the ground.
const HIDDEN: f32 = 2.0;

/// Marks in the draft for cells that end as unknown, but have a margin as a drop-off or an obstacle has.
const MAYBE_DROP_OFF: u8 = 5;
const MAYBE_OBSTACLE: u8 = 6;

/// The evidence of one frame.
pub(super) struct Evidence<'a> {
    pub setup: &'a Setup,
    pub pose: &'a Pose,
    pub patches: &'a Plane<Patch>,
    pub areas: &'a Plane<u32>,
}

fn meters(millimeters: i16) -> Option<f32> {
    (millimeters != UNSEEN).then(|| f32::from(millimeters) * (1.0 / MM_PER_M))
}

impl Evidence<'_> {
    /// A [`Cell`] as its number, or one of the two marks.
    pub fn cell(&self, column: usize, row: usize) -> u8 {
        let Self { setup, pose, .. } = *self;
        let (place, patch, area) =
            (setup.place(column, row), self.patches[(column, row)], self.areas[(column, row)]);
        let depth = setup.depth(pose, &place);
        let (spread, pixel) = (setup.spread(depth), depth / setup.focal);
        let least_area = AREA_STEPS_PER_M2
            * (OBSTACLE_STEPS2 * setup.step * setup.step).max(OBSTACLE_PIXELS * pixel * pixel);
        if area as f32 >= least_area && self.is_peak(&place, area, spread) {
            return Cell::Obstacle as u8;
        }
        if area as f32 >= DOUBT * least_area {
            return MAYBE_OBSTACLE;
        }
        let dip = hole_depth(setup, pose, &place, spread);
        let through = meters(patch.through_mm).unwrap_or(0.0);
        if through < -HOLLOW * dip {
            let fall = self.surroundings(&place, dip).min(0.0) - through;
            if fall > HOLLOW * dip {
                return if fall > dip && !self.is_behind_obstacle(&place) {
                    Cell::DropOff as u8
                } else {
                    MAYBE_DROP_OFF
                };
            }
        }
        let height = meters(patch.height_mm);
        if height.is_some_and(|height| {
            !self.is_on_step(&place, spread) && self.is_ground(&place, height, spread, DOUBT * least_area)
        }) {
            return if patch.painted != 0 { Cell::Line as u8 } else { Cell::Free as u8 };
        }
        if through < -(setup.step + 2.0 * WARP_GRADE * place.range + dip) {
            Cell::DropOff as u8
        } else {
            Cell::Unknown as u8
        }
    }

    /// Noise spreads a surface along its ray. Only the cells that hold most of it are the obstacle.
    fn is_peak(&self, place: &Place, area: u32, spread: f32) -> bool {
        let smear =
            ((2.0 * spread * place.range * self.setup.cells_per_m).min(MOST_SMEAR as f32) as i32).max(1);
        (-smear..=smear).all(|step| {
            self.setup.beyond(self.areas, place, step as f32 * self.setup.resolution).unwrap_or(0) / 2 <= area
        })
    }

    /// The mean height of the view around a place. Opposite points cancel a slope, and nothing counts
    /// as higher than `most`, so that an obstacle makes no hole beside it.
    fn surroundings(&self, place: &Place, most: f32) -> f32 {
        let radius = RING_RADIUS * self.setup.hole;
        let at = |dx: f32, dy: f32| {
            let cell = self.setup.cell(self.patches, place.x + dx * radius, place.y + dy * radius)?;
            meters(self.patches[cell].through_mm).map(|through| through.min(most))
        };
        let (mut sum, mut count) = (0.0, 0.0f32);
        for through in RING.iter().flat_map(|&[dx, dy]| [at(dx, dy), at(-dx, -dy)]).flatten() {
            sum += through;
            count += 1.0;
        }
        sum / count.max(1.0)
    }

    /// Whether the view has just passed over an obstacle, behind whose top matchers overshoot.
    fn is_behind_obstacle(&self, place: &Place) -> bool {
        let nearer = |stride: i32| self.setup.beyond(self.patches, place, -stride as f32 * STRIDE_M);
        (1..=4)
            .filter_map(|stride| meters(nearer(stride)?.through_mm))
            .any(|through| through > self.setup.step)
    }

    /// The deviation of the ground's height that was measured in this frame.
    fn noise(&self, spread: f32) -> f32 {
        self.pose.height * spread * (self.pose.noise / SIGMA_PX)
    }

    fn is_level(&self, height: f32, range: f32, spread: f32) -> bool {
        height.abs()
            <= (LOWEST_STEP * self.setup.step).max(WARP_GRADE * range + LEVEL_NOISES * self.noise(spread))
    }

    /// Whether the ground on one side is a step higher than on the other. Matchers smooth a curb that runs
    /// away from the camera, so that it shows no steep face and can be walked over at a shallow angle.
    fn is_on_step(&self, place: &Place, spread: f32) -> bool {
        let reach = STEP_REACH_M.max(self.setup.resolution);
        let most = self.setup.step.max(2.0 * reach * self.setup.max_grade) + self.noise(spread);
        let at = |dx: f32, dy: f32| {
            meters(self.patches[self.setup.cell(self.patches, place.x + dx, place.y + dy)?].height_mm)
        };
        let rise = |dx: f32, dy: f32| Some((at(dx, dy)? - at(-dx, -dy)?).abs());
        [rise(reach, 0.0), rise(0.0, reach)].into_iter().flatten().any(|rise| rise > most)
    }

    fn is_ground(&self, place: &Place, height: f32, spread: f32, doubtful_area: f32) -> bool {
        self.is_level(height, place.range, spread)
            || HEADINGS.iter().any(|&heading| self.walks_down(place, height, heading, spread, doubtful_area))
    }

    /// Whether a straight way over gentle, seen ground leads from a place to the ground's plane. This
    /// tells a ramp from the top of a box.
    fn walks_down(
        &self,
        place: &Place,
        height: f32,
        [cos, sin]: [f32; 2],
        spread: f32,
        doubtful_area: f32,
    ) -> bool {
        let setup = self.setup;
        let stride = STRIDE_M.max(setup.resolution);
        let (dx, dy) = (
            (sin * place.out_y - cos * place.out_x) * stride,
            -(sin * place.out_x + cos * place.out_y) * stride,
        );
        let most_rise = 2.0 * stride * setup.max_grade
            + (self.pose.height * spread).max(LEVEL_NOISES * self.noise(spread));
        let (mut last, mut before_last) = (height, height);
        for step in 1..=STRIDES {
            let Some(cell) = setup.cell(self.patches, place.x + dx * step as f32, place.y + dy * step as f32)
            else {
                break;
            };
            let Some(here) = meters(self.patches[cell].height_mm) else { break };
            if (here - before_last).abs() > most_rise || self.areas[cell] as f32 >= doubtful_area {
                break;
            }
            if self.is_level(here, place.range, spread) {
                return true;
            }
            (last, before_last) = (here, last);
        }
        false
    }
}

/// The least dip in disparity that counts as a hole. Noisier frames also have longer tails.
fn hole_px(pose: &Pose) -> f32 {
    (HOLE_SIGMAS * SIGMA_PX).max(HOLE_NOISES * pose.noise * (1.0 + pose.noise))
}

/// Where the dip that the narrowest hole can show falls to twice the least that counts, since matchers
/// flatten it by about half.
pub(super) fn hole_range(setup: &Setup, pose: &Pose) -> f32 {
    (setup.hole * setup.focal * setup.baseline / (2.0 * HOLLOW * hole_px(pose))).sqrt()
}

/// How far below its surroundings the view must reach for a hole. A low camera sees little of a far
/// hole's depth.
fn hole_depth(setup: &Setup, pose: &Pose, place: &Place, spread: f32) -> f32 {
    let noise = pose.height * spread * (hole_px(pose) / SIGMA_PX);
    (HOLE_SHARE * setup.hole * pose.height / place.range).min(setup.step).max(noise)
}

/// Takes back free cells at the edges of hazards, which matchers round off. The far side of a hole
/// shows almost no depth, the foot of an obstacle almost no height, and what is seen just past an
/// obstacle's side takes on some of its disparity.
pub(super) fn with_margin(
    setup: &Setup,
    patches: &Plane<Patch>,
    draft: &Plane<u8>,
    column: usize,
    row: usize,
) -> Cell {
    let cell = match draft[(column, row)] {
        MAYBE_DROP_OFF | MAYBE_OBSTACLE => Cell::Unknown,
        byte => Cell::from_byte(byte),
    };
    if cell != Cell::Free && cell != Cell::Line {
        return cell;
    }
    let place = setup.place(column, row);
    let through = meters(patches[(column, row)].through_mm).unwrap_or(0.0);
    let (sunken, raised) = (through < -SUNKEN * setup.step, through > RAISED * setup.step);
    let stride = MARGIN_STRIDE * setup.hole;
    for out in -4i32..=2 {
        for aside in -3i32..=3 {
            let (along, across) = (out as f32 * stride, aside as f32 * stride);
            let (x, y) = (
                place.x + place.out_x * along - place.out_y * across,
                place.y + place.out_y * along + place.out_x * across,
            );
            let Some((other, patch)) = setup.cell(draft, x, y).map(|cell| (draft[cell], patches[cell]))
            else {
                continue;
            };
            let is_hidden = patch.height_mm == UNSEEN
                && meters(patch.through_mm).is_some_and(|through| through > HIDDEN * setup.step);
            let beside = out <= 1 && aside.abs() <= 2;
            let hole = other == Cell::DropOff as u8 || other == MAYBE_DROP_OFF;
            let obstacle = other == Cell::Obstacle as u8 || other == MAYBE_OBSTACLE;
            if hole && (sunken || beside) || obstacle && raised || is_hidden && out == 0 && aside.abs() == 1 {
                return Cell::Unknown;
            }
        }
    }
    cell
}
