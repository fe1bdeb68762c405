//! A small network in integers that weighs a ridge's cues together. The built-in map rests on it.
//!
//! One curve for each cue cannot say that a soft edge matters where the ground is dappled, and not on rough grass.
//! The weights are learned from rendered scenes alone, by `src/lines/learn/built_in.rs`.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use vergence_compute::simd::Simd;

use super::scene::Lanes;

pub(crate) const INPUTS: usize = 40;
pub(crate) const UNITS: usize = 32;
/// A unit's sum loses this many bits before its gain, and their total this many, so that nothing overflows.
pub(crate) const UNIT_SHIFT: i32 = 4;
pub(crate) const TOTAL_SHIFT: i32 = 12;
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
    /// The same weights as pairs of halves.
    pairs: [[i32; INPUTS / 2]; UNITS],
}

impl Network {
    pub fn new(units: [Unit; UNITS]) -> Self {
        Self { units, pairs: units.map(|unit| bytemuck::cast(unit.weights.map(i16::from))) }
    }

    /// Each input is within the range of a signed byte.
    #[inline(always)]
    pub fn verdicts<S: Simd>(&self, inputs: &[Lanes<S>; INPUTS]) -> Lanes<S> {
        let zero = inputs[0].all(0);
        let (mut pairs, mut total) = ([zero.cast::<u32>(); INPUTS / 2], zero);
        for (pair, [low, high]) in pairs.iter_mut().zip(inputs.as_chunks().0) {
            *pair = ((*low & 0xffff) + *high * 0x10000).cast();
        }
        for (unit, weights) in self.units.iter().zip(&self.pairs) {
            let mut sum = zero + unit.bias;
            for (pair, weights) in pairs.iter().zip(weights) {
                sum = sum + pair.dot_halves(zero.all(*weights).cast()).cast::<i32>();
            }
            total = total + (sum.max(zero) >> UNIT_SHIFT) * unit.gain;
        }
        total >> TOTAL_SHIFT
    }
}
