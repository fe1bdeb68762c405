//! A plain planner drives on the local map alone, through lanes with barrels, potholes, gates and ramps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f32::consts::{PI, TAU};

use ndarray::Array2;
use rayon::prelude::*;
use vergence::ground::Cell;
use vergence::mapping::LocalMap;
use vergence_render::{Line, Object, Surface};

use super::*;

const SIZE: Size = Size::new(640, 360);
const RADIUS_M: f32 = 0.2;
const HEIGHT_M: f32 = 1.5;
const LENGTH_M: f32 = 13.5;
const HALF_LANE_M: f32 = 1.7;
const STEP_M: f32 = 0.2;
const TURN_RAD: f32 = 0.2;
/// Its turn changes by at most this from frame to frame, which is 15 rad/s².
const JERK_RAD: f32 = 0.15;
const MOST_FRAMES: usize = 140;
/// After so many frames without a step, it goes back by so many steps, since what blocks it may lie under its view.
const WAITING_FRAMES: u32 = 4;
const BACKING_STEPS: u32 = 4;
/// Unknown ground within this many cells is under its view, and will stay unknown.
const BLIND_CELLS: f32 = 9.0;
const SETTINGS: &str = "local_map = { size_m = 10, footprint_m = 0.2, start_clear_m = 1.1 }";

/// A winding lane with one thing of each kind in it, in any order. Each but the ramp leaves a way past it.
fn course(seed: u64) -> Course {
    let mut dice = fastrand::Rng::with_seed(seed);
    let (sway, mut kinds, mut x) = (dice.f32() - 0.5, [0, 1, 2, 3], 1.6);
    let middle = move |x: f32| sway * (0.35 * x).sin();
    let line = |aside: f32| Line::curve([-3.0, aside], 0.0, LENGTH_M + 9.0, move |along| middle(along - 3.0));
    dice.shuffle(&mut kinds);
    let objects = kinds.map(|kind| {
        let (room_m, side) = (if kind == 3 { 4.0 } else { 2.5 }, if dice.bool() { 1.0 } else { -1.0 });
        x += room_m;
        let beside = |aside: f32| [x - room_m / 2.0, middle(x - room_m / 2.0) + side * aside];
        match kind {
            0 => Object::Barrel { at_m: beside(0.7 * dice.f32()) },
            1 => Object::Pothole {
                at_m: beside(0.7 * dice.f32()),
                diameter_m: 0.6 + 0.3 * dice.f32(),
                depth_m: 0.25,
            },
            2 => Object::Gate {
                at_m: beside(0.7),
                yaw_rad: 0.0,
                span_m: 2.0,
                clearance_m: 0.5 + 0.6 * dice.f32(),
            },
            _ => Object::Ramp {
                at_m: beside(0.0),
                yaw_rad: 0.0,
                size_m: [3.0, 2.7, 0.15],
                grade: 0.12 + 0.06 * dice.f32(),
            },
        }
    });
    Course {
        lines: vec![line(HALF_LANE_M), line(-HALF_LANE_M)],
        objects: objects.to_vec(),
        ..Course::lawn(seed)
    }
}

/// The offsets of the cells within so many of one.
fn disc(reach: f32) -> impl Iterator<Item = [isize; 2]> {
    let side = reach as isize;
    (-side..=side)
        .flat_map(move |row| (-side..=side).map(move |column| [row, column]))
        .filter(move |[row, column]| ((row * row + column * column) as f32) <= reach * reach)
}

fn shifted([row, column]: [usize; 2], [down, across]: [isize; 2]) -> [usize; 2] {
    [row.wrapping_add_signed(down), column.wrapping_add_signed(across)]
}

/// The heading of the cheapest way to the far edge of the map. It counts on what is not yet known, at a price.
fn heading(map: &LocalMap) -> Option<f32> {
    let (cells, [x, y, _]) = (map.cells(), map.odom_from_body());
    let start = map.index([x, y])?;
    let mut prices = Array2::from_elem(cells.dim(), 1u32);
    for ((row, column), &cell) in cells.indexed_iter().filter(|(_, cell)| **cell != Cell::Free as u8) {
        let is_unsure = cell == Cell::Unknown as u8 || cell == Cell::Open as u8;
        let rings = match (is_unsure, (row as f32 - start[0] as f32).hypot(column as f32 - start[1] as f32)) {
            (false, _) => [(3.2, 10_000), (5.5, 12)],
            (true, ..BLIND_CELLS) => [(2.9, 200), (4.0, 8)],
            (true, _) => [(0.0, 8), (3.2, 6)],
        };
        for (reach, price) in rings {
            disc(reach).for_each(|offset| {
                _ = prices.get_mut(shifted([row, column], offset)).map(|own| *own = price.max(*own))
            });
        }
    }
    let (mut parents, mut open) =
        (Array2::from_elem(cells.dim(), None), BinaryHeap::from([(Reverse(0), start, start)]));
    while let Some((Reverse(cost), cell, parent)) = open.pop() {
        if parents[cell].is_some() {
            continue;
        }
        parents[cell] = Some(parent);
        if cell[1] + 1 == cells.ncols() {
            let way: Vec<_> =
                std::iter::successors(Some(cell), |&cell| parents[cell].filter(|_| cell != start)).collect();
            let aim = way[way.len().saturating_sub(5)];
            return Some((aim[0] as f32 - start[0] as f32).atan2(aim[1] as f32 - start[1] as f32));
        }
        for offset in disc(2.3).filter(|&offset| shifted(cell, offset)[1].saturating_add(5) >= start[1]) {
            let length = (10.0 * (offset[0] as f32).hypot(offset[1] as f32)) as u32;
            open.extend(
                prices
                    .get(shifted(cell, offset))
                    .map(|price| (Reverse(cost + price * length), shifted(cell, offset), cell)),
            );
        }
    }
    None
}

/// The points of the robot's disc, and of a margin around it.
fn under([x, y]: [f32; 2], radius_m: f32) -> impl Iterator<Item = [f32; 2]> {
    disc(radius_m / 0.02).map(move |[row, column]| [x + 0.02 * column as f32, y + 0.02 * row as f32])
}

/// Whether it reached the end. It panics if the robot hits a thing or touches a line.
fn drive(seed: u64) -> bool {
    let (course, mut rover) = (course(seed), Rover::new(config(SIZE, &[Output::LocalMap], SETTINGS)));
    let (scene, [mut x, mut y, mut yaw]) = (Scene::new(&course), [0f32; 3]);
    let (mut waited, mut turn) = (0, 0f32);
    for frame in 1..=MOST_FRAMES {
        for spot in under([x, y], RADIUS_M).map(|point| scene.top_down(point, HEIGHT_M)) {
            assert!(
                matches!(spot.surface, Surface::Grass | Surface::Ramp),
                "seed {seed}: {:?} at {x}, {y}",
                spot.surface
            );
        }
        if x > LENGTH_M {
            println!("seed {seed}: finished in {frame} frames");
            return true;
        }
        let ground = |ahead: f32, left: f32| {
            scene
                .top_down(
                    [x + ahead * yaw.cos() - left * yaw.sin(), y + ahead * yaw.sin() + left * yaw.cos()],
                    HEIGHT_M,
                )
                .height_m
        };
        let tilt =
            |ahead: f32, left: f32| ((ground(ahead, left) - ground(-ahead, -left)) / (2.0 * RADIUS_M)).atan();
        let (climb, lean) = (tilt(RADIUS_M, 0.0), tilt(0.0, RADIUS_M));
        assert!(climb.abs().max(lean.abs()) < 0.3, "seed {seed}: a step at {x}, {y}");
        let position = [
            x - climb * yaw.cos() + lean * yaw.sin(),
            y - climb * yaw.sin() - lean * yaw.cos(),
            ground(0.0, 0.0) + 1.0,
        ];
        let results = rover.look(&course, &Viewpoint::new(position, yaw, 0.4 - climb, lean));

        let map = results.local_map().unwrap();
        let [own_x, own_y, own_yaw] = map.odom_from_body().map(|value| value as f32);
        let wanted = (heading(&map).unwrap_or(0.0) - own_yaw + PI).rem_euclid(TAU) - PI;
        let is_free = |turn: f32, step_m: f32| {
            let next = [own_x + step_m * (own_yaw + turn).cos(), own_y + step_m * (own_yaw + turn).sin()];
            under(next, RADIUS_M + 0.02).all(|point| map.cell_at(point.map(f64::from)) == Cell::Free)
        };
        let is_backing = waited >= WAITING_FRAMES;
        let aims = if is_backing { [0.0; 3] } else { [wanted.clamp(-TURN_RAD, TURN_RAD), 0.0, turn] };
        let turns = aims.map(|aim| aim.clamp(turn - JERK_RAD, turn + JERK_RAD));
        let steps_m = [STEP_M, 0.4 * STEP_M].map(|step_m| if is_backing { -step_m } else { step_m });
        let mut ways = steps_m.into_iter().flat_map(|step_m| turns.map(|turn| (turn, step_m)));
        let way = ways.find(|&(turn, step_m)| {
            (is_backing || (wanted - turn).abs() < 2.0 * TURN_RAD) && is_free(turn, step_m)
        });
        let step_m;
        (turn, step_m) = way.unwrap_or((turns[0], 0.0));
        waited = if step_m > 0.0 { 0 } else { (waited + 1) % (WAITING_FRAMES + BACKING_STEPS) };
        for object in &course.objects {
            if let Object::Ramp { at_m: [middle_x, middle_y], .. } = *object
                && (middle_x + 0.8..middle_x + 1.0).contains(&x)
            {
                let cells = (-14..=14).flat_map(|along| {
                    (-11..=11)
                        .map(move |aside| [middle_x + 0.1 * along as f32, middle_y + 0.1 * aside as f32])
                });
                let ground = cells.filter(|point| map.cell_at(point.map(f64::from)).is_ground()).count();
                println!("seed {seed}: {} % of the ramp is ground", 100 * ground / (29 * 23));
            }
        }
        if frame == MOST_FRAMES {
            println!("seed {seed}: stuck at {x:.1}, {y:.1} among {:?}{}", course.objects, drawn(&map));
        }
        yaw += turn;
        (x, y) = (x + step_m * yaw.cos(), y + step_m * yaw.sin());
    }
    false
}

#[test]
fn a_planner_gets_through_a_few_courses() {
    assert!((0..2).into_par_iter().all(drive));
}

#[test]
#[ignore = "takes minutes on two cores"]
fn a_planner_hits_nothing_in_fifty_courses_and_finishes_most() {
    let seeds = crate::ground::chosen_settings_and_seed().1..;
    let finished = seeds.take(50).collect::<Vec<_>>().into_par_iter().filter(|&seed| drive(seed)).count();
    println!("{finished} of 50 are finished");
    assert!(finished >= 45);
}
