//! A convolution as a product of matrices: cells by window, times window by outputs.

use std::sync::Arc;

use vergence_compute::plan::{Buf, Kernels, Plan, constants};
use vergence_core::image::Plane;

use super::{Convolution, Ending, Filter, GROUP, ONE, UNIT};
use crate::Size;
use crate::stages::kernel_source;
use crate::stages::learned::features;

/// A tensor core multiplies this many cells by this many inputs at a time.
const TILE_CELLS: usize = 16;
const TILE_INPUTS: usize = 32;
const WARP: usize = 32;
/// A block's warps take neighboring rows, so that they find each other's inputs and weights in the cache.
const BLOCK_ROWS: usize = 4;

/// What one warp computes.
struct Share {
    tiles: usize,
    groups: usize,
}

impl Share {
    /// Planes with many channels are small, and need small shares to keep the card busy.
    fn of(filter: &Filter) -> Self {
        match filter.outputs() / GROUP {
            groups @ ..=3 => Self { tiles: 2, groups },
            4 => Self { tiles: 1, groups: 2 },
            _ => Self { tiles: 1, groups: 1 },
        }
    }
}

/// A row for each share of the outputs: its biases, its shifts, and then its weights in the order in which a
/// warp loads them. A lane ends up with neighboring outputs, and takes eight neighboring inputs.
pub(super) fn table(plan: &mut Plan, filter: &Arc<Filter>) -> Buf<u32> {
    let (filter, Share { groups, .. }) = (filter.clone(), Share::of(filter));
    let (outputs, steps) = (groups * GROUP, (filter.side * filter.inputs).div_ceil(TILE_INPUTS));
    let size = Size::new(2 * outputs + filter.side * steps * groups * WARP * 4, filter.outputs() / outputs);
    let word = move |index: usize, share: usize| match index.checked_sub(2 * outputs) {
        None if index < outputs => filter.bias[share * outputs + index] as u32,
        None => filter.shift[share * outputs + index - outputs].into(),
        Some(index) => {
            let (word, lane, group, step) =
                (index % 4, index / 4 % WARP, index / (4 * WARP) % groups, index / (4 * WARP * groups));
            let (column, quad) = (lane / 4, lane % 4);
            let output = share * outputs + column / 2 * 4 * groups + 4 * group + word / 2 * 2 + column % 2;
            let first = step % steps * TILE_INPUTS + 8 * quad + 4 * (word % 2);
            let weights = filter.run(output, step / steps).get(first..first + 4);
            weights.map_or(0, |weights| bytemuck::pod_read_unaligned(bytemuck::cast_slice(weights)))
        }
    };
    plan.table("learned weights", size, move || Arc::new(Plane::from_fn(size, word)))
}

pub(super) fn launch(layer: &Convolution, kernels: &mut Kernels) {
    let Convolution { filter, steps, out, .. } = layer;
    let Share { tiles, groups } = Share::of(filter);
    let launch = kernels.launch(
        kernel_source!("learned_layer.cu", "learned_cells.cuh", "tensor.cuh"; features::define),
        "learned_layer",
    );
    constants!(launch; ONE, UNIT, GROUP, TILE_CELLS, TILE_INPUTS, BLOCK_ROWS);
    launch.define("SIDE", filter.side).define("INPUTS", filter.inputs).define("OUTPUTS", filter.outputs());
    launch
        .define("TILES", tiles)
        .define("GROUPS", groups)
        .define("UP", steps.up)
        .define("LEAST", layer.least());
    launch.define("MAKES_UNIT", layer.ending == Ending::Unit).define("SKIPS", layer.skip.is_some());
    let grid = [
        out.size.width.div_ceil(tiles * TILE_CELLS),
        out.size.height.div_ceil(BLOCK_ROWS),
        layer.table.size.height,
    ];
    launch.shape(grid, [WARP, BLOCK_ROWS, 1]).input(layer.table).input(layer.input.bytes);
    launch.input(layer.skip.unwrap_or(layer.input).bytes).output(out.bytes).value(steps.down);
}
