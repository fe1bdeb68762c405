//! A round on quarters: what the hourglass is shown, and the level that its head chooses.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, BufId, Kernels, Launch, Memory, Plan, Stage, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::Network;
use super::arithmetic::{QUARTER, Span, around, extremes, four, pick, shifted, window};
use super::compare::{Cover, PROBES, QUARTER_CHANNELS, Rows, Views};
use super::features::{Channels, Features, MARGIN_CELLS, MARGIN_ROWS, Row, fill_cells};
use super::rivals::{Best, Rivals, Steps};
use super::start::{Half, Quarter, Start};

const QUARTER_CANDIDATES: usize = 10;
/// After a logit for each candidate, a head has a correction, a weight, and the gates of the fit and of the
/// next round's search.
const CORRECTION: usize = QUARTER_CANDIDATES;
const FIT_WEIGHT: usize = CORRECTION + 1;
const FIT_GATES: usize = FIT_WEIGHT + 1;
pub(super) const NEXT_GATES: usize = FIT_GATES + 4;
const QUARTER_EVIDENCE: usize = 48;
const STATE_CHANNELS: usize = 48;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; QUARTER_CANDIDATES, FIT_WEIGHT, FIT_GATES, QUARTER_EVIDENCE, STATE_CHANNELS);
}

/// A quarter's level, and its part in the fit of planes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Choice {
    pub level: i32,
    pub weight: i32,
    /// For what comes from the left, the right, above and below.
    pub gates: [u8; 4],
}

/// What a round leaves.
#[derive(Clone, Copy)]
pub(super) struct Round {
    /// The hourglass's output.
    pub state: Features,
    pub chosen: Buf<Choice>,
    /// The levels of the planes.
    pub estimate: Buf<i16>,
}

#[derive(Clone, Copy)]
pub(super) struct Inputs {
    pub views: Views,
    pub features: Features,
    pub start: Start,
    pub rivals: Rivals,
    /// Before the first round, SGM's base stands for the choice and for the estimate.
    pub last: Option<Round>,
}

/// The planes that a quarter's candidates come from.
struct Sources<'a> {
    halves: &'a Plane<Half>,
    quarters: &'a Plane<Quarter>,
    best: &'a Plane<Best>,
    last: Option<(&'a Plane<Choice>, &'a Plane<i16>)>,
}

impl Sources<'_> {
    /// The estimate comes first, and the extremes of SGM's four halves last.
    #[inline(always)]
    fn candidates(&self, x: usize, y: usize) -> [i32; QUARTER_CANDIDATES] {
        let Quarter { fills, base, .. } = self.quarters[(x, y)];
        let (chosen, estimate) = self
            .last
            .map_or((base, base), |(chosen, estimate)| (chosen[(x, y)].level, estimate[(x, y)].into()));
        let ([best, second], [left, right, above, below]) =
            (self.best[(x, y)].levels.map(i32::from), fills.map(i32::from));
        let [least, most] = extremes(four(x, y, |x, y| self.halves[(x, y)].level.into()));
        [estimate, chosen, best, second, left, right, above, below, least, most]
    }

    #[inline(always)]
    fn estimates(&self, x: usize, y: usize) -> [i32; 9] {
        match self.last {
            Some((_, estimate)) => window(estimate, x, y, i32::from),
            None => window(self.quarters, x, y, |quarter| quarter.base),
        }
    }
}

impl Inputs {
    fn source_ids(self) -> Vec<BufId> {
        let last = self.last.into_iter().flat_map(|last| [last.chosen.id, last.estimate.id]);
        self.start.ids().into_iter().chain([self.rivals.best.id]).chain(last).collect()
    }

    fn with_sources(self, memory: &Memory, work: impl FnOnce(&Sources<'_>)) {
        let last = self.last.map(|last| (memory.read(last.chosen), memory.read(last.estimate)));
        work(&Sources {
            halves: &memory.read(self.start.halves),
            quarters: &memory.read(self.start.quarters),
            best: &memory.read(self.rivals.best),
            last: last.as_ref().map(|(chosen, estimate)| (&**chosen, &**estimate)),
        })
    }

    /// The first round's kernel takes no `last`.
    fn launch<'a>(
        self,
        network: Network,
        kernels: &'a mut Kernels,
        entries: [&'static str; 2],
    ) -> &'a mut Launch {
        let launch = network.launch(kernels, entries[usize::from(self.last.is_some())]);
        launch
            .shape([network.quarters.width.div_ceil(32), network.quarters.height.div_ceil(2), 1], [32, 2, 1]);
        if let Some(last) = self.last {
            launch.input(last.chosen).input(last.estimate);
        }
        launch.input(self.start.halves).input(self.start.quarters).input(self.rivals.best);
        launch.input(network.tables).value(Span::of(network.range))
    }
}

/// The left image's features, the evidence, and the last round's state.
pub(super) fn add_evidence(plan: &mut Plan, network: Network, inputs: Inputs) -> Features {
    let evidence = QUARTER_CHANNELS..QUARTER_CHANNELS + QUARTER_EVIDENCE;
    let channels = evidence.end + inputs.last.map_or(0, |_| STATE_CHANNELS);
    let out =
        Features::new(plan, "learned quarter evidence", network.quarters, channels).with_signed(evidence);
    let mut reads = inputs.source_ids();
    reads.extend(inputs.views.ids().into_iter().chain(inputs.last.map(|last| last.state.bytes.id)));
    reads.extend([inputs.features.bytes.id, inputs.rivals.volume.id, network.tables.id]);
    plan.push("learned quarter evidence", Evidence { network, inputs, out }, &reads, &[out.bytes.id]);
    out
}

struct Evidence {
    network: Network,
    inputs: Inputs,
    out: Features,
}

impl Stage for Evidence {
    fn reference(&self, memory: &Memory) {
        let Self { network, inputs, out } = *self;
        let (span, steps) = (Span::of(network.range), Steps::of(network.range));
        let (views, state) =
            (inputs.views.read(memory), inputs.last.map(|last| memory.read(last.state.bytes)));
        let (views, state) = (views.each_ref().map(|plane| &**plane), state.as_deref());
        let (features, volume) = (&*memory.read(inputs.features.bytes), &*memory.read(inputs.rivals.volume));
        let tables = &memory.read(network.tables)[(0, 0)];
        inputs.with_sources(memory, |sources| {
            out.fill_rows(&mut memory.write(out.bytes), |y, row| {
                vectorized!(|_| {
                    let rows = [Rows::of(views, span, 2 * y), Rows::of(views, span, 2 * y + 1)];
                    let mut cover = Cover::new(out.size.width, QUARTER);
                    for (x, cell) in row.chunks_mut(out.channels).enumerate().rev() {
                        let (candidates, mut cell) = (sources.candidates(x, y), Channels(cell));
                        let (estimate, halves) = (candidates[0], four(x, y, |x, y| sources.halves[(x, y)]));
                        cell.copy(Row::<QUARTER_CHANNELS>::of(features, y).at(x));
                        cell.signed::<7>(from_fn(|i| tables.squash(candidates[1 + i] - estimate)));
                        cell.signed(halves.map(|half| tables.squash(i32::from(half.level) - estimate)));
                        cell.squashed(tables, around(sources.estimates(x, y)));
                        add_pooled_cosines(&mut cell, &rows, x, candidates);
                        let [best, second] = sources.best[(x, y)].cosines.map(i32::from);
                        let leads = [second, steps.held(volume.row(y), x, estimate)]
                            .map(|other| tables.squash((best - other) >> 3));
                        cell.signed([best >> 7, leads[0], leads[1]]);
                        cell.signed(cover.of(span.lands(x, QUARTER, estimate), tables));
                        cell.signed(halves.map(|half| half.sure.into()));
                        cell.signed(sources.quarters[(x, y)].reasons.map(i32::from));
                        if let Some(state) = state {
                            cell.copy(Row::<STATE_CHANNELS>::of(state, y).at(x));
                        }
                    }
                })
            });
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { network, inputs, out } = *self;
        let launch = inputs.launch(network, kernels, ["learned_first_evidence", "learned_later_evidence"]);
        let [left, right] = inputs.views.units;
        launch.input(left.bytes).input(right.bytes).input(inputs.features.bytes).input(inputs.rivals.volume);
        launch.value(Steps::of(network.range)).output(out.bytes);
        if let Some(last) = inputs.last {
            launch.input(last.state.bytes);
        }
    }
}

/// The means over a quarter's halves, with 6 fractional bits.
#[inline(always)]
fn add_pooled_cosines<const N: usize>(cell: &mut Channels, rows: &[Rows<'_>; 2], x: usize, levels: [i32; N]) {
    let mut sums = ([0; N], [0; PROBES]);
    for half in 0..4 {
        let cosines = rows[half / 2].cosines(2 * x + half % 2, levels);
        sums.0.iter_mut().zip(cosines.0).for_each(|(sum, cosine)| *sum += cosine);
        sums.1.iter_mut().zip(cosines.1).for_each(|(sum, cosine)| *sum += cosine);
    }
    cell.signed(sums.0.map(|sum| shifted(sum, 16)));
    cell.signed(sums.1.map(|sum| shifted(sum, 16)));
}

pub(super) fn add_choice(plan: &mut Plan, network: Network, inputs: Inputs, head: Features) -> Buf<Choice> {
    let (out, mut reads) = (plan.buffer("learned quarter choices", network.quarters), inputs.source_ids());
    reads.extend([head.bytes.id, network.tables.id]);
    plan.push("learned quarter choices", Choosing { network, inputs, head, out }, &reads, &[out.id]);
    out
}

struct Choosing {
    network: Network,
    inputs: Inputs,
    head: Features,
    out: Buf<Choice>,
}

impl Stage for Choosing {
    fn reference(&self, memory: &Memory) {
        let (heads, tables) = (&*memory.read(self.head.bytes), &memory.read(self.network.tables)[(0, 0)]);
        let top = Span::of(self.network.range).top;
        self.inputs.with_sources(memory, |sources| {
            fill_cells(
                &mut memory.write(self.out),
                #[inline(always)]
                |x, y| {
                    let head = &heads.row(y + MARGIN_ROWS)[(x + MARGIN_CELLS) * self.head.channels..];
                    let level =
                        pick(tables.odds(head), sources.candidates(x, y)) + i32::from(head[CORRECTION]);
                    let gates = from_fn(|side| tables.gate(head[FIT_GATES + side]));
                    Choice { level: level.clamp(0, top), weight: tables.weight(head[FIT_WEIGHT]), gates }
                },
            );
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch =
            self.inputs.launch(self.network, kernels, ["learned_first_choice", "learned_later_choice"]);
        launch.input(self.head.bytes).value(self.head.channels as i32).output(self.out);
    }
}
