//! Streets and weathered lawns, with much in them that is bright and narrow but no paint.

use std::f32::consts::{FRAC_PI_2, TAU};

use super::dice::Dice;
use super::{Course, Finish, Floor, Light, Line, Object, Weathering};

const STREET_M: f32 = 110.0;

impl Dice {
    fn light(&mut self) -> Light {
        Light {
            sun_azimuth_rad: self.between(0.0, TAU),
            sun_elevation_rad: self.between(0.4, 1.1),
            overcast: self.chance(0.25),
            shade: if self.chance(0.8) { self.between(0.35, 1.0) } else { 0.0 },
            trees: self.chance(0.8),
        }
    }

    /// Mostly a gray, from `darkest` to `lightest`.
    fn finish(&mut self, darkest: f32, lightest: f32) -> Finish {
        let (gray, color) = (
            darkest * libm::powf(lightest / darkest, self.between(0.0, 1.0)),
            if self.chance(0.25) { 0.8 } else { 0.12 },
        );
        Finish {
            color: [(); 3].map(|()| gray * (1.0 - color * self.between(0.0, 1.0))),
            contrast: self.between(0.0, 0.25),
        }
    }
}

fn block(middle_m: [f32; 3], size_m: [f32; 3], finish: Finish) -> Object {
    Object::Block { middle_m, yaw_rad: 0.0, roll_rad: 0.0, size_m, finish }
}

/// Builds one street.
struct Builder {
    dice: Dice,
    course: Course,
}

impl Builder {
    /// Something that runs along the street, in pieces that a tile of the picture can rule out.
    fn along(&mut self, y: f32, z: f32, [width, height]: [f32; 2], finish: Finish) {
        let ends = [0.0, 5.0, 11.0, 20.0, 35.0, 60.0, STREET_M];
        let piece = |ends: &[f32]| {
            block([(ends[0] + ends[1]) / 2.0, y, z], [ends[1] - ends[0], width, height], finish)
        };
        self.course.objects.extend(ends.windows(2).map(piece));
    }

    fn markings(&mut self, [right, left]: [f32; 2], lane_m: f32) {
        let Self { dice, course } = self;
        let (bend, lanes) =
            (dice.between(-1.0, 1.0).powi(3) * 0.004, ((left - right) / lane_m).round() as u32);
        let mut add = |dice: &mut Dice, mut line: Line, width_m: f32| {
            (line.width_m, line.wear) = (width_m, dice.between(0.0, 0.85).powi(2));
            course.lines.push(line);
        };
        for lane in 0..=lanes {
            let is_edge = lane == 0 || lane == lanes;
            let y = right + 0.3 + (left - right - 0.6) * lane as f32 / lanes as f32;
            let mut line = Line::curve([dice.between(-12.0, 0.0), y], 0.0, STREET_M, |s| {
                if is_edge { 0.0 } else { bend * s * s / 4.0 }
            });
            line.yellow = dice.chance(if is_edge { 0.35 } else { 0.12 });
            line.dashes_m =
                (!is_edge && dice.chance(0.75)).then(|| [dice.between(0.8, 3.5), dice.between(1.0, 6.0)]);
            let width_m = if dice.chance(0.15) { dice.between(0.2, 0.35) } else { dice.between(0.08, 0.17) };
            if dice.chance(0.2) && width_m < 0.14 {
                let mut twin = Line::curve([0.0, y - 2.0 * width_m * y.signum()], 0.0, STREET_M, |_| 0.0);
                twin.yellow = line.yellow;
                add(dice, twin, width_m);
            }
            if dice.chance(0.8) {
                add(dice, line, width_m);
            }
        }
        for _ in 0..dice.count(0..=4) {
            let (x, y) = (dice.between(4.0, 22.0), dice.between(right + 1.0, left - 1.0));
            match dice.count(0..=4) {
                0 | 1 => {
                    let mut across = Line::curve(
                        [x, right],
                        FRAC_PI_2 + dice.between(-0.15, 0.15),
                        dice.between(3.0, 8.0),
                        |_| 0.0,
                    );
                    across.dashes_m = dice.chance(0.4).then_some([0.5, 0.25]);
                    let width_m = dice.between(0.1, 0.5);
                    add(dice, across, width_m);
                }
                2 | 3 => {
                    let (y, shaft_m) = (y / 3.0, dice.between(0.12, 0.3));
                    add(dice, Line::straight([x, y], [x + 3.5, y]), shaft_m);
                    [-0.2, 0.0, 0.2]
                        .into_iter()
                        .for_each(|barb| add(dice, Line::straight([x + 2.7, y + barb], [x + 4.2, y]), 0.22));
                }
                _ => (0..4).for_each(|bar| {
                    add(
                        dice,
                        Line::straight([x + 1.2 * bar as f32, y], [x + 1.2 * bar as f32 + 1.5, y + 1.2]),
                        0.22,
                    )
                }),
            }
        }
    }

    fn car(&mut self, [x, y]: [f32; 2]) {
        let dice = &mut self.dice;
        let (body, dark, bright, tall) =
            (dice.finish(0.02, 0.9), dice.finish(0.01, 0.05), dice.finish(0.4, 0.95), dice.between(1.0, 1.3));
        self.course.objects.extend([
            block([x, y, 0.2], [3.7, 1.6, 0.4], dark),
            block([x, y, 0.6], [4.2, 1.75, 0.65], body),
            block([x + 0.2, y, 1.05], [2.8, 1.5, 0.6 * tall], dark),
            block([x + 0.2, y, 1.05 + 0.3 * tall], [2.85, 1.55, 0.07], body),
            block([x - 2.1, y, dice.between(0.45, 0.8)], [0.04, 0.5, 0.11], bright),
            block([x, y, dice.between(0.35, 0.93)], [4.23, 1.78, 0.03], bright),
        ]);
    }

    fn house(&mut self, [from, to]: [f32; 2], y: f32) {
        let dice = &mut self.dice;
        let (height, wall, glass, trim) =
            (dice.between(3.0, 14.0), dice.finish(0.06, 0.8), dice.finish(0.01, 0.15), dice.finish(0.2, 0.9));
        let (middle, length, pitch) = ((from + to) / 2.0, to - from, dice.between(1.8, 4.0));
        self.course.objects.push(block(
            [middle, y + 3.0 * y.signum(), height / 2.0],
            [length, 6.0, height],
            wall,
        ));
        for z in (0..(height / 3.0) as u32).map(|story| 3.0 * story as f32 + 1.6) {
            self.course.objects.push(block(
                [middle, y, z],
                [length - 0.6, 0.06, dice.between(1.2, 2.2)],
                glass,
            ));
            self.course.objects.push(block(
                [middle, y, z + 1.2],
                [length, 0.2, dice.between(0.1, 0.4)],
                trim,
            ));
        }
        for x in (0..(length / pitch) as u32).map(|pier| from + pitch * pier as f32).filter(|x| *x < 45.0) {
            let finish = if dice.chance(0.5) { wall } else { trim };
            self.course.objects.push(block(
                [x, y, height / 2.0],
                [dice.between(0.1, 1.2), 0.14, height],
                finish,
            ));
        }
    }

    /// A trunk, and a crown with gaps in it.
    fn tree(&mut self, [x, y]: [f32; 2]) {
        let dice = &mut self.dice;
        let trunk = Object::Column {
            at_m: [x, y],
            diameter_m: dice.between(0.15, 0.5),
            heights_m: [0.0, 5.0],
            finish: dice.finish(0.03, 0.3),
        };
        let (red, is_bare) = (dice.between(0.04, 0.16), dice.chance(0.3));
        let bough = |_| Object::Block {
            middle_m: [x + dice.between(-2.0, 2.0), y + dice.between(-2.5, 2.5), dice.between(3.0, 9.0)],
            yaw_rad: dice.between(0.0, TAU),
            roll_rad: dice.between(0.0, TAU),
            size_m: if is_bare { [0.12, 4.0, 0.12] } else { [(); 3].map(|()| dice.between(0.5, 2.2)) },
            finish: Finish {
                color: [red, 0.12, 0.04].map(|share| share * dice.between(0.7, 1.5)),
                contrast: 0.9,
            },
        };
        self.course.objects.extend((0..10).map(bough).chain([trunk]));
    }

    /// Signs, and far things with no shape to speak of.
    fn skyline(&mut self, edges: [f32; 2]) {
        let dice = &mut self.dice;
        for _ in 0..dice.count(0..=14) {
            let (x, size) =
                (dice.between(40.0, 160.0), [1.0, dice.between(1.0, 9.0), dice.between(2.0, 16.0)]);
            let y = if x > STREET_M {
                dice.between(-20.0, 20.0)
            } else {
                edges[dice.count(0..=1) as usize] * dice.between(1.6, 4.0)
            };
            self.course.objects.push(block([x, y, size[2] / 2.0], size, dice.finish(0.1, 1.0)));
            let speck = |_| {
                let middle =
                    [x - 1.0, y + size[1] * dice.between(-0.5, 0.5), size[2] * dice.between(0.0, 1.0)];
                block(middle, [0.3, dice.between(0.2, 1.5), dice.between(0.2, 2.0)], dice.finish(0.02, 1.0))
            };
            self.course.objects.extend((0..8).map(speck));
        }
        for _ in 0..dice.count(0..=4) {
            let middle = [
                dice.between(10.0, 50.0),
                edges[dice.count(0..=1) as usize] * dice.between(1.15, 1.8),
                dice.between(0.8, 3.0),
            ];
            self.course.objects.push(block(
                middle,
                [0.05, dice.between(0.4, 1.2), dice.between(0.4, 1.4)],
                dice.finish(0.5, 1.0),
            ));
        }
    }

    /// What lies beside the road's edge at `y`. Returns where the pavement ends.
    fn roadside(&mut self, y: f32) -> f32 {
        let (side, is_town, walk_m) = (y.signum(), self.dice.chance(0.5), self.dice.between(1.0, 4.0));
        let (stone, steel) = (self.dice.finish(0.1, 0.45), self.dice.finish(0.3, 0.8));
        if is_town || self.dice.chance(0.4) {
            self.along(y + 0.08 * side, 0.05, [0.16, 0.1], stone);
        }
        match self.dice.count(0..=7) {
            4 => [0.55, 0.75].into_iter().for_each(|z| self.along(y + 0.6 * side, z, [0.08, 0.12], steel)),
            0 => self.along(y + side, 0.6, [0.08, 0.3], steel),
            1 => [1.5, 2.9]
                .into_iter()
                .for_each(|aside| self.along(y + aside * side, 0.08, [0.07, 0.16], steel)),
            2 => self.along(y + 1.2 * side, 0.45, [0.4, 0.9], stone),
            3 => [0.5, 1.0].into_iter().for_each(|z| self.along(y + walk_m * side, z, [0.04, 0.05], steel)),
            _ => {}
        }
        let mut x = self.dice.between(0.0, 10.0);
        while x < STREET_M {
            let (length, back) =
                (self.dice.between(6.0, 14.0) + x / 4.0, y + side * (walk_m + self.dice.between(0.0, 2.0)));
            match (is_town, self.dice.count(0..=5)) {
                (true, 0..=4) => self.house([x, x + length], back),
                (_, 0..=2 | 5) => self.tree([x, back + side]),
                _ => {}
            }
            let (dice, at_m) = (&mut self.dice, [x + 3.0, y + 0.6 * side]);
            let heights_m = [0.0, if dice.chance(0.5) { 1.0 } else { dice.between(2.0, 7.0) }];
            self.course.objects.push(Object::Column {
                at_m,
                diameter_m: dice.between(0.05, 0.25),
                heights_m,
                finish: dice.finish(0.05, 0.9),
            });
            x += length;
        }
        y + if is_town { 30.0 * side } else { 0.2 * side }
    }
}

impl Course {
    /// A street along x, with the origin in one of its lanes. By chance it has dappled shade, glare, tar seams,
    /// patches, curbs, rails, snow, leaves and worn paint.
    pub fn random_street(seed: u64) -> Course {
        let mut dice = Dice::new(seed ^ 0x5712_ee70);
        let (lane_m, aside) = (dice.between(2.8, 3.8), dice.between(-0.6, 0.6));
        let edges =
            [-1.0, 1.0].map(|side: f32| aside + side * (lane_m * (0.5 + dice.count(0..=2) as f32) + 0.3));
        let (mut weathering, light) = (Weathering::random(&mut dice, true), dice.light());
        let mut builder =
            Builder { dice, course: Course { floor: Floor::Asphalt, light, ..Course::lawn(seed) } };
        builder.markings(edges, lane_m);
        if builder.dice.chance(0.4) {
            let side = usize::from(builder.dice.chance(0.4));
            weathering.shoulder = (edges[side] - 0.3 * edges[side].signum(), builder.dice.between(0.45, 1.3));
        }
        builder.skyline(edges);
        weathering.paved_m = edges.map(|y| builder.roadside(y));
        for _ in 0..builder.dice.count(0..=6) {
            let place =
                [builder.dice.between(9.0, 60.0), builder.dice.between(edges[0] + 0.9, edges[1] - 0.9)];
            builder.car(place);
        }
        Course { weathering: Some(weathering), ..builder.course }
    }

    /// A few straight lines that pass near the point `ahead_m` along x, on a floor with little texture or none.
    pub(super) fn random_floor(seed: u64, ahead_m: f32) -> Course {
        let mut dice = Dice::new(seed ^ 0xf1_0000);
        let (heading, count) = (
            if dice.chance(0.6) { dice.between(-0.15, 0.15) } else { dice.between(0.0, TAU) },
            dice.count(1..=4),
        );
        let line = |_| {
            let (aside, (sin, cos)) = (dice.between(-0.6, 0.6), libm::sincosf(heading));
            let mut line = Line::curve([ahead_m - 6.0 * cos, -6.0 * sin], heading, 12.0, |_| aside);
            (line.width_m, line.yellow) = (0.012 * libm::expf(dice.between(0.0, 2.1)), dice.chance(0.25));
            line
        };
        let (lines, floor) = ((0..count).map(line).collect(), Floor::ALL[dice.count(0..=2) as usize]);
        let weathering = Weathering {
            grain: dice.between(0.0, 1.0).powi(3),
            spray: 0.0,
            snow: 0.0,
            ..Weathering::random(&mut dice, floor != Floor::Grass)
        };
        let light = Light { overcast: dice.chance(0.6), ..dice.light() };
        Course { seed, floor, lines, objects: Vec::new(), light, weathering: Some(weathering) }
    }

    /// [`Course::random`] on weathered grass or pavement, with white things among its objects.
    pub(crate) fn random_weathered(seed: u64) -> Course {
        let (mut dice, mut course) = (Dice::new(seed ^ 0x1a_7700), Course::random(seed));
        course.floor =
            *[Floor::Asphalt, Floor::Indoor].get(dice.count(0..=6) as usize).unwrap_or(&Floor::Grass);
        course.light =
            Light { shade: if dice.chance(0.3) { dice.between(0.2, 0.8) } else { 0.0 }, ..dice.light() };
        course.weathering =
            dice.chance(0.85).then(|| Weathering::random(&mut dice, course.floor != Floor::Grass));
        for _ in 0..dice.count(1..=6) {
            let (at_m, finish) = ([dice.between(1.5, 6.0), dice.between(-2.5, 2.5)], dice.finish(0.15, 1.0));
            let tinged = |color| Finish { color, ..finish };
            let finish = [finish, finish, tinged([0.9, 0.7, 0.05]), tinged([0.1, 0.25, 0.9])]
                [dice.count(0..=3) as usize];
            course.objects.push(match dice.count(0..=4) {
                1 | 2 => Object::Barrel { at_m },
                0 => Object::Ramp {
                    at_m: [at_m[0] + 2.0, at_m[1]],
                    yaw_rad: dice.between(-0.5, 0.5),
                    size_m: [3.5, dice.between(1.0, 2.7), 0.2],
                    grade: 0.15,
                },
                _ => Object::Column {
                    at_m,
                    diameter_m: dice.between(0.25, 0.6),
                    heights_m: [0.0, dice.between(0.3, 0.9)],
                    finish,
                },
            });
        }
        course
    }
}
