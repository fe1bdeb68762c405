//! One convolution, with what follows it for each cell.

mod cpu;
mod cuda;

use std::sync::Arc;

use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_core::image::Plane;

use super::arithmetic::{ONE, shifted};
use super::features::{Features, MARGIN_CELLS, MARGIN_ROWS, SIGNED_ZERO};
use super::weights::Filter;
use crate::Size;

/// Outputs come in groups of this many, which fill a vector of sums or two tiles of a tensor core.
const GROUP: usize = 16;
/// The length of a cell's channels after [`Ending::Unit`].
const UNIT: i32 = 127;

/// What becomes of a cell's outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// What is negative becomes zero.
    Rectified,
    Linear,
    /// They are scaled to the length [`UNIT`]. Faint ones stay shorter, and so match everything about alike.
    Unit,
}

pub(super) struct Layer {
    filter: Filter,
    ending: Ending,
    halving: bool,
    skip: Option<Features>,
}

impl Layer {
    fn new(name: &str, ending: Ending) -> Self {
        Self { filter: Filter::named(name), ending, halving: false, skip: None }
    }

    pub fn rectified(name: &str) -> Self {
        Self::new(name, Ending::Rectified)
    }

    pub fn linear(name: &str) -> Self {
        Self::new(name, Ending::Linear)
    }

    pub fn unit(name: &str) -> Self {
        Self::new(name, Ending::Unit)
    }

    /// It steps by two cells.
    pub fn halving(self) -> Self {
        Self { halving: true, ..self }
    }

    /// Its outputs are added to `skip`. An input of half that size is doubled first.
    pub fn onto(self, skip: Features) -> Self {
        Self { skip: Some(skip), ..self }
    }

    /// A window of 4×4 that steps by two, as one of 3×3 on cells that each hold a block of 2×2.
    pub fn folded(self) -> Self {
        let Filter { inputs, .. } = self.filter;
        let weight = |index: usize| {
            let (input, pixel, cell) = (index % inputs, index / inputs % 4, index / (4 * inputs));
            let (x, y) = (cell % 3 * 2 + pixel % 2, cell / 3 % 3 * 2 + pixel / 2);
            let inside = (1..=4).contains(&x) && (1..=4).contains(&y);
            if inside { self.filter.run(cell / 9, y - 1)[(x - 1) * inputs + input] } else { 0 }
        };
        let weights = (0..self.filter.outputs() * 9 * 4 * inputs).map(weight).collect();
        Self { filter: Filter { side: 3, inputs: 4 * inputs, weights, ..self.filter }, ..self }
    }

    pub fn add(self, plan: &mut Plan, input: Features) -> Features {
        let Self { filter, ending, halving, skip } = self;
        let filter = Arc::new(prepared(filter, input));
        let halved = Size::new(input.size.width.div_ceil(2), input.size.height.div_ceil(2));
        let size = skip.map_or(if halving { halved } else { input.size }, |skip| skip.size);
        let out = Features::new(plan, filter.name, size, filter.outputs());
        // A plane of one cell is its own half, and then doubling changes nothing.
        let steps = Steps { up: u32::from(halving), down: u32::from(!halving && size != input.size) };
        let table = cuda::table(plan, &filter);
        let mut reads = vec![input.bytes.id, table.id];
        reads.extend(skip.map(|skip| skip.bytes.id));
        let name = filter.name;
        plan.push(
            name,
            Convolution { filter, table, ending, steps, input, skip, out },
            &reads,
            &[out.bytes.id],
        );
        out
    }
}

/// With whole groups of outputs, and a bias that allows for signed inputs and for rounding.
fn prepared(mut filter: Filter, input: Features) -> Filter {
    assert_eq!(filter.inputs, input.channels, "{}", filter.name);
    let (outputs, length) = (filter.outputs().next_multiple_of(GROUP), filter.side.pow(2) * filter.inputs);
    filter.weights.resize(outputs * length, 0);
    filter.bias.resize(outputs, 0);
    filter.shift.resize(outputs, 0);
    for ((bias, shift), weights) in
        filter.bias.iter_mut().zip(&filter.shift).zip(filter.weights.chunks(length))
    {
        let of_signed = weights.chunks(input.channels).flat_map(|tap| &tap[input.signed.0..input.signed.1]);
        *bias += (1 << shift >> 1) - SIGNED_ZERO * of_signed.map(|weight| i32::from(*weight)).sum::<i32>();
    }
    filter
}

/// From an output's column or row to the input's: shifts up, and then down.
#[derive(Clone, Copy)]
struct Steps {
    up: u32,
    down: u32,
}

#[derive(Clone)]
struct Convolution {
    filter: Arc<Filter>,
    /// The filter as the kernel reads it.
    table: Buf<u32>,
    ending: Ending,
    steps: Steps,
    input: Features,
    skip: Option<Features>,
    out: Features,
}

impl Convolution {
    /// Where the window of an output starts, along an axis with this margin.
    #[inline(always)]
    fn corner(&self, at: usize, margin: usize) -> usize {
        (at << self.steps.up >> self.steps.down) + margin - (self.filter.side - 1) / 2
    }

    /// The inputs under one row of a cell's window.
    #[inline(always)]
    fn run<'a>(&self, input: &'a Plane<i8>, x: usize, y: usize, row: usize) -> &'a [i8] {
        let (inputs, row) = (self.filter.inputs, input.row(self.corner(y, MARGIN_ROWS) + row));
        &row[self.corner(x, MARGIN_CELLS) * inputs..][..self.filter.side * inputs]
    }

    #[inline(always)]
    fn least(&self) -> i32 {
        if self.ending == Ending::Rectified { 0 } else { i8::MIN.into() }
    }

    /// Fills each row of the output with `work`, which gets the input and the row's number, and finds the
    /// skip's values in the row, or zeros.
    #[inline(always)]
    fn fill(&self, memory: &Memory, work: impl Fn(&Plane<i8>, usize, &mut [i8]) + Sync) {
        let (input, skip) = (&*memory.read(self.input.bytes), self.skip.map(|skip| memory.read(skip.bytes)));
        let (skip, channels) = (skip.as_deref(), self.out.channels);
        self.out.fill_rows(&mut memory.write(self.out.bytes), |y, row| {
            match skip {
                Some(skip) => {
                    row.copy_from_slice(&skip.row(y + MARGIN_ROWS)[MARGIN_CELLS * channels..][..row.len()])
                }
                None => row.fill(0),
            }
            work(input, y, row);
        });
    }
}

#[inline(always)]
fn finished(sum: i32, shift: u8, skip: i8, least: i32) -> i8 {
    ((sum >> (shift & 31)) + i32::from(skip)).max(least).min(i8::MAX.into()) as i8
}

#[inline(always)]
fn make_unit(cell: &mut [i8]) {
    let squares: i32 = cell.iter().map(|value| i32::from(*value).pow(2)).sum();
    // A double's root, cut off, is the integer one, and takes less time.
    let gain = (UNIT << 16) / f64::from((squares + ONE * ONE) << 8).sqrt() as i32;
    cell.iter_mut().for_each(|value| *value = shifted(i32::from(*value) * gain, 12) as i8);
}

impl Stage for Convolution {
    fn reference(&self, memory: &Memory) {
        let filter = &*self.filter;
        self.fill(memory, |input, y, row| {
            for (x, cell) in row.chunks_mut(filter.outputs()).enumerate() {
                for (output, value) in cell.iter_mut().enumerate() {
                    let mut sum = filter.bias[output];
                    for row in 0..filter.side {
                        let pairs = self.run(input, x, y, row).iter().zip(filter.run(output, row));
                        sum += pairs.map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>();
                    }
                    *value = finished(sum, filter.shift[output], *value, self.least());
                }
                if self.ending == Ending::Unit {
                    make_unit(cell);
                }
            }
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        cuda::launch(self, kernels);
    }

    fn cpu(&self) -> Option<Worker> {
        Some(cpu::worker(self.clone()))
    }
}
