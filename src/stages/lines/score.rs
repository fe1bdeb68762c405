//! Each pixel's log odds of being paint: the sum of its cues' points.

use std::sync::Arc;

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::candidates::visit_row;
use super::cues::{CUE_COUNT, Cues};
use super::network::{self, Unit};
use super::pyramid::{Pyramid, Stack};
use super::ridge::{self, RUN, Ridge};
use super::scene::Scene;
use super::{ColorMap, upright};
use crate::Size;
use crate::stages::windows::{fill_from_windows, window};

/// Points in one unit of log odds.
pub(crate) const POINTS_PER_LOGIT: i32 = 16;
/// The byte of even odds.
pub(crate) const EVEN: i32 = 128;
/// Scores end this far from even.
pub(crate) const MAX_POINTS: i32 = 6 * POINTS_PER_LOGIT;
/// The score of a pixel that is on no ridge.
pub(crate) const NO_RIDGE: u8 = (EVEN - MAX_POINTS) as u8;
/// Neighbors pull a score no lower than this, or thin lines would vanish.
pub(super) const NEIGHBOR_FLOOR: u8 = (EVEN - 4 * POINTS_PER_LOGIT) as u8;

/// The table of points: a row for each cue, and a column for each of its bytes.
pub(crate) const POINTS_SIZE: Size = Size::new(256, CUE_COUNT);

/// The sum of the points.
#[inline(always)]
pub(crate) fn total(points: &Plane<i16>, cues: &Cues) -> i32 {
    let rows = points.as_slice().as_chunks::<256>().0;
    let mut total = 0;
    for (row, cue) in rows[..CUE_COUNT].iter().zip(cues) {
        total += i32::from(row[usize::from(*cue)]);
    }
    total
}

/// The score's byte.
#[inline(always)]
pub(crate) fn score(points: &Plane<i16>, cues: &Cues) -> u8 {
    (EVEN + total(points, cues).clamp(-MAX_POINTS, MAX_POINTS)) as u8
}

/// Whether a ridge that is not clear can have more than the lowest score. In the built-in map it cannot.
fn heeds_grain(points: &Plane<i16>) -> bool {
    let most = |cue: usize| points.row(cue).iter().copied().fold(i16::MIN, i16::max);
    (0..CUE_COUNT - 1).map(most).chain([points[(0, CUE_COUNT - 1)]]).map(i32::from).sum::<i32>() > -MAX_POINTS
}

fn score_row(
    scene: &Scene,
    points: &Plane<i16>,
    which: (usize, bool),
    search: &dyn Fn(isize) -> [Ridge; RUN],
    row: &mut [u8],
) {
    row.fill(NO_RIDGE);
    visit_row(scene, which, search, &mut |columns, batch| {
        for (lane, x) in columns.iter().enumerate() {
            row[*x as usize] = score(points, &batch.cues(lane));
        }
    });
}

/// Half a pixel's own score, and half the 1-2-1 mean around it.
#[inline(always)]
pub(crate) fn smoothed(scores: &Plane<u8>, x: usize, y: usize) -> u8 {
    smoothed_of(window(scores, x, y))
}

#[inline(always)]
fn smoothed_of([a, b, c, d, own, f, g, h, i]: [u8; 9]) -> u8 {
    let at = |score: u8| u16::from(score.max(NEIGHBOR_FLOOR));
    let around = at(a) + at(c) + at(g) + at(i) + 2 * (at(b) + at(d) + at(f) + at(h)) + 4 * at(own);
    ((16 * u16::from(own) + around + 16) / 32) as u8
}

#[derive(Clone, Copy)]
struct Score {
    pyramid: Pyramid,
    bands: Buf<i32>,
    points: Buf<i16>,
    units: Buf<Unit>,
    scales: usize,
    grain: bool,
    raw: Buf<u8>,
    scores: Buf<u8>,
}

/// Appends the search for upright edges and the scoring, and returns the smoothed scores.
pub(super) fn add(plan: &mut Plan, pyramid: Pyramid, map: &ColorMap) -> Buf<u8> {
    let (bands, scales, points) = (upright::add(plan, pyramid), map.scales(), map.points());
    let (grain, points) = (heeds_grain(&points), plan.table("cue points", POINTS_SIZE, move || points));
    let row = Size::new(network::UNITS, 1);
    let units = plan
        .table("line network", row, move || Arc::new(Plane::from_vec(row, network::BUILT_IN.units.to_vec())));
    let (raw, scores) =
        (plan.buffer("raw line scores", pyramid.size), plan.buffer("line scores", pyramid.size));
    let reads = [pyramid.looks.id, pyramid.saliences.id, bands.id, points.id, units.id];
    plan.push(
        "ridge cues",
        Score { pyramid, bands, points, units, scales, grain, raw, scores },
        &reads,
        &[raw.id, scores.id],
    );
    scores
}

impl Score {
    fn with_scene(&self, memory: &Memory, work: impl FnOnce(&Scene, &Plane<i16>, &mut Plane<u8>)) {
        let (looks, saliences) = (memory.read(self.pyramid.looks), memory.read(self.pyramid.saliences));
        let bands = memory.read(self.bands);
        let scene = Scene {
            looks: Stack::new(&looks),
            saliences: Stack::new(&saliences),
            upright_bands: bands.as_slice(),
        };
        work(&scene, &memory.read(self.points), &mut memory.write(self.raw));
    }
}

impl Stage for Score {
    fn reference(&self, memory: &Memory) {
        self.with_scene(memory, |scene, points, raw| {
            for (y, row) in raw.as_mut_slice().chunks_mut(self.raw.size.width).enumerate() {
                let width = row.len() as isize;
                let at = |x| {
                    if x < width {
                        ridge::search(scene.saliences, self.scales, x, y as isize)
                    } else {
                        Ridge::NONE
                    }
                };
                let search = |start: isize| std::array::from_fn(|offset| at(start + offset as isize));
                score_row(scene, points, (y, true), &search, row);
            }
            memory.write(self.scores).fill_with(|x, y| smoothed(raw, x, y));
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = super::launch(kernels, "ridge_cues_score").cover(self.raw.size);
        launch.input(self.pyramid.looks).input(self.pyramid.saliences).input(self.bands).input(self.points);
        launch.input(self.units).output(self.raw).value(self.scales as i32).value(i32::from(self.grain));
        super::launch(kernels, "ridge_cues_smooth").cover(self.raw.size).input(self.raw).output(self.scores);
    }

    fn cpu(&self) -> Option<Worker> {
        let stage = *self;
        Some(Box::new(move |memory| {
            stage.with_scene(memory, |scene, points, raw| {
                raw.as_mut_slice().par_chunks_mut(stage.raw.size.width).enumerate().for_each(|(y, row)| {
                    let search = |start| {
                        vectorized!(|_| ridge::search_run(scene.saliences, stage.scales, start, y as isize))
                    };
                    score_row(scene, points, (y, stage.grain), &search, row);
                });
                fill_from_windows(raw, &mut memory.write(stage.scores), smoothed_of);
            });
        }))
    }
}
