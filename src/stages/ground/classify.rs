//! Decides what each cell is. A cell is free only if its surface was seen and can be driven onto.

use super::Cell;
use super::frames::{Place, Pose, Setup};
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
/// The strides, in meters, and their number, of a walk from a raised cell to the ground's plane.
const STRIDE_M: f32 = 0.1;
const STRIDES: usize = 40;
/// The cosine and sine of each walk's heading, from the way toward the camera.
const HEADINGS: [[f32; 2]; 5] = [[1.0, 0.0], [0.94, 0.342], [0.94, -0.342], [0.707, 0.707], [0.707, -0.707]];
/// A hole is reported where it shows this share of the depth that the narrowest one can show.
const HOLE_SHARE: f32 = 0.35;
const HOLE_SIGMAS: f32 = 1.5;
/// The near rim of a hole is sought this share of its width nearer.
const RIM: f32 = 0.7;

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
    pub fn cell(&self, column: usize, row: usize) -> Cell {
        let Self { setup, pose, .. } = *self;
        let (place, patch, area) =
            (setup.place(column, row), self.patches[(column, row)], self.areas[(column, row)]);
        let depth = setup.depth(pose, &place);
        let (spread, pixel) = (setup.spread(depth), depth / setup.focal);
        let least_area = AREA_STEPS_PER_M2
            * (OBSTACLE_STEPS2 * setup.step * setup.step).max(OBSTACLE_PIXELS * pixel * pixel);
        if area as f32 >= least_area && self.is_peak(&place, area, spread) {
            return Cell::Obstacle;
        }
        if area as f32 >= DOUBT * least_area {
            return Cell::Unknown;
        }
        let dip = hole_depth(setup, pose, &place, spread);
        let through = meters(patch.through_mm).unwrap_or(0.0);
        if through < -dip && self.is_past_rim(&place, through, dip) {
            return Cell::DropOff;
        }
        let height = meters(patch.height_mm);
        if height.is_some_and(|height| self.is_ground(&place, height, spread, DOUBT * least_area)) {
            return if patch.painted != 0 { Cell::Line } else { Cell::Free };
        }
        if through < -(setup.step + 2.0 * WARP_GRADE * place.range) { Cell::DropOff } else { Cell::Unknown }
    }

    /// Noise spreads a surface along its ray. Only the cells that hold most of it are the obstacle.
    fn is_peak(&self, place: &Place, area: u32, spread: f32) -> bool {
        let smear =
            ((2.0 * spread * place.range * self.setup.cells_per_m).min(MOST_SMEAR as f32) as i32).max(1);
        (-smear..=smear).all(|step| {
            self.setup.beyond(self.areas, place, step as f32 * self.setup.resolution).unwrap_or(0) / 2 <= area
        })
    }

    /// Whether the view falls suddenly on the way out to this place.
    fn is_past_rim(&self, place: &Place, through: f32, dip: f32) -> bool {
        let nearer =
            self.setup.beyond(self.patches, place, -(RIM * self.setup.hole).max(self.setup.resolution));
        nearer.and_then(|patch| meters(patch.through_mm)).is_some_and(|rim| through < rim.min(dip) - dip)
    }

    fn is_level(&self, height: f32, range: f32) -> bool {
        height.abs() <= (LOWEST_STEP * self.setup.step).max(WARP_GRADE * range)
    }

    fn is_ground(&self, place: &Place, height: f32, spread: f32, doubtful_area: f32) -> bool {
        self.is_level(height, place.range)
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
        let most_rise = 2.0 * stride * setup.max_grade + self.pose.height * spread;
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
            if self.is_level(here, place.range) {
                return true;
            }
            (last, before_last) = (here, last);
        }
        false
    }
}

/// How far below the plane the view must reach for a hole. A low camera sees little of a far hole's depth.
fn hole_depth(setup: &Setup, pose: &Pose, place: &Place, spread: f32) -> f32 {
    (HOLE_SHARE * setup.hole * pose.height / place.range)
        .min(setup.step)
        .max(HOLE_SIGMAS * pose.height * spread)
}

/// Takes back free cells beside a drop-off: its far side shows almost no depth, and matchers round its rim.
pub(super) fn with_margin(setup: &Setup, cells: &Plane<u8>, column: usize, row: usize) -> u8 {
    let cell = cells[(column, row)];
    if cell != Cell::Free as u8 && cell != Cell::Line as u8 {
        return cell;
    }
    let place = setup.place(column, row);
    let stride = 0.2 * setup.hole;
    let near_hole = (-3..=1).any(|out| {
        (-1..=1).any(|aside| {
            let (out, aside) = (out as f32 * stride, aside as f32 * stride);
            let (x, y) = (
                place.x + place.out_x * out - place.out_y * aside,
                place.y + place.out_y * out + place.out_x * aside,
            );
            setup.cell(cells, x, y).is_some_and(|cell| cells[cell] == Cell::DropOff as u8)
        })
    });
    if near_hole { Cell::Unknown as u8 } else { cell }
}
