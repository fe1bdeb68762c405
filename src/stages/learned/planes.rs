//! At each quarter, the plane that best fits the choices which reach it through the gates.
//!
//! Weighted moments are carried along one axis and then along the other. They are taken about each cell, so
//! their precision does not depend on where it lies. Levels within 2^13 of the range's middle and weights up
//! to 2^19 keep all of it within 64 bits. Below, u runs along the first axis, v along the other, and d is the level.

use std::array::from_fn;

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Plan, Stage, Worker, constants};

use super::Network;
use super::arithmetic::{GATE_BITS, Span};
use super::quarters::Choice;
use crate::Size;
use crate::stages::matching::LEVELS_PER_PIXEL;

/// Of a fit's support, in 256ths of a cell squared: a lone cell gives a level plane.
const LEAST_VARIANCE: i64 = 77;
/// The variance also gains this share of the squared distance, to tame a reach from afar.
const LEVERAGE_BITS: u32 = 8;
/// In levels for each cell.
const STEEPEST: i64 = 4 * LEVELS_PER_PIXEL as i64;
const LINE_THREADS: usize = 128;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; LEAST_VARIANCE, LEVERAGE_BITS, STEEPEST, LINE_THREADS);
}

pub(super) fn add(plan: &mut Plan, network: Network, chosen: Buf<Choice>, rows_first: bool) -> Buf<i16> {
    let out = plan.buffer("learned planes", chosen.size);
    plan.push("learned planes", Fit { network, chosen, rows_first, out }, &[chosen.id], &[out.id]);
    out
}

#[derive(Clone, Copy)]
struct Fit {
    network: Network,
    chosen: Buf<Choice>,
    rows_first: bool,
    out: Buf<i16>,
}

/// The sums of a value times the distance to the powers 0, 1 and 2. Those that no fit needs may wrap.
type Moments = [i64; 3];

fn shifted(value: i64, bits: u32) -> i64 {
    value.wrapping_add(1 << bits >> 1) >> bits
}

fn divided(value: i64, divisor: i64) -> i64 {
    (value + (divisor >> 1)).div_euclid(divisor)
}

/// The moments about the next cell, of this one's value and of all that reached it.
#[inline]
fn carried([sum, first, second]: Moments, value: i64, gate: u8) -> Moments {
    let sum = sum + value;
    let moved = [sum, sum.wrapping_add(first), sum.wrapping_add(first.wrapping_mul(2)).wrapping_add(second)];
    moved.map(|moment| shifted(moment.wrapping_mul(gate.into()), GATE_BITS))
}

/// For each cell of a line, the moments of `N` values over the whole line.
fn moments<const N: usize>(out: &mut [[Moments; N]], cell: impl Fn(usize) -> ([i64; N], [u8; 2])) {
    let (mut reached, mut last) = ([[0; 3]; N], [0; N]);
    for (at, out) in out.iter_mut().enumerate() {
        let (values, gates) = cell(at);
        reached = from_fn(|i| carried(reached[i], last[i], gates[0]));
        (*out, last) = (reached, values);
    }
    (reached, last) = ([[0; 3]; N], [0; N]);
    for (at, out) in out.iter_mut().enumerate().rev() {
        let (values, gates) = cell(at);
        reached = from_fn(|i| carried(reached[i], last[i], gates[1]));
        for ((before, after), value) in out.iter_mut().zip(reached).zip(values) {
            *before = [
                after[0] + before[0] + value,
                after[1].wrapping_sub(before[1]),
                after[2].wrapping_add(before[2]),
            ];
        }
        last = values;
    }
}

/// The plane's level at the cell. Places and slopes have 8 fractional bits, and levels 4.
fn solved(moments: [Moments; 5]) -> i64 {
    let [[total, sum_v, sum_vv], [sum_u, sum_uv, _], [sum_uu, ..], [sum_d, sum_vd, _], [sum_ud, ..]] =
        moments;
    let [u, v, uu, uv, vv] = [sum_u, sum_v, sum_uu, sum_uv, sum_vv].map(|sum| divided(sum << 8, total));
    let d = divided(sum_d << 4, total);
    let (ud, vd) = (divided((sum_ud << 4) - sum_u * d, total), divided((sum_vd << 4) - sum_v * d, total));
    let variance = |square: i64, mean: i64| {
        (square - shifted(mean * mean - ((mean * mean) >> LEVERAGE_BITS), 8)).max(0) + LEAST_VARIANCE
    };
    let (uu, vv, uv) = (variance(uu, u), variance(vv, v), uv - shifted(u * v, 8));
    let (ratio, most) = (divided(uv << 12, uu), STEEPEST << 8);
    let rest = (vv - shifted(ratio * uv, 12)).max(LEAST_VARIANCE);
    let slope_v = divided((vd << 12) - ratio * ud, rest).clamp(-most, most);
    let slope_u = divided((ud << 12) - uv * slope_v, uu).clamp(-most, most);
    shifted((d << 12) - slope_u * u - slope_v * v, 16)
}

/// The moments after each axis, line by line.
type Scratch = (Vec<[Moments; 2]>, Vec<[Moments; 5]>);

impl Fit {
    /// From columns and rows to u and v, and back.
    fn turned(self, a: usize, b: usize) -> (usize, usize) {
        if self.rows_first { (a, b) } else { (b, a) }
    }

    fn scratch(self) -> Scratch {
        (bytemuck::zeroed_vec(self.out.size.pixels()), bytemuck::zeroed_vec(self.out.size.pixels()))
    }

    fn run(self, memory: &Memory, (along_u, along_v): &mut Scratch) {
        let (chosen, top) = (&*memory.read(self.chosen), i64::from(Span::of(self.network.range).top));
        let ((us, vs), (of_u, of_v)) =
            (self.turned(self.out.size.width, self.out.size.height), self.turned(0, 2));
        along_u.par_chunks_mut(us).enumerate().for_each(|(v, line)| {
            moments(line, |u| {
                let Choice { level, weight, gates } = chosen[self.turned(u, v)];
                (
                    [weight.into(), i64::from(weight) * (i64::from(level) - top / 2)],
                    [gates[of_u], gates[of_u + 1]],
                )
            });
        });
        along_v.par_chunks_mut(vs).enumerate().for_each(|(u, line)| {
            moments(line, |v| {
                let ([weights, levels], gates) = (along_u[v * us + u], chosen[self.turned(u, v)].gates);
                ([weights[0], weights[1], weights[2], levels[0], levels[1]], [gates[of_v], gates[of_v + 1]])
            });
        });
        memory.write(self.out).par_fill_with(|x, y| {
            let (u, v) = self.turned(x, y);
            (solved(along_v[u * vs + v]) + top / 2).clamp(0, top) as i16
        });
    }
}

impl Stage for Fit {
    fn reference(&self, memory: &Memory) {
        self.run(memory, &mut self.scratch());
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, mut scratch) = (*self, self.scratch());
        Some(Box::new(move |memory| stage.run(memory, &mut scratch)))
    }

    /// A block takes a line. Its cells keep the moments of both directions.
    fn cuda(&self, kernels: &mut Kernels) {
        let (us, vs) = self.turned(self.out.size.width, self.out.size.height);
        let along_u = kernels.scratch::<[[Moments; 2]; 2]>("learned first moments", Size::new(us, vs));
        let along_v = kernels.scratch::<[[Moments; 5]; 2]>("learned second moments", Size::new(vs, us));
        let (span, rows_first) = (Span::of(self.network.range), i32::from(self.rows_first));
        let launch = self.network.launch(kernels, "learned_moments").shape([vs, 1, 1], [LINE_THREADS, 1, 1]);
        launch.input(self.chosen).output(along_u).value(span).value(rows_first);
        let launch = self.network.launch(kernels, "learned_planes").shape([us, 1, 1], [LINE_THREADS, 1, 1]);
        launch
            .input(self.chosen)
            .input(along_u)
            .output(along_v)
            .output(self.out)
            .value(span)
            .value(rows_first);
    }
}
