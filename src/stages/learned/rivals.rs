//! The network's own search: the cosines of quarters over the whole range, averaged within surfaces.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use vergence_compute::plan::{Buf, BufId, Kernels, Launch, Memory, Plan, Stage, Worker, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::Network;
use super::arithmetic::{GATE_BITS, HALF, QUARTER, Span, divided, shifted};
use super::compare::{QUARTER_CHANNELS, dot};
use super::features::{Features, MARGIN_CELLS, MARGIN_ROWS, Row, fill_cells};
use crate::Size;
use crate::stages::matching::Range;

/// A cell's cosines are padded to a multiple of this, for vectors.
const PADDED_STEPS: usize = 8;
const MOST_QUARTERS: usize = Size::MAX_SIDE / 4;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; MOST_QUARTERS);
}

/// The disparities of a volume, in whole quarters: the range, and one more at each end for a parabola.
/// It is `Steps` of learned.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Steps {
    first: i32,
    count: i32,
    padded: i32,
    /// The level of the first.
    origin: i32,
}

impl Steps {
    pub fn of(range: Range) -> Self {
        let first = range.min.div_euclid(4) - 1;
        let count = range.max().div_euclid(4) + 2 - first;
        let padded = (count as usize).next_multiple_of(PADDED_STEPS) as i32;
        Self { first, count, padded, origin: first * QUARTER - Span::of(range).zero }
    }

    /// The cosine of quarter `x` in a volume's row, at the step nearest to `level`.
    #[inline(always)]
    pub fn held(self, row: &[i16], x: usize, level: i32) -> i32 {
        row[x * self.padded as usize + shifted(level - self.origin, QUARTER.ilog2()) as usize].into()
    }

    /// The top of the parabola through a cosine and its two neighbors.
    #[inline(always)]
    fn peak(self, cosines: &[i16], at: usize) -> i32 {
        let [low, middle, high] =
            [at.saturating_sub(1), at, (at + 1).min(cosines.len() - 1)].map(|at| i32::from(cosines[at]));
        let offset = divided((high - low) * HALF, (2 * middle - low - high).max(1));
        self.origin + at as i32 * QUARTER + offset.clamp(-HALF, HALF)
    }

    #[inline(always)]
    fn best(self, cosines: &[i16], span: Span) -> Best {
        let first = highest(cosines, |_| true);
        let second = highest(cosines, |at| (at - first.0 as i32).abs() > 1);
        let levels = [first.0, second.0].map(|at| self.peak(cosines, at).clamp(0, span.top) as i16);
        Best { levels, cosines: [first.1, second.1] }
    }
}

/// The first of the highest among the allowed steps, and its cosine.
#[inline(always)]
fn highest(cosines: &[i16], allowed: impl Fn(i32) -> bool) -> (usize, i16) {
    let key = |(at, cosine): (i32, &i16)| {
        i32::from(if allowed(at) { *cosine } else { i16::MIN }) << 16 | !at & 0xffff
    };
    let best = (0..).zip(cosines).map(key).fold(i32::MIN, i32::max);
    (usize::from(!best as u16), (best >> 16) as i16)
}

/// A volume's highest peak, and the highest that is not next to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Best {
    pub levels: [i16; 2],
    pub cosines: [i16; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Rivals {
    pub volume: Buf<i16>,
    pub best: Buf<Best>,
}

impl Rivals {
    pub fn ids(self) -> [BufId; 2] {
        [self.volume.id, self.best.id]
    }
}

/// Each quarter's cosines, with about 13 fractional bits.
pub(super) fn add_volume(plan: &mut Plan, network: Network, units: [Features; 2]) -> Buf<i16> {
    let Size { width, height } = network.quarters;
    let size = Size::new(width * Steps::of(network.range).padded as usize, height);
    let (volume, units) = (plan.buffer("learned volume", size), units.map(|units| units.bytes));
    plan.push(
        "learned volume",
        Volume { network, units, volume },
        &units.map(|units| units.id),
        &[volume.id],
    );
    volume
}

struct Volume {
    network: Network,
    units: [Buf<i8>; 2],
    volume: Buf<i16>,
}

impl Stage for Volume {
    fn reference(&self, memory: &Memory) {
        let (units, steps) = (self.units.map(|units| memory.read(units)), Steps::of(self.network.range));
        let (units, mut volume) = ([&*units[0], &*units[1]], memory.write(self.volume));
        volume.as_mut_slice().par_chunks_mut(self.volume.size.width).enumerate().for_each(|(y, row)| {
            let [left, right] = units.map(|units| Row::<QUARTER_CHANNELS>::of(units, y));
            vectorized!(|_| {
                for (x, cell) in row.chunks_mut(steps.padded as usize).enumerate() {
                    for (step, cosine) in (steps.first..).zip(cell) {
                        *cosine = (dot(left.at(x), right.anywhere(x as i32 - step)) >> 1) as i16;
                    }
                }
            })
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let (Size { width, height }, steps) = (self.network.quarters, Steps::of(self.network.range));
        let launch = self.network.launch(kernels, "learned_volume");
        launch.shape(
            [width.div_ceil(32), height.div_ceil(4), steps.padded as usize / PADDED_STEPS],
            [32, 4, 1],
        );
        launch.input(self.units[0]).input(self.units[1]).output(self.volume).value(steps);
    }
}

/// `gates` is a head, and the first of its four outputs for what comes from the left, the right, above and below.
pub(super) fn add(plan: &mut Plan, network: Network, raw: Buf<i16>, gates: (Features, usize)) -> Rivals {
    let volume = plan.buffer("learned mean volume", raw.size);
    let rivals = Rivals { volume, best: plan.buffer("learned rivals", network.quarters) };
    let reads = [raw.id, gates.0.bytes.id, network.tables.id];
    plan.push("learned rivals", Search { network, raw, gates, rivals }, &reads, &rivals.ids());
    rivals
}

#[derive(Clone, Copy)]
struct Search {
    network: Network,
    raw: Buf<i16>,
    gates: (Features, usize),
    rivals: Rivals,
}

/// The mean of a running mean along a line and of one back, for each of the steps.
#[inline(always)]
fn blend<'a>(out: &mut [i16], steps: usize, cell: impl Fn(usize) -> (&'a [i16], [u8; 2])) {
    #[inline(always)]
    fn step(state: &mut [i16], (values, gates): (&[i16], [u8; 2]), way: usize) {
        for (state, value) in state.iter_mut().zip(values) {
            *state = value + shifted(i32::from(*state - value) * i32::from(gates[way]), GATE_BITS) as i16;
        }
    }
    let mut states = [[0; crate::stages::sgm::MAX_DISPARITIES / 4 + PADDED_STEPS]; 2];
    let [forth, back] = states.each_mut().map(|state| &mut state[..steps]);
    for (at, out) in out.chunks_mut(steps).enumerate() {
        step(forth, cell(at), 0);
        out.copy_from_slice(forth);
    }
    for (at, out) in out.chunks_mut(steps).enumerate().rev() {
        step(back, cell(at), 1);
        out.iter_mut().zip(&*back).for_each(|(out, back)| *out = (*out + back + 1) >> 1);
    }
}

impl Search {
    /// `columns` has a row for each column of quarters.
    fn run(self, memory: &Memory, columns: &mut [i16]) {
        let (Size { height, .. }, steps) = (self.network.quarters, Steps::of(self.network.range));
        let (raw, head) = (&*memory.read(self.raw), &*memory.read(self.gates.0.bytes));
        let (tables, padded) = (&memory.read(self.network.tables)[(0, 0)], steps.padded as usize);
        let gates = |x: usize, y: usize, first: usize| {
            let at = (x + MARGIN_CELLS) * self.gates.0.channels + self.gates.1 + first;
            from_fn(|way| tables.gate(head[(at + way, y + MARGIN_ROWS)]))
        };
        let (mut volume, length) = (memory.write(self.rivals.volume), self.raw.size.width);
        volume.as_mut_slice().par_chunks_mut(length).enumerate().for_each(|(y, row)| {
            vectorized!(|_| blend(row, padded, |x| (&raw.row(y)[x * padded..], gates(x, y, 0))));
        });
        let rows: &Plane<i16> = &volume;
        columns.par_chunks_mut(height * padded).enumerate().for_each(|(x, column)| {
            vectorized!(|_| blend(column, padded, |y| (&rows.row(y)[x * padded..], gates(x, y, 2))));
        });
        let cosines = |x: usize, y: usize| &columns[(x * height + y) * padded..][..padded];
        volume.as_mut_slice().par_chunks_mut(length).enumerate().for_each(|(y, row)| {
            row.chunks_mut(padded).enumerate().for_each(|(x, cell)| cell.copy_from_slice(cosines(x, y)));
        });
        let (volume, span) = (&*volume, Span::of(self.network.range));
        fill_cells(
            &mut memory.write(self.rivals.best),
            #[inline(always)]
            |x, y| steps.best(&volume.row(y)[x * padded..][..steps.count as usize], span),
        );
    }
}

impl Stage for Search {
    fn reference(&self, memory: &Memory) {
        self.run(memory, &mut vec![0; self.raw.size.pixels()]);
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, mut columns) = (*self, vec![0; self.raw.size.pixels()]);
        Some(Box::new(move |memory| stage.run(memory, &mut columns)))
    }

    /// A block takes a line, and a thread two steps in one direction. The directions' rows alternate in `ways`.
    fn cuda(&self, kernels: &mut Kernels) {
        let (Size { width, height }, steps) = (self.network.quarters, Steps::of(self.network.range));
        let both = Size::new(self.raw.size.width, 2 * height);
        let ways =
            ["learned row means", "learned column means"].map(|name| kernels.scratch::<i16>(name, both));
        let passes =
            [("learned_blend_rows", height, self.raw, 0), ("learned_blend_columns", width, ways[0], 2)];
        for ((entry, lines, from, first), to) in passes.into_iter().zip(ways) {
            let launch = self.network.launch(kernels, entry);
            launch.shape([lines, 1, 1], [(steps.padded as usize / 2).next_multiple_of(32), 2, 1]);
            launch.input(self.network.tables).input(self.gates.0.bytes).input(from).output(to).value(steps);
            launch.value([self.gates.0.channels as i32, (self.gates.1 + first) as i32]);
        }
        let launch = self.network.launch(kernels, "learned_rivals").cover(self.network.quarters);
        launch.input(ways[1]).output(self.rivals.volume).output(self.rivals.best);
        launch.value(steps).value(Span::of(self.network.range));
    }
}
