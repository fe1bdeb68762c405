//! A small network in integers that weighs a ridge's cues together. The built-in map rests on it.
//!
//! One curve for each cue cannot say that a soft edge matters where the ground is dappled, and not on rough grass.
//! The weights are learned from rendered scenes alone, by `src/lines/learn/built_in.rs`.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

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
    /// The same numbers with the units side by side, so that all are summed at once.
    weights: [[i32; UNITS]; INPUTS],
    biases: [i32; UNITS],
    gains: [i32; UNITS],
}

impl Network {
    pub fn new(units: [Unit; UNITS]) -> Self {
        let weights = std::array::from_fn(|input| units.map(|unit| unit.weights[input].into()));
        Self { units, weights, biases: units.map(|unit| unit.bias), gains: units.map(|unit| unit.gain) }
    }

    #[inline(always)]
    pub fn verdict(&self, inputs: &Inputs) -> i32 {
        let (mut sums, mut total) = (self.biases, 0_i32);
        for (weights, input) in self.weights.iter().zip(inputs) {
            for unit in 0..UNITS {
                sums[unit] += weights[unit] * i32::from(*input);
            }
        }
        for (sum, gain) in sums.iter().zip(&self.gains) {
            total = total.wrapping_add((*sum.max(&0) >> UNIT_SHIFT).wrapping_mul(*gain));
        }
        total >> TOTAL_SHIFT
    }
}
