//! Scores a map against the rendered course, from 1.5 to 6 m.
//!
//! An obstacle counts as visible if both cameras see 20 cm² of it above 10 cm, with room for a square of 3 cm. It is
//! found if an obstacle cell lies within 20 cm of that part. Thinner slivers are counted apart.

use std::fmt;
use std::ops::RangeInclusive;

use vergence::Results;
use vergence::ground::Cell;
use vergence_render::{Course, Object, Scene, StereoCamera, Surface, Viewpoint};

use crate::distance_to_lines;

pub const WIDTH: usize = 1280;
pub const HEIGHT: usize = 720;
pub const FOCAL_PX: f32 = 700.0;
pub const BASELINE_M: f32 = 0.12;
const CELL_M: f32 = 0.1;
pub const ROBOT_HEIGHT_M: f32 = 1.5;
pub const RANGE_M: RangeInclusive<f32> = 1.5..=6.0;
const LINE_RANGE_M: RangeInclusive<f32> = 3.5..=4.5;
const LINE_TOLERANCE_M: f32 = 0.05;
/// An obstacle is visible if both cameras see this much of it above `STEP_M`: as much as the thinnest
/// pole would show if it were 15 cm tall.
const VISIBLE_M2: f32 = 0.04 * 0.05;
/// If no square of this side fits in what is seen, it is a sliver that peeps out from behind something,
/// and is counted apart.
const SLIVER_M: f32 = 0.03;
pub const STEP_M: f32 = 0.1;
/// It is found if an obstacle cell's center lies this near to a visible part.
const FOUND_M: f32 = 0.2;

/// The camera of scene `seed`: 1 m high and 20° down, give or take 5° of pitch and of roll.
pub fn pose(seed: u64) -> Viewpoint {
    let mut random = fastrand::Rng::with_seed(seed ^ 0x5EED);
    let mut tilt = || (10.0 * random.f32() - 5.0).to_radians();
    Viewpoint::new([0.0, 0.0, 1.0], 0.0, 20f32.to_radians() + tilt(), tilt())
}

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub count: usize,
    pub of: usize,
}

impl Share {
    pub fn add(&mut self, counts: bool) {
        self.count += usize::from(counts);
        self.of += 1;
    }

    pub fn plus(self, other: Share) -> Share {
        Share { count: self.count + other.count, of: self.of + other.of }
    }

    pub fn percent(self) -> f64 {
        100.0 * self.count as f64 / self.of as f64
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} % ({} of {})", self.percent(), self.count, self.of)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Score {
    pub free_inside_obstacles: Share,
    pub free_inside_potholes: Share,
    pub obstacles_found: Share,
    pub slivers_found: Share,
    pub potholes_found: Share,
    pub flat_called_obstacle: Share,
    pub flat_called_drop_off: Share,
    pub ground_called_free: Share,
    pub ramps_called_free: Share,
    pub line_points_true: Share,
    pub true_lines_found: Share,
}

/// A scene, and the camera that looked at it.
pub struct Shot<'a> {
    pub course: &'a Course,
    pub scene: &'a Scene<'a>,
    pub camera: &'a StereoCamera,
    pub pose: &'a Viewpoint,
}

pub fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The middles of the cells up to 7 m ahead and to either side.
pub fn cell_centers() -> impl Iterator<Item = [f32; 2]> {
    let center = |index: i32| (index as f32 + 0.5) * CELL_M;
    (0..70).flat_map(move |x| (-70..70).map(move |y| [center(x), center(y)]))
}

/// What the engine made of a shot.
pub struct Outcome {
    cells: Vec<([f32; 2], Cell)>,
    lines: Vec<Vec<[f32; 2]>>,
}

impl Outcome {
    pub fn of(results: &Results) -> Self {
        let (map, lines) = (results.map().unwrap(), results.ground_lines().unwrap());
        Self {
            cells: cell_centers().map(|center| (center, map.cell_at(center))).collect(),
            lines: lines.iter().map(|line| line.points_m.iter().map(|&[x, y, _]| [x, y]).collect()).collect(),
        }
    }
}

impl Score {
    fn shares(&mut self) -> [&mut Share; 11] {
        [
            &mut self.free_inside_obstacles,
            &mut self.free_inside_potholes,
            &mut self.obstacles_found,
            &mut self.slivers_found,
            &mut self.potholes_found,
            &mut self.flat_called_obstacle,
            &mut self.flat_called_drop_off,
            &mut self.ground_called_free,
            &mut self.ramps_called_free,
            &mut self.line_points_true,
            &mut self.true_lines_found,
        ]
    }

    pub fn plus(mut self, mut other: Score) -> Score {
        for (sum, share) in self.shares().into_iter().zip(other.shares()) {
            *sum = sum.plus(*share);
        }
        self
    }

    pub fn of(shot: &Shot, Outcome { cells, lines }: &Outcome) -> Score {
        let mut score = Score::default();
        for &(center, cell) in
            cells.iter().filter(|(center, _)| RANGE_M.contains(&distance(*center, [0.0; 2])))
        {
            score.add_cell(shot, center, cell);
        }
        score.add_objects(shot, cells);
        score.add_lines(shot, lines);
        score
    }

    fn add_cell(&mut self, Shot { course, scene, camera, pose }: &Shot, [x, y]: [f32; 2], cell: Cell) {
        let offset = |step: usize| (step as f32 / 4.0 - 0.5) * CELL_M;
        let points: [_; 25] = std::array::from_fn(|i| [x + offset(i % 5), y + offset(i / 5)]);
        let spots = points.map(|point| scene.top_down(point, ROBOT_HEIGHT_M));
        let wholly = |surface| spots.iter().all(|spot| spot.surface == surface);
        let is_visible = || {
            [0, 4, 12, 20, 24]
                .iter()
                .all(|&i| camera.both_see(scene, pose, [points[i][0], points[i][1], spots[i].height_m]))
        };
        let free = matches!(cell, Cell::Free | Cell::Open | Cell::Line);
        if free && (wholly(Surface::Obstacle) || wholly(Surface::Pothole)) {
            println!(
                "course {}: the cell at {x:.2}, {y:.2} is free, but is {:?}",
                course.seed, spots[0].surface
            );
        }
        if wholly(Surface::Obstacle) {
            self.free_inside_obstacles.add(free);
        } else if wholly(Surface::Pothole) {
            self.free_inside_potholes.add(free);
        } else if wholly(Surface::Ramp) && is_visible() {
            self.ramps_called_free.add(free);
            self.ground_called_free.add(free);
        } else if spots.iter().all(|spot| spot.surface.is_flat_ground()) {
            // Mistakes count on hidden ground too, against the visible ground alone.
            self.flat_called_obstacle.count += usize::from(cell == Cell::Obstacle);
            self.flat_called_drop_off.count += usize::from(cell == Cell::DropOff);
            if is_visible() {
                self.flat_called_obstacle.of += 1;
                self.flat_called_drop_off.of += 1;
                self.ground_called_free.add(free);
            }
        }
    }

    fn add_objects(&mut self, shot: &Shot, cells: &[([f32; 2], Cell)]) {
        let all = |kind| cells.iter().filter(|cell| cell.1 == kind).map(|cell| cell.0).collect::<Vec<_>>();
        let (obstacles, drop_offs) = (all(Cell::Obstacle), all(Cell::DropOff));
        for (object, Part { area_m2, is_broad, places }) in
            shot.course.objects.iter().zip(visible_parts(shot))
        {
            let (center, radius) = object.circle_m();
            if !matches!(object, Object::Pothole { .. }) {
                if area_m2 >= VISIBLE_M2 {
                    let near =
                        |cell: &[f32; 2]| places.iter().any(|&point| distance(*cell, point) <= FOUND_M);
                    let share = if is_broad { &mut self.obstacles_found } else { &mut self.slivers_found };
                    let found = obstacles.iter().any(near);
                    share.add(found);
                    if is_broad && !found {
                        println!(
                            "course {}: missed {object:?}, of which {area_m2:.4} m² show",
                            shot.course.seed
                        );
                    }
                }
            } else if shot.camera.both_see(shot.scene, shot.pose, [center[0], center[1], 0.0]) {
                self.potholes_found.add(drop_offs.iter().any(|&cell| distance(cell, center) <= radius));
            }
        }
    }

    fn add_lines(&mut self, shot: &Shot, lines: &[Vec<[f32; 2]>]) {
        let truth: Vec<_> = shot.course.lines.iter().flat_map(|line| line.center_lines_m()).collect();
        let in_range = |point: &&[f32; 2]| LINE_RANGE_M.contains(&distance(**point, [0.0; 2]));
        for &point in lines.iter().flatten().filter(in_range) {
            self.line_points_true.add(distance_to_lines(point, &truth) <= LINE_TOLERANCE_M);
        }
        for &[x, y] in truth.iter().flatten().filter(in_range) {
            let painted = shot.scene.top_down([x, y], ROBOT_HEIGHT_M).surface.is_line();
            if painted && shot.camera.both_see(shot.scene, shot.pose, [x, y, 0.0]) {
                self.true_lines_found.add(distance_to_lines([x, y], lines) <= LINE_TOLERANCE_M);
            }
        }
    }
}

/// What both cameras see of an object in range, between a step's height and the robot's.
#[derive(Clone, Default)]
struct Part {
    area_m2: f32,
    is_broad: bool,
    places: Vec<[f32; 2]>,
}

fn visible_parts(shot: &Shot) -> Vec<Part> {
    let truth = shot.camera.truth(shot.scene, shot.pose);
    let mut parts = vec![Part::default(); shot.course.objects.len()];
    let mut seen = vec![None; WIDTH * HEIGHT];
    for index in (0..WIDTH * HEIGHT).filter(|&index| truth.surface[index] == Surface::Obstacle) {
        let (column, row, pixel_m) = (index % WIDTH, index / WIDTH, truth.depth_m[index] / FOCAL_PX);
        let centered = |at: usize, length: usize| (at as f32 - 0.5 * (length - 1) as f32) * pixel_m;
        let [x, y, z] =
            shot.pose.to_course_point([centered(column, WIDTH), centered(row, HEIGHT), truth.depth_m[index]]);
        let counts = (STEP_M..ROBOT_HEIGHT_M).contains(&z) && RANGE_M.contains(&x.hypot(y));
        if counts && shot.camera.both_see(shot.scene, shot.pose, [x, y, z]) {
            seen[index] = truth.object[index];
            let part = &mut parts[usize::from(truth.object[index].unwrap())];
            part.area_m2 += pixel_m * pixel_m;
            part.places.push([x, y]);
            let back = (SLIVER_M / pixel_m).ceil() as usize - 1;
            part.is_broad |= column.min(row) >= back
                && (0..=back).all(|up| {
                    seen[index - up * WIDTH - back..=index - up * WIDTH]
                        .iter()
                        .all(|&other| other == seen[index])
                });
        }
    }
    parts
}
