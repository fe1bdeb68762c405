//! Puts a hazard's parts on a course.

use std::ops::Range;

use super::Hazard;
use crate::dice::Dice;
use crate::shade::daylight;
use crate::vector::{UP, V3, v3};
use crate::{Course, Finish, Object};

/// From and to, along one axis.
pub(super) type Span = [f32; 2];

pub(super) const SIDES: [f32; 2] = [-1.0, 1.0];

pub(super) fn around(middle: f32, size: f32) -> Span {
    [middle - 0.5 * size, middle + 0.5 * size]
}

/// Evenly spaced places that include both ends, about `spacing` apart.
pub(super) fn spaced([from, to]: Span, spacing: f32) -> impl Iterator<Item = f32> {
    let gaps = ((to - from).abs() / spacing).round().max(1.0);
    (0..=gaps as usize).map(move |index| from + (to - from) * index as f32 / gaps)
}

/// Takes parts in the hazard's own frame, in which its front is at x = 0 and its middle at y = 0.
pub(super) struct Builder<'a> {
    pub dice: &'a mut Dice,
    pub course: Course,
    place: [f32; 2],
    pub turn: f32,
    fair: bool,
}

impl<'a> Builder<'a> {
    pub fn new(dice: &'a mut Dice, course: Course, place: [f32; 2], turn: f32) -> Self {
        Builder { dice, course, place, turn, fair: true }
    }

    /// `None` if no camera could tell what it is.
    pub fn finish(self) -> Option<Hazard> {
        self.fair.then_some(Hazard { course: self.course, place_m: self.place })
    }

    /// Without an end in both views, nothing tells a plain level bar from a stop line.
    pub(crate) fn needs_an_end_in_view(&mut self, ends: Span) {
        /// The tangent of the bearing up to which both cameras see it.
        const VIEW: f32 = 0.68;
        self.fair = ends.iter().map(|&y| self.on_course([0.0, y])).any(|[x, y]| y.abs() < VIEW * x);
    }

    pub(crate) fn on_course(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let (sin, cos) = libm::sincosf(self.turn);
        [self.place[0] + x * cos - y * sin, self.place[1] + x * sin + y * cos]
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        self.dice.between(low, high)
    }

    /// A plain paint of any hue, mostly light.
    pub fn plain(&mut self) -> Finish {
        loop {
            let gray = if self.dice.chance(0.7) { self.between(0.35, 0.8) } else { self.between(0.02, 0.08) };
            let dullest = if self.dice.chance(0.5) { 0.9 } else { 0.1 };
            let color = [(); 3].map(|()| gray * self.between(dullest, 1.0));
            if self.stands_out(color.into()) {
                return Finish { color, contrast: 0.0 };
            }
        }
    }

    /// Whether the front and the top differ from the floor in brightness. A plain bar that does not is
    /// invisible.
    fn stands_out(&self, color: V3) -> bool {
        const LUMA: V3 = v3(0.3, 0.59, 0.11);
        /// Ratios of light that leave fewer than about 15 gray levels between the two.
        const ALIKE: Range<f32> = 0.7..1.4;
        let (light, (sin, cos)) = (&self.course.light, libm::sincosf(self.turn));
        let brightness =
            |color: V3, normal| color.tint(daylight(light, light.sun(), normal, 0.0, || 1.0)).dot(LUMA);
        let floor = brightness(self.course.floor.color(), UP);
        [v3(-cos, -sin, 0.0), UP].iter().all(|&normal| !ALIKE.contains(&(brightness(color, normal) / floor)))
    }

    /// Plain and nearly black.
    pub fn dark(&mut self) -> Finish {
        Finish { color: [self.between(0.02, 0.08); 3], contrast: 0.0 }
    }

    pub fn textured(&mut self) -> Finish {
        Finish { contrast: self.between(0.25, 0.5), ..self.plain() }
    }

    /// An upright box.
    pub fn block(&mut self, x: Span, y: Span, z: Span, finish: Finish) {
        let middle = [x, y, z].map(|[from, to]| 0.5 * (from + to));
        self.rolled(middle, [x, y, z].map(|[from, to]| (to - from).abs()), 0.0, finish);
    }

    /// A rod between two points, given as y and z.
    pub fn rod(&mut self, x: Span, [from, to]: [[f32; 2]; 2], thickness: f32, finish: Finish) {
        let (run, rise) = (to[0] - from[0], to[1] - from[1]);
        let middle = [0.5 * (x[0] + x[1]), from[0] + 0.5 * run, from[1] + 0.5 * rise];
        self.rolled(
            middle,
            [x[1] - x[0], libm::hypotf(run, rise), thickness],
            libm::atan2f(rise, run),
            finish,
        );
    }

    /// An upright cylinder.
    pub fn column(&mut self, at: [f32; 2], diameter_m: f32, heights_m: Span, finish: Finish) {
        self.course.objects.push(Object::Column { at_m: self.on_course(at), diameter_m, heights_m, finish });
    }

    /// Adds parts in another frame, which has its origin at `origin` and is turned by `turn`.
    pub fn within(&mut self, origin: [f32; 2], turn: f32, add: impl FnOnce(&mut Self)) {
        let outer = (self.place, self.turn);
        (self.place, self.turn) = (self.on_course(origin), self.turn + turn);
        add(self);
        (self.place, self.turn) = outer;
    }

    fn rolled(&mut self, [x, y, z]: [f32; 3], size_m: [f32; 3], roll_rad: f32, finish: Finish) {
        let [x, y] = self.on_course([x, y]);
        self.course.objects.push(Object::Block {
            middle_m: [x, y, z],
            yaw_rad: self.turn,
            roll_rad,
            size_m,
            finish,
        });
    }
}
