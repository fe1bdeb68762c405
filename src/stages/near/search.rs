//! Seeks each cell along its row, and weighs the best place beyond the range against the best within it.

use std::ops::Range as Span;

use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Plan, Stage, Worker};
use vergence_core::image::Plane;

use super::samples::{FLAT, OVERHANG, WINDOW, bounds};
use super::{Finding, Grid, Kind, PLACES_PER_CELL, SCOUT_EVERY};
use crate::Size;
use crate::stages::body::{Body, IN_LEFT, IN_RIGHT};
use crate::stages::matching::Range;

/// A cost leads if, with `margin` added, it is under `percent` of its rival's.
#[derive(Clone, Copy)]
struct Lead {
    margin: u32,
    percent: u32,
}

/// The margin is what noise gives the best of many equal places, as in a repeating or blank area.
const CLEAR: Lead = Lead { margin: 5, percent: 80 };
const LIKELY: Lead = Lead { margin: 1, percent: 90 };
/// Only a wide lead keeps a cell that lies among near ones.
const WITHIN: Lead = Lead { margin: 1, percent: 60 };
/// The cells that a block of the kernel takes, and the threads that share each one's places.
const BLOCK: [usize; 2] = [30, 8];

impl Lead {
    #[inline(always)]
    fn holds(self, cost: u8, rival: u8) -> bool {
        100 * (u32::from(cost) + self.margin) < self.percent * u32::from(rival)
    }
}

pub(super) fn define(launch: &mut Launch) {
    launch.define("CLEAR_MARGIN", CLEAR.margin).define("CLEAR_PERCENT", CLEAR.percent);
    launch.define("LIKELY_MARGIN", LIKELY.margin).define("LIKELY_PERCENT", LIKELY.percent);
    launch.define("WITHIN_MARGIN", WITHIN.margin).define("WITHIN_PERCENT", WITHIN.percent);
    launch.define("IN_LEFT", IN_LEFT).define("IN_RIGHT", IN_RIGHT);
    launch.define("TILE", BLOCK[0]).define("SLICES", BLOCK[1]);
}

pub(super) fn add(
    plan: &mut Plan,
    samples: [Buf<u8>; 2],
    grid: Grid,
    range: Range,
    body: &Body,
) -> Buf<Finding> {
    let overhang = Size::new(OVERHANG.width * grid.unit_px, OVERHANG.height * grid.unit_px);
    let body = body.table(plan, grid.cells, grid.cell_px(), overhang);
    let findings = plan.buffer("near leads", grid.cells);
    // What lies between infinity and the range is a rival too.
    let shifts = [range.min.min(0) - 1, range.max() + 1].map(|end| end.div_euclid(grid.step_px()));
    let stage = Search { samples, body, grid, shifts, findings };
    plan.push("near search", stage, &[samples[0].id, samples[1].id, body.id], &[findings.id]);
    findings
}

/// The least cost among some places, and the first place that has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Best {
    pub cost: u8,
    pub place: usize,
}

impl Best {
    /// Among no places. No window costs as much.
    pub const NONE: Self = Self { cost: u8::MAX, place: 0 };
}

#[derive(Clone, Copy)]
pub(super) struct Search {
    pub samples: [Buf<u8>; 2],
    pub body: Buf<u8>,
    pub grid: Grid,
    /// The least and the greatest disparity that count as within the range, in places.
    shifts: [i32; 2],
    pub findings: Buf<Finding>,
}

/// A sample of the left image, in the window of cell `(x, y)`.
#[inline(always)]
pub(super) fn left_sample(left: &Plane<u8>, x: usize, y: usize, column: usize, row: usize) -> u8 {
    bounds(left, y, row)[0][PLACES_PER_CELL * x + 2 * column]
}

#[inline(always)]
fn over_window(value: impl Fn(usize, usize) -> u8) -> u8 {
    (0..WINDOW.height).map(|row| (0..WINDOW.width).map(|column| value(column, row)).sum::<u8>()).sum()
}

impl Search {
    /// The places of cell `(x, y)` that are nearer than the range, within it, and behind it.
    #[inline(always)]
    pub fn spans(&self, x: usize, y: usize) -> [Span<usize>; 3] {
        let places = self.grid.places();
        let place = |shift: i32| ((PLACES_PER_CELL * x) as i32 - shift).clamp(0, places as i32) as usize;
        let (first, end) = (place(self.shifts[1]), place(self.shifts[0] - 1));
        [0..first, first..end, end..if y.is_multiple_of(SCOUT_EVERY) { places } else { end }]
    }

    /// The finding of a cell, from the best of each of its spans. `claims` has each place's least cost
    /// to the cells that have it within the range, and `body` is the row of that table.
    #[inline(always)]
    pub fn finding(
        &self,
        left: &Plane<u8>,
        (x, y): (usize, usize),
        [near, within, behind]: [Best; 3],
        claims: &[u8],
        body: &[u8],
    ) -> Finding {
        let found = |kind, best: Best| Finding {
            disparity_px: (((PLACES_PER_CELL * x) as i32 - best.place as i32) * self.grid.step_px()) as i16,
            kind: kind as u16,
        };
        let blank = over_window(|column, row| left_sample(left, x, y, column, row).abs_diff(FLAT));
        // What the right camera cannot see matches somewhere by chance, but that place has a better claim.
        let around = near.place.saturating_sub(2)..(near.place + 2).min(self.grid.places());
        let rival = claims[around].iter().fold(within.cost, |least, claim| least.min(*claim));
        let partners =
            [near.place / PLACES_PER_CELL, near.place.div_ceil(PLACES_PER_CELL).min(body.len() - 1)];
        let may_be_near = within != Best::NONE && partners.iter().all(|x| body[*x] & IN_RIGHT == 0);
        if body[x] & IN_LEFT != 0 {
            Finding::default()
        } else if CLEAR.holds(behind.cost, near.cost.min(within.cost).min(blank)) {
            found(Kind::Behind, behind)
        } else if may_be_near && LIKELY.holds(near.cost, rival) {
            found(if CLEAR.holds(near.cost, rival) { Kind::Near } else { Kind::Likely }, near)
        } else if WITHIN.holds(within.cost, near.cost.min(behind.cost).min(blank)) {
            found(Kind::Within, within)
        } else {
            Finding::default()
        }
    }
}

impl Stage for Search {
    fn reference(&self, memory: &Memory) {
        use rayon::prelude::*;
        let (left, right) = (&*memory.read(self.samples[0]), &*memory.read(self.samples[1]));
        let (body, mut findings) = (&*memory.read(self.body), memory.write(self.findings));
        findings.as_mut_slice().par_chunks_mut(self.grid.cells.width).enumerate().for_each(
            |(y, findings)| {
                let cost = |x, place: usize| {
                    over_window(|column, row| {
                        let (sample, [least, greatest]) =
                            (left_sample(left, x, y, column, row), bounds(right, y, row));
                        sample.abs_diff(sample.clamp(least[place + 2 * column], greatest[place + 2 * column]))
                    })
                };
                let mut claims = vec![u8::MAX; self.grid.places()];
                for x in 0..findings.len() {
                    let [_, within, _] = self.spans(x, y);
                    within.for_each(|place| claims[place] = claims[place].min(cost(x, place)));
                }
                for (x, finding) in findings.iter_mut().enumerate() {
                    let best =
                        |span: Span<usize>| span.map(|place| Best { cost: cost(x, place), place }).min();
                    let bests = self.spans(x, y).map(|span| best(span).unwrap_or(Best::NONE));
                    *finding = self.finding(left, (x, y), bests, &claims, body.row(y));
                }
            },
        );
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let (launch, cells) = (self.grid.launch(kernels, "near_search"), self.grid.cells);
        launch.shape([cells.width.div_ceil(BLOCK[0]), cells.height, 1], [32, BLOCK[1], 1]);
        launch.input(self.samples[0]).input(self.samples[1]).input(self.body).output(self.findings);
        launch.value(self.shifts[0]).value(self.shifts[1]);
    }

    fn cpu(&self) -> Option<Worker> {
        Some(super::cpu::worker(*self))
    }
}
