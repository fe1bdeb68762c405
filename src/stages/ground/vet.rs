//! Keeps the paint that lies on the ground, and has a line's size there.

use vergence_compute::plan::{Buf, KernelFile, Kernels, Memory, Plan, Stage, constants};
use vergence_core::image::Plane;

use super::Located;
use super::frames::{Setup, Stance, Vec3, dot};
use super::smooth::{Band, Kind};
use super::standing::{LOWEST_SIGMAS, LOWEST_STEP};
use super::steps::launch;
use super::surface::BLUR_ROWS;
use crate::stages::kernel_source;
use crate::stages::matching::Match;
use crate::stages::noise::SIGMA_PX;

const SOURCE: KernelFile = kernel_source!("ground_vet.cu", "ground.cuh", "ground_smooth.cuh"; super::define);

/// A raised point is compared with one so far below it that level ground would gain this much parallax, within these
/// pixels. It stands unless it gains this share of that, as the steepest ramps do.
const DESCENT_PX: f32 = 2.5;
const NEAREST_BELOW_PX: f32 = 3.0;
const FARTHEST_BELOW_PX: f32 = 32.0;
const LEAST_DESCENT: f32 = 0.3;
/// The rim of a thing has no depth, or that of the ground behind it. It goes with the paint that stands this far away, or twice as far.
const RIM_PX: i32 = 2;
/// Nothing has a size in meters at less parallax than this.
const SIZED_PX: f32 = 1.0;
/// The widest stop lines are 0.6 m wide. A chord is followed for so many pixels each way, and blur adds these to it.
const WIDEST_M: f32 = 0.8;
const CHORD_PX: i32 = 32;
const BLUR_PX: i32 = 2;
/// From each of its points, a line goes on for this far in one of the directions, which a leaf does not.
const ONWARD_M: f32 = 0.12;
const DIRECTIONS: usize = 16;
/// The turn from one of those to the next.
const TURN_COS: f32 = 0.923_879_5;
const TURN_SIN: f32 = 0.382_683_43;

#[derive(Clone, Copy)]
struct Vet {
    ground: Located,
    /// The pixels along each side of one of `paint`'s.
    side: usize,
    paint: Buf<u8>,
    kept: Buf<u8>,
}

impl Located {
    /// `paint` has a value for each square of `side` pixels. Where no ground is seen, all of it stays.
    pub fn vet(self, plan: &mut Plan, paint: Buf<u8>, side: usize) -> Buf<u8> {
        let kept = plan.buffer("paint on the ground", paint.size);
        let reads = [self.stance.id, self.inputs.matches.id, self.smooth.bands.id, paint.id];
        plan.push("line ground", Vet { ground: self, side, paint, kept }, &reads, &[kept.id]);
        kept
    }
}

struct View<'a> {
    setup: &'a Setup,
    pose: &'a Stance,
    matches: &'a Plane<Match>,
    bands: &'a Plane<Band>,
    paint: &'a Plane<u8>,
    side: i32,
}

impl View<'_> {
    /// The parallax of the ground's plane at a pixel, which is negative above the horizon.
    fn level(&self, x: f32, y: f32) -> f32 {
        -dot(self.pose.up, self.setup.ray(x, y)) * self.setup.baseline / self.pose.height
    }

    /// The parallax of the ground that a pixel shows, unless it shows something that stands.
    fn lying(&self, (x, y): (usize, usize)) -> Option<f32> {
        let Self { setup, pose, matches, bands, .. } = *self;
        let rows = [y.saturating_sub(BLUR_ROWS), y, (y + BLUR_ROWS).min(bands.size().height - 1)];
        let (found, level) = (matches[(x, y)], self.level(x as f32, y as f32));
        if found.is_too_near() || rows.into_iter().any(|y| Band::at(bands, (x, y)).may_stand()) {
            return None;
        }
        let parallax = setup.parallax(found);
        let least_lead =
            LOWEST_SIGMAS * SIGMA_PX.max(pose.noise) + LOWEST_STEP * setup.step / pose.height * parallax;
        if !found.is_valid()
            || Band::at(bands, (x, y)).kind != Kind::TEXTURED
            || parallax - level < least_lead
        {
            return (level > 0.0).then_some(level);
        }
        let rate = setup.baseline / pose.height;
        let way = (DESCENT_PX / rate).clamp(NEAREST_BELOW_PX, FARTHEST_BELOW_PX);
        let below =
            matches.clamped((x as f32 - way * pose.up[0]) as isize, (y as f32 - way * pose.up[1]) as isize);
        let descent = way * rate * (pose.up[0] * pose.up[0] + pose.up[1] * pose.up[1]);
        let is_slope = match below.is_valid() {
            true => setup.parallax(below) - parallax > LEAST_DESCENT * descent,
            false => (parallax - level) * pose.height < setup.max_grade * setup.focal * setup.baseline,
        };
        is_slope.then_some(parallax)
    }

    fn pixel(&self, at: i32) -> i32 {
        at * self.side + self.side / 2
    }

    /// Whether every chord through a pixel of the paint is longer than a line is wide. It lies `drop` below the camera.
    fn is_wide(&self, x: i32, y: i32, drop: f32) -> bool {
        let place = |x: i32, y: i32| {
            let ray = self.setup.ray(self.pixel(x) as f32, self.pixel(y) as f32);
            let scale = drop / (-dot(self.pose.up, ray)).max(SIZED_PX);
            ray.map(|part| part * scale)
        };
        [[1, 0], [0, 1], [1, 1], [1, -1]].into_iter().all(|[dx, dy]| {
            let is_paint = |steps: i32| {
                self.paint
                    .get((x + steps * dx) as isize, (y + steps * dy) as isize)
                    .is_some_and(|paint| paint != 0)
            };
            let [ahead, behind] =
                [1, -1].map(|way| (1..CHORD_PX).take_while(|step| is_paint(way * step)).count() as i32);
            let steps = ahead + behind - BLUR_PX;
            let (from, to) = (
                place(x - behind * dx, y - behind * dy),
                place(x + (steps - behind) * dx, y + (steps - behind) * dy),
            );
            let chord = [0, 1, 2].map(|axis| to[axis] - from[axis]);
            steps > 0 && dot(chord, chord) > WIDEST_M * WIDEST_M
        })
    }

    /// Whether the paint goes on from a point of the optical frame. Beyond the image it may.
    fn goes_on(&self, point: Vec3) -> bool {
        let Self { setup, pose, .. } = *self;
        let (mut cos, mut sin) = (1.0, 0.0);
        (0..DIRECTIONS).any(|_| {
            (cos, sin) = (cos * TURN_COS - sin * TURN_SIN, sin * TURN_COS + cos * TURN_SIN);
            [0.5 * ONWARD_M, ONWARD_M].into_iter().all(|way| {
                let [x, y, z] = [0, 1, 2]
                    .map(|axis| point[axis] + way * (cos * pose.forward[axis] + sin * pose.left[axis]));
                let [column, row] =
                    [x * (setup.focal / z) + setup.cx + 0.5, y * (setup.focal / z) + setup.cy + 0.5];
                let size = self.matches.size();
                let is_in_view = z > 0.0
                    && column >= 0.0
                    && row >= 0.0
                    && column < size.width as f32
                    && row < size.height as f32;
                !is_in_view
                    || self.paint[((column as i32 / self.side) as usize, (row as i32 / self.side) as usize)]
                        != 0
            })
        })
    }

    /// The image's pixel in the middle of one of the paint's.
    fn middle(&self, x: i32, y: i32) -> (usize, usize) {
        let size = self.matches.size();
        ((self.pixel(x) as usize).min(size.width - 1), (self.pixel(y) as usize).min(size.height - 1))
    }

    fn is_line(&self, x: i32, y: i32) -> bool {
        let mut around =
            [RIM_PX, -RIM_PX, 2 * RIM_PX, -2 * RIM_PX].into_iter().flat_map(|way| [[way, 0], [0, way]]);
        let is_rim = around.any(|[dx, dy]| {
            self.paint.get((x + dx) as isize, (y + dy) as isize).is_some_and(|paint| paint != 0)
                && self.lying(self.middle(x + dx, y + dy)).is_none()
        });
        let (column, row) = self.middle(x, y);
        let Some(parallax) = self.lying((column, row)).filter(|_| !is_rim) else { return false };
        let scale = self.setup.baseline / parallax;
        let point = self.setup.ray(column as f32, row as f32).map(|part| part * scale);
        parallax < SIZED_PX || !self.is_wide(x, y, -dot(self.pose.up, point)) && self.goes_on(point)
    }
}

impl Stage for Vet {
    fn reference(&self, memory: &Memory) {
        let Located { setup, stance, inputs, smooth, .. } = self.ground;
        let view = View {
            setup: &setup,
            pose: &memory.read(stance)[(0, 0)],
            matches: &memory.read(inputs.matches),
            bands: &memory.read(smooth.bands),
            paint: &memory.read(self.paint),
            side: self.side as i32,
        };
        memory.write(self.kept).par_fill_with(|x, y| {
            let paint = view.paint[(x, y)];
            if paint == 0 || view.pose.source != Stance::SEEN || view.is_line(x as i32, y as i32) {
                paint
            } else {
                0
            }
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Located { setup, stance, inputs, smooth, .. } = self.ground;
        let launch =
            launch(kernels, SOURCE, "line_ground", setup).cover(self.kept.size).value(self.side as i32);
        constants!(launch; DESCENT_PX, NEAREST_BELOW_PX, FARTHEST_BELOW_PX, LEAST_DESCENT, SIZED_PX, WIDEST_M, CHORD_PX, BLUR_PX);
        constants!(launch; RIM_PX, ONWARD_M, DIRECTIONS, TURN_COS, TURN_SIN);
        launch.input(stance).input(inputs.matches).input(smooth.bands).input(self.paint).output(self.kept);
    }
}
