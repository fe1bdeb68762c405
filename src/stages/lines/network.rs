//! A small network in integers that weighs a ridge's cues together. The built-in map rests on it.
//!
//! One curve for each cue cannot say that a soft edge matters where the ground is dappled, and not on rough grass.
//! The weights are learned from rendered scenes alone, by `src/lines/learn/built_in.rs`.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use vergence_compute::simd::{Simd, Vector, vectorized};

pub(crate) const INPUTS: usize = 40;
pub(crate) const UNITS: usize = 32;
/// A unit's sum loses this many bits before its gain, and their total this many, so that nothing overflows.
pub(crate) const UNIT_SHIFT: u32 = 4;
pub(crate) const TOTAL_SHIFT: u32 = 12;
/// Its verdict is in these steps of log odds.
pub(crate) const STEPS_PER_LOGIT: i32 = 8;

pub(crate) type Inputs = [i8; INPUTS];

/// A rectified linear unit. One with no weights is the output's bias.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Unit {
    pub weights: Inputs,
    pub bias: i32,
    pub gain: i32,
}

pub(crate) static BUILT_IN: LazyLock<Network> =
    LazyLock::new(|| Network::new(bytemuck::pod_read_unaligned(include_bytes!("network.bin"))));

pub(crate) struct Network {
    pub units: [Unit; UNITS],
    /// The same numbers with the units side by side, so that all are summed at once. A word has two inputs' weights.
    weights: [[u32; UNITS]; INPUTS / 2],
    biases: [u32; UNITS],
    gains: [i32; UNITS],
}

impl Network {
    pub fn new(units: [Unit; UNITS]) -> Self {
        let weights = std::array::from_fn(|pair| units.map(|unit| widened(&unit.weights)[pair]));
        Self {
            units,
            weights,
            biases: units.map(|unit| unit.bias as u32),
            gains: units.map(|unit| unit.gain),
        }
    }

    pub fn verdict(&self, inputs: &Inputs) -> i32 {
        vectorized!(|simd| self.verdict_with(simd, inputs))
    }

    #[inline(always)]
    fn verdict_with<S: Simd>(&self, simd: S, inputs: &Inputs) -> i32 {
        let (mut sums, mut total, count) = (self.biases, 0_i32, UNITS / Vector::<S, u32>::LANES);
        let vectors = Vector::slice_mut(simd, &mut sums, count);
        for (weights, pair) in self.weights.iter().zip(widened(inputs)) {
            for (sum, weights) in vectors.iter_mut().zip(Vector::slice(simd, weights, count)) {
                *sum = *sum + weights.dot_halves(Vector::<S, u32>::splat(simd, pair));
            }
        }
        for (sum, gain) in sums.iter().zip(&self.gains) {
            total = total.wrapping_add(((*sum as i32).max(0) >> UNIT_SHIFT).wrapping_mul(*gain));
        }
        total >> TOTAL_SHIFT
    }
}

#[inline(always)]
fn widened(bytes: &Inputs) -> [u32; INPUTS / 2] {
    let mut halves = [0_i16; INPUTS];
    for (half, byte) in halves.iter_mut().zip(bytes) {
        *half = (*byte).into();
    }
    bytemuck::cast(halves)
}
