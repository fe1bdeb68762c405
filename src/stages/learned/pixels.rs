//! Each pixel chooses among the nine halves around it, and is judged.

use std::array::from_fn;

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Plan, Stage, constants};
use vergence_compute::simd::vectorized;

use super::Network;
use super::arithmetic::{Span, around, extremes, pick, window};
use super::compare::{Rows, Views};
use super::features::{Channels, Features, Row};
use super::picture::PICTURE_CHANNELS;
use crate::stages::matching::{LEVELS_PER_PIXEL, Match, Reason};

const HALF_STATE: usize = 32;
/// The half's state, and the evidence.
const PIXEL_INPUTS: usize = HALF_STATE + 32;
/// A pixel's outputs: nine logits, then its trust, its error's spread, which only training reads, and whether it
/// is occluded.
const PIXEL_HEAD: usize = 12;
const TRUST: usize = 9;
const OCCLUSION: usize = 11;
/// More likely right than wrong.
const LEAST_CONFIDENCE: u8 = 128;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; HALF_STATE, PIXEL_INPUTS, PIXEL_HEAD, TRUST, OCCLUSION, LEAST_CONFIDENCE);
}

pub(super) fn add_evidence(
    plan: &mut Plan,
    network: Network,
    views: Views,
    state: Features,
    levels: Buf<i16>,
) -> Features {
    let out = Features::new(plan, "learned pixel evidence", network.halves(), PIXEL_INPUTS);
    let reads = [&views.ids()[..], &[state.bytes.id, levels.id, network.tables.id]].concat();
    plan.push(
        "learned pixel evidence",
        Evidence { network, views, state, levels, out },
        &reads,
        &[out.bytes.id],
    );
    out.with_signed(HALF_STATE..PIXEL_INPUTS)
}

struct Evidence {
    network: Network,
    views: Views,
    state: Features,
    levels: Buf<i16>,
    out: Features,
}

/// The brightness of a half's pixels.
#[inline(always)]
fn shades(half: &[i8; PICTURE_CHANNELS]) -> [i32; 4] {
    from_fn(|pixel| {
        i32::from(half[4 * pixel]) + 2 * i32::from(half[4 * pixel + 1]) + i32::from(half[4 * pixel + 2])
    })
}

/// That of three halves, one above the other.
#[inline(always)]
fn column_of(pictures: [Row<'_, PICTURE_CHANNELS>; 3], x: usize) -> [i32; 3] {
    let mut sums = [0; 3];
    for (sum, row) in sums.iter_mut().zip(pictures) {
        *sum = shades(row.at(x)).iter().sum();
    }
    sums
}

impl Stage for Evidence {
    fn reference(&self, memory: &Memory) {
        let Self { network, out, .. } = *self;
        let (span, views) = (Span::of(network.range), self.views.read(memory));
        let (views, tables) = (views.each_ref().map(|plane| &**plane), &memory.read(network.tables)[(0, 0)]);
        let (state, levels) = (&*memory.read(self.state.bytes), &*memory.read(self.levels));
        out.fill_rows(&mut memory.write(out.bytes), |y, row| {
            vectorized!(|_| {
                let rows = Rows::of(views, span, y);
                let pictures =
                    [y.saturating_sub(1), y, (y + 1).min(out.size.height - 1)].map(|y| Row::of(views[2], y));
                let column = |x: usize| column_of(pictures, x.min(out.size.width - 1));
                let mut columns: [[i32; 3]; 3] = [column(0); 3];
                for (x, cell) in row.chunks_exact_mut(PIXEL_INPUTS).enumerate() {
                    columns = [columns[1], columns[2], column(x + 1)];
                    let (nine, mut cell) = (window(levels, x, y, i32::from), Channels(cell));
                    cell.copy(Row::<HALF_STATE>::of(state, y).at(x));
                    cell.squashed(tables, around(nine));
                    cell.squashed(tables, around(from_fn(|i| columns[i % 3][i / 3])));
                    cell.signed(
                        shades(pictures[1].at(x)).map(|shade| tables.squash(4 * shade - columns[1][1])),
                    );
                    let [least, most] = extremes(nine);
                    for pixel in 0..4 {
                        cell.signed(rows.mismatch(x, pixel, [nine[4], least, most]));
                    }
                }
            })
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = self.network.launch(kernels, "learned_pixel_evidence").cover(self.out.size);
        launch
            .input(self.views.picture.bytes)
            .input(self.views.detail.bytes)
            .input(self.state.bytes)
            .input(self.levels);
        launch.input(self.network.tables).value(Span::of(self.network.range)).output(self.out.bytes);
    }
}

/// If `dense`, what would be withheld is given as filled, unless it is out of range.
pub(super) fn add_choice(
    plan: &mut Plan,
    network: Network,
    levels: Buf<i16>,
    head: Features,
    sgm: Buf<Match>,
    dense: bool,
) -> Buf<Match> {
    let out = plan.buffer("learned matches", sgm.size);
    let reads = [levels.id, head.bytes.id, sgm.id, network.tables.id];
    plan.push("learned matches", Choosing { network, levels, head, sgm, dense, out }, &reads, &[out.id]);
    out
}

struct Choosing {
    network: Network,
    levels: Buf<i16>,
    head: Features,
    sgm: Buf<Match>,
    dense: bool,
    out: Buf<Match>,
}

impl Choosing {
    /// `found` is valid, as the network gave it.
    #[inline(always)]
    fn judged(&self, x: usize, found: Match, occluded: bool, sgm: Match) -> Match {
        let (span, doubted) = (Span::of(self.network.range), found.confidence < LEAST_CONFIDENCE);
        let lands = span.lands(x, LEVELS_PER_PIXEL, found.level.into()) + LEVELS_PER_PIXEL / 2;
        let reason = if sgm.reason == Reason::OutOfRange as u8 {
            return sgm;
        } else if i32::from(found.level) == span.top {
            return found.reject(Reason::OutOfRange);
        } else if doubted && sgm.reason == Reason::NoTexture as u8 {
            Reason::NoTexture
        } else if !(0..self.out.size.width as i32 * LEVELS_PER_PIXEL).contains(&lands) {
            Reason::Outside
        } else if occluded {
            Reason::Occluded
        } else if doubted {
            Reason::Ambiguous
        } else {
            return found;
        };
        found.reject(if self.dense { Reason::Filled } else { reason })
    }
}

impl Stage for Choosing {
    fn reference(&self, memory: &Memory) {
        let (heads, tables) = (&*memory.read(self.head.bytes), &memory.read(self.network.tables)[(0, 0)]);
        let (levels, sgm, mut out) =
            (&*memory.read(self.levels), &*memory.read(self.sgm), memory.write(self.out));
        out.as_mut_slice().par_chunks_mut(self.out.size.width).enumerate().for_each(|(y, row)| {
            vectorized!(|_| {
                let heads = Row::<{ 4 * PIXEL_HEAD }>::of(heads, y / 2);
                for (half, pair) in row.chunks_mut(2).enumerate() {
                    let nine = window(levels, half, y / 2, i32::from);
                    for (x, out) in (2 * half..).zip(pair) {
                        let head = &heads.at(half)[(y % 2 * 2 + x % 2) * PIXEL_HEAD..][..PIXEL_HEAD];
                        let (level, confidence) =
                            (pick(tables.odds(head), nine) as u16, tables.confidence(head[TRUST]));
                        let found = Match { level, reason: Reason::Valid as u8, confidence };
                        *out = self.judged(x, found, head[OCCLUSION] > 0, sgm[(x, y)]);
                    }
                }
            })
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = self.network.launch(kernels, "learned_matches").cover(self.levels.size);
        launch.input(self.levels).input(self.head.bytes).input(self.sgm).input(self.network.tables);
        launch.value(Span::of(self.network.range)).value(i32::from(self.dense)).output(self.out);
    }
}
