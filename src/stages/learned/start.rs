//! SGM's answer on halves and on quarters, with its holes filled.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, BufId, Kernels, Launch, Memory, Plan, Stage, Worker, constants};
use vergence_core::image::Plane;

use super::Network;
use super::arithmetic::{four, pick};
use crate::Size;
use crate::stages::matching::{Match, Reason};

/// Above every level.
const MISSING: i16 = i16::MAX;
/// The reasons that the network is told.
const TOLD: [Reason; 4] = [Reason::NoTexture, Reason::Ambiguous, Reason::Occluded, Reason::OutOfRange];
/// The cells whose presence a word holds.
const WORD_CELLS: usize = u32::BITS as usize;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; MISSING);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Half {
    /// In a hole it is the background's.
    pub level: i16,
    /// 0 in a hole, and more with SGM's confidence.
    pub sure: i16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub(super) struct Quarter {
    /// The nearest measured level to the left, to the right, above and below.
    pub fills: [i16; 4],
    /// The level of most of the cell.
    pub base: i32,
    /// Twice the count of each of [`TOLD`].
    pub reasons: [u8; 4],
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub halves: Buf<Half>,
    pub quarters: Buf<Quarter>,
}

impl Start {
    pub fn ids(self) -> [BufId; 2] {
        [self.halves.id, self.quarters.id]
    }
}

pub(super) fn add(plan: &mut Plan, network: Network, sgm: Buf<Match>) -> Start {
    let halves = plan.buffer("learned start halves", network.halves());
    let start = Start { halves, quarters: plan.buffer("learned start quarters", network.quarters) };
    plan.push("learned start", Starting { network, sgm, start }, &[sgm.id], &start.ids());
    start
}

#[derive(Clone, Copy)]
struct Starting {
    network: Network,
    sgm: Buf<Match>,
    start: Start,
}

/// Gives each half's sides the nearest measured level, where they hold its own.
fn spread(sides: &mut Plane<[i16; 4]>) {
    let Size { width, height } = sides.size();
    let mut take = |to: (usize, usize), from: (usize, usize), side: usize| {
        if sides[to][side] == MISSING {
            sides[to][side] = sides[from][side];
        }
    };
    for y in 0..height {
        (1..width).for_each(|x| take((x, y), (x - 1, y), 0));
        (1..width).rev().for_each(|x| take((x - 1, y), (x, y), 1));
    }
    for y in 1..height {
        (0..width).for_each(|x| take((x, y), (x, y - 1), 2));
        (0..width).for_each(|x| take((x, height - 1 - y), (x, height - y), 3));
    }
}

impl Starting {
    fn run(self, memory: &Memory, sides: &mut Plane<[i16; 4]>) {
        let sgm = &*memory.read(self.sgm);
        let pixels = |x, y| four(x, y, |x, y| sgm.clamped(x as isize, y as isize));
        sides.par_fill_with(|x, y| {
            let pixels = pixels(x, y);
            let valid = pixels.map(|found| i32::from(found.is_valid()));
            [if valid == [0; 4] {
                MISSING
            } else {
                pick(valid, pixels.map(|found| found.level.into())) as i16
            }; 4]
        });
        spread(sides);
        let (sides, mut halves) = (&*sides, memory.write(self.start.halves));
        halves.par_fill_with(|x, y| {
            let [left, right, above, below] = sides[(x, y)];
            let level = [left.min(right), above.min(below)].into_iter().find(|level| *level != MISSING);
            let sure = pixels(x, y)
                .map(|found| if found.is_valid() { i16::from(found.confidence) + 128 } else { 0 });
            Half { level: level.unwrap_or(0), sure: sure.iter().sum::<i16>() >> 5 }
        });
        let halves = &*halves;
        memory.write(self.start.quarters).par_fill_with(|x, y| {
            let base = pick([1; 4], four(x, y, |x, y| halves[(x, y)].level.into()));
            let pixels = four(x, y, pixels);
            let count =
                |told| pixels.as_flattened().iter().filter(|found| found.reason == told as u8).count();
            let fills = sides[(2 * x, 2 * y)].map(|level| if level == MISSING { base as i16 } else { level });
            Quarter { fills, base, reasons: TOLD.map(|told| 2 * count(told) as u8) }
        });
    }
}

impl Stage for Starting {
    fn reference(&self, memory: &Memory) {
        self.run(memory, &mut Plane::new(self.network.halves()));
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, mut sides) = (*self, Plane::new(self.network.halves()));
        Some(Box::new(move |memory| stage.run(memory, &mut sides)))
    }

    /// Bits say which halves were measured, so that the nearest one is found in a few words.
    fn cuda(&self, kernels: &mut Kernels) {
        let size = self.network.halves();
        let words = Size::new(size.width.div_ceil(WORD_CELLS), size.height.div_ceil(WORD_CELLS));
        let measured = kernels.scratch::<[u32; 2]>("learned measured", size);
        let in_rows = kernels.scratch::<u32>("learned row bits", Size::new(words.width, size.height));
        let in_columns = kernels.scratch::<u32>("learned column bits", Size::new(size.width, words.height));
        let launch = self.network.launch(kernels, "learned_measured");
        launch.shape([words.width, words.height, 1], [WORD_CELLS, WORD_CELLS, 1]);
        launch.input(self.sgm).output(measured).output(in_rows).output(in_columns);
        let launch = self.network.launch(kernels, "learned_start");
        launch.shape([words.width, size.height.div_ceil(8), 1], [16, 2, 8]);
        launch
            .input(measured)
            .input(in_rows)
            .input(in_columns)
            .output(self.start.halves)
            .output(self.start.quarters);
    }
}
