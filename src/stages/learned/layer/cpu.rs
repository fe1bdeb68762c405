//! A convolution with the sums of a few cells held in registers.

use vergence_compute::plan::Worker;
use vergence_compute::simd::{Sheet, Simd, Vector, vectorized};
use vergence_core::image::Plane;

use super::{Convolution, Ending, GROUP, finished, make_unit};

/// The most outputs whose sums are in registers at once.
const MOST_OUTPUTS: usize = 3 * GROUP;

pub(super) fn worker(layer: Convolution) -> Worker {
    let filter = &*layer.filter;
    let (outputs, quads) = (filter.outputs(), filter.side * filter.inputs / 4);
    // For each four inputs of the window, every output's weights.
    let weights = Sheet::from_fn(filter.side * quads * outputs, |index| {
        let (output, quad) = (index % outputs, index / outputs);
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(
            &filter.run(output, quad / quads)[quad % quads * 4..][..4],
        ))
    });
    Box::new(move |memory| {
        layer.fill(memory, |input, y, row| {
            vectorized!(|simd| fill_row(simd, &layer, weights.all(), input, y, row))
        });
    })
}

#[inline(always)]
fn fill_row<S: Simd>(
    simd: S,
    layer: &Convolution,
    weights: &[u32],
    input: &Plane<i8>,
    y: usize,
    row: &mut [i8],
) {
    // As many cells and vectors as the registers of each set hold.
    match (Vector::<S, u32>::LANES, layer.out.channels / GROUP) {
        (16, groups) if groups % 3 == 0 => fill_tiles::<S, 8, 3>(simd, layer, weights, input, y, row),
        (16, groups) if groups % 2 == 0 => fill_tiles::<S, 8, 2>(simd, layer, weights, input, y, row),
        (16, _) => fill_tiles::<S, 8, 1>(simd, layer, weights, input, y, row),
        (8, _) => fill_tiles::<S, 4, 2>(simd, layer, weights, input, y, row),
        _ => fill_tiles::<S, 4, 4>(simd, layer, weights, input, y, row),
    }
    if layer.ending == Ending::Unit {
        for cell in row.chunks_exact_mut(layer.out.channels) {
            make_unit(cell);
        }
    }
}

#[inline(always)]
fn fill_tiles<S: Simd, const CELLS: usize, const VECTORS: usize>(
    simd: S,
    layer: &Convolution,
    weights: &[u32],
    input: &Plane<i8>,
    y: usize,
    row: &mut [i8],
) {
    let (filter, width, least) = (&*layer.filter, layer.out.size.width, layer.least());
    let (outputs, quads) = (filter.outputs(), filter.side * filter.inputs / 4);
    let at_once = VECTORS * Vector::<S, u32>::LANES;
    for left in (0..width).step_by(CELLS) {
        for first in (0..outputs).step_by(at_once) {
            let bias = Vector::<S, u32>::slice(simd, bytemuck::cast_slice(&filter.bias[first..]), VECTORS);
            let mut sums = [[bias[0]; VECTORS]; CELLS];
            for cell in &mut sums {
                cell.copy_from_slice(bias);
            }
            for window_row in 0..filter.side {
                let mut runs: [&[[u8; 4]]; CELLS] = [&[]; CELLS];
                for (cell, run) in runs.iter_mut().enumerate() {
                    let inputs = layer.run(input, (left + cell).min(width - 1), y, window_row);
                    *run = &bytemuck::cast_slice::<_, u8>(inputs).as_chunks().0[..quads];
                }
                for quad in 0..quads {
                    let ours = Vector::slice(
                        simd,
                        &weights[(window_row * quads + quad) * outputs + first..],
                        VECTORS,
                    );
                    for cell in 0..CELLS {
                        let inputs = Vector::<S, u32>::splat(simd, u32::from_ne_bytes(runs[cell][quad]));
                        for vector in 0..VECTORS {
                            sums[cell][vector] = sums[cell][vector].add_products(inputs, ours[vector]);
                        }
                    }
                }
            }
            let mut totals = [[0; MOST_OUTPUTS]; CELLS];
            for (totals, sums) in totals.iter_mut().zip(&sums) {
                Vector::slice_mut(simd, totals, VECTORS).copy_from_slice(sums);
            }
            let shift = &filter.shift[first..][..at_once];
            for (x, totals) in (left..width).zip(&totals) {
                let cell = &mut row[x * outputs + first..][..at_once];
                let mut values = [0; MOST_OUTPUTS];
                for output in 0..at_once {
                    values[output] = finished(totals[output] as i32, shift[output], cell[output], least);
                }
                cell.copy_from_slice(&values[..at_once]);
            }
        }
    }
}
