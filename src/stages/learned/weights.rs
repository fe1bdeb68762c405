//! The weights file, which `training/weights.py` writes.

use std::sync::{Arc, LazyLock};

use bytemuck::{Pod, Zeroable};
use safetensors::SafeTensors;
use vergence_compute::plan::{Buf, Plan};
use vergence_core::image::Plane;

use crate::Size;

static FILE: LazyLock<SafeTensors<'static>> = LazyLock::new(|| {
    SafeTensors::deserialize(include_bytes!("weights.safetensors")).expect("the embedded weights are whole")
});

fn array<T: Pod>(name: &str) -> (Vec<T>, Vec<usize>) {
    let tensor = FILE.tensor(name).expect("the embedded weights have every array");
    (bytemuck::pod_collect_to_vec(tensor.data()), tensor.shape().to_vec())
}

/// One convolution's numbers.
#[derive(Clone)]
pub(super) struct Filter {
    pub name: &'static str,
    /// The side of its window.
    pub side: usize,
    pub inputs: usize,
    /// By output, row, column and input.
    pub weights: Vec<i8>,
    /// For each output, what its sum starts from, and the bits that it then loses.
    pub bias: Vec<i32>,
    pub shift: Vec<u8>,
}

impl Filter {
    pub fn named(name: &str) -> Self {
        let mut layers = FILE.names().into_iter().filter_map(|array| array.strip_suffix(".weights"));
        let (weights, shape) = array(&format!("{name}.weights"));
        Self {
            name: layers.find(|layer| *layer == name).expect("its weights were just read"),
            side: shape[1],
            inputs: shape[3],
            weights,
            bias: array(&format!("{name}.bias")).0,
            shift: array(&format!("{name}.shift")).0,
        }
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// The weights that one output has for one row of its window.
    #[inline]
    pub fn run(&self, output: usize, row: usize) -> &[i8] {
        let length = self.side * self.inputs;
        &self.weights[(output * self.side + row) * length..][..length]
    }
}

/// The network's smooth functions, as `Tables` of learned.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tables {
    weight: [i32; 256],
    odds: [i16; 256],
    gate: [u8; 256],
    confidence: [u8; 256],
    squash: [u8; 4096],
}

pub(super) fn tables(plan: &mut Plan) -> Buf<Tables> {
    fn whole<T: Pod>(name: &str) -> T {
        bytemuck::pod_read_unaligned(&array(name).0)
    }
    let one = Size::new(1, 1);
    plan.table("learned tables", one, move || {
        let tables = Tables {
            weight: whole("weight"),
            odds: whole("odds"),
            gate: whole("gate"),
            confidence: whole("confidence"),
            squash: whole("squash"),
        };
        Arc::new(Plane::from_vec(one, vec![tables]))
    })
}

/// The tables of a head's outputs start at the least one.
#[inline]
fn place(output: i8) -> usize {
    usize::from(output as u8 ^ 0x80)
}

impl Tables {
    /// A cell's weight in the fit of a plane, from 2^8 to 2^19.
    #[inline]
    pub fn weight(&self, output: i8) -> i32 {
        self.weight[place(output)]
    }

    /// How much a cell accepts from a neighbor, in 128ths. At most 127, which bounds every sum along a line.
    #[inline]
    pub fn gate(&self, output: i8) -> u8 {
        self.gate[place(output)]
    }

    /// 255 times a probability.
    #[inline]
    pub fn confidence(&self, output: i8) -> u8 {
        self.confidence[place(output)]
    }

    /// A softmax of the first `N` outputs that is not normalized.
    #[inline]
    pub fn odds<const N: usize>(&self, outputs: &[i8]) -> [i32; N] {
        let most = outputs[..N].iter().fold(i8::MIN, |most, logit| most.max(*logit));
        std::array::from_fn(|i| self.odds[usize::from(most.abs_diff(outputs[i]))].into())
    }

    /// A signed logarithm, which keeps small differences apart and fits large ones into a byte.
    #[inline]
    pub fn squash(&self, difference: i32) -> i32 {
        let place = (difference.unsigned_abs() as usize).min(self.squash.len() - 1);
        difference.signum() * i32::from(self.squash[place])
    }
}
