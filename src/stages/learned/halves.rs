//! Each half chooses between SGM's level and those of the quarters around it.

use std::array::from_fn;

use vergence_compute::plan::{Buf, BufId, Kernels, Launch, Memory, Plan, Stage, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::Plane;

use super::Network;
use super::arithmetic::{HALF, Span, pick, shifted, window};
use super::compare::{Cover, HALF_CHANNELS, Rows, Views};
use super::features::{Channels, Features, Row, fill_cells};
use super::quarters::{Choice, Round};
use super::start::{Half, Start};
use crate::stages::matching::LEVELS_PER_PIXEL;

const HALF_CANDIDATES: usize = 12;
const CONTEXT_CHANNELS: usize = 16;
/// The left image's features, the quarter's context, and the evidence.
const HALF_INPUTS: usize = HALF_CHANNELS + CONTEXT_CHANNELS + 48;
/// A logit for each candidate and a correction, padded.
const HALF_HEAD: usize = 16;
/// Quarters that differ by more are not interpolated.
const SEAM: i32 = 4 * LEVELS_PER_PIXEL;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; HALF_CANDIDATES, CONTEXT_CHANNELS, HALF_INPUTS, HALF_HEAD, SEAM);
}

#[derive(Clone, Copy)]
pub(super) struct Inputs {
    pub views: Views,
    pub features: Features,
    pub context: Features,
    pub start: Start,
    pub last: Round,
}

/// The planes that a half's candidates come from.
struct Sources<'a> {
    halves: &'a Plane<Half>,
    chosen: &'a Plane<Choice>,
    estimate: &'a Plane<i16>,
}

impl Sources<'_> {
    /// The estimate, bilinear within a surface; SGM's level; the quarter's choice; and the nine estimates around.
    #[inline(always)]
    fn candidates(&self, x: usize, y: usize) -> [i32; HALF_CANDIDATES] {
        let nine = window(self.estimate, x / 2, y / 2, i32::from);
        let step = |at: usize| Some(nine[at] - nine[4]).filter(|step| step.abs() <= SEAM).unwrap_or(0);
        let (column, row) = (x % 2 * 2, y % 2 * 6);
        let smooth = nine[4] + shifted(3 * step(3 + column) + 3 * step(row + 1) + step(row + column), 4);
        let first = [smooth, self.halves[(x, y)].level.into(), self.chosen[(x / 2, y / 2)].level];
        from_fn(|i| if i < first.len() { first[i] } else { nine[i - first.len()] })
    }
}

impl Inputs {
    fn source_ids(self, network: Network) -> Vec<BufId> {
        vec![self.start.halves.id, self.last.chosen.id, self.last.estimate.id, network.tables.id]
    }

    fn with_sources(self, memory: &Memory, work: impl FnOnce(&Sources<'_>)) {
        let Round { chosen, estimate, .. } = self.last;
        work(&Sources {
            halves: &memory.read(self.start.halves),
            chosen: &memory.read(chosen),
            estimate: &memory.read(estimate),
        })
    }

    fn launch<'a>(self, network: Network, kernels: &'a mut Kernels, entry: &'static str) -> &'a mut Launch {
        let launch = network.launch(kernels, entry).cover(network.halves());
        launch.input(self.start.halves).input(self.last.chosen).input(self.last.estimate);
        launch.input(network.tables).value(Span::of(network.range))
    }
}

pub(super) fn add_evidence(plan: &mut Plan, network: Network, inputs: Inputs) -> Features {
    let out = Features::new(plan, "learned half evidence", network.halves(), HALF_INPUTS);
    let mut reads = inputs.source_ids(network);
    reads.extend(inputs.views.ids().into_iter().chain([inputs.features.bytes.id, inputs.context.bytes.id]));
    plan.push("learned half evidence", Evidence { network, inputs, out }, &reads, &[out.bytes.id]);
    out.with_signed(HALF_CHANNELS..HALF_INPUTS)
}

struct Evidence {
    network: Network,
    inputs: Inputs,
    out: Features,
}

impl Stage for Evidence {
    fn reference(&self, memory: &Memory) {
        let Self { network, inputs, out } = *self;
        let (span, views) = (Span::of(network.range), inputs.views.read(memory));
        let (views, tables) = (views.each_ref().map(|plane| &**plane), &memory.read(network.tables)[(0, 0)]);
        let (features, context) = (&*memory.read(inputs.features.bytes), &*memory.read(inputs.context.bytes));
        inputs.with_sources(memory, |sources| {
            out.fill_rows(&mut memory.write(out.bytes), |y, row| {
                vectorized!(|_| {
                    let (rows, mut cover) = (Rows::of(views, span, y), Cover::new(out.size.width, HALF));
                    for (x, cell) in row.chunks_exact_mut(HALF_INPUTS).enumerate().rev() {
                        let (candidates, mut cell) = (sources.candidates(x, y), Channels(cell));
                        let [smooth, sgm, ..] = candidates;
                        cell.copy(Row::<HALF_CHANNELS>::of(features, y).at(x));
                        cell.signed(Row::<CONTEXT_CHANNELS>::of(context, y / 2).at(x / 2).map(i32::from));
                        cell.signed::<{ HALF_CANDIDATES - 1 }>(from_fn(|i| {
                            tables.squash(candidates[1 + i] - smooth)
                        }));
                        let (at_candidates, at_probes) = rows.cosines(x, candidates);
                        cell.signed(at_candidates.map(|cosine| shifted(cosine, 14)));
                        cell.signed(at_probes.map(|cosine| shifted(cosine, 14)));
                        for pixel in 0..4 {
                            cell.signed(rows.mismatch(
                                x,
                                pixel,
                                [smooth - LEVELS_PER_PIXEL, smooth, smooth + LEVELS_PER_PIXEL, sgm],
                            ));
                        }
                        cell.signed(cover.of(span.lands(x, HALF, smooth), tables));
                        cell.signed([sources.halves[(x, y)].sure.into()]);
                    }
                })
            });
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { network, inputs, out } = *self;
        let launch = inputs.views.pass(inputs.launch(network, kernels, "learned_half_evidence"));
        launch.input(inputs.features.bytes).input(inputs.context.bytes).output(out.bytes);
    }
}

pub(super) fn add_choice(plan: &mut Plan, network: Network, inputs: Inputs, head: Features) -> Buf<i16> {
    let (out, mut reads) =
        (plan.buffer("learned half choices", network.halves()), inputs.source_ids(network));
    reads.push(head.bytes.id);
    plan.push("learned half choices", Choosing { network, inputs, head, out }, &reads, &[out.id]);
    out
}

struct Choosing {
    network: Network,
    inputs: Inputs,
    head: Features,
    out: Buf<i16>,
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
                    let head = Row::<HALF_HEAD>::of(heads, y).at(x);
                    let level =
                        pick(tables.odds(head), sources.candidates(x, y)) + i32::from(head[HALF_CANDIDATES]);
                    level.clamp(0, top) as i16
                },
            );
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        self.inputs
            .launch(self.network, kernels, "learned_half_choice")
            .input(self.head.bytes)
            .output(self.out);
    }
}
