//! The launches of the search: features, costs, three paths at once, and the fourth with the winners.

use vergence_compute::plan::{Buf, KernelFile, Kernels, Launch, constants};

use super::Search;
use crate::Size;
use crate::stages::kernel_source;
use crate::stages::sgm::paths::OWN_WEIGHT;
use crate::stages::sgm::recipe::HALVING_EDGE;
use crate::stages::sgm::winner::VALLEY;

const FEATURES: KernelFile = kernel_source!("sgm_features.cu", "sgm.cuh"; crate::stages::sgm::define);
const COSTS: KernelFile = kernel_source!("sgm_costs.cu", "sgm.cuh"; crate::stages::sgm::define);
const PATHS: KernelFile =
    kernel_source!("sgm_paths.cu", "sgm.cuh", "sgm_path.cuh"; crate::stages::sgm::define);
const WINNERS: KernelFile =
    kernel_source!("sgm_winners.cu", "sgm.cuh", "sgm_path.cuh"; crate::stages::sgm::define);

/// The disparities in one 16-byte access. A cell's costs are padded to a multiple of it.
const CHUNK: usize = 16;
const WARP: usize = 32;
const STORED_PATHS: usize = 3;
/// The cells that a path walks in one round. Five times their costs fit in shared memory.
const STEPS: usize = 16;
/// Up to this many threads judge a cell with one chunk each, which is soonest done. More would not fit on the card.
const SHARING_LANES: usize = 8;
const BLOCK: usize = 128;
/// The columns of the left image that a block of the cost kernel covers.
const COST_TILE_PX: usize = 256;

/// The features of two rows of one column.
type Column = [u32; 2];

pub(super) fn launch(search: &Search, kernels: &mut Kernels) {
    let (cells, chunks) = (search.cells.size, search.range.count.div_ceil(CHUNK));
    let row_bytes = cells.width * chunks * CHUNK;
    let costs: Buf<u8> = kernels.scratch("sgm costs", Size::new(row_bytes, cells.height));
    let arrivals: Buf<u8> =
        kernels.scratch("sgm arrivals", Size::new(row_bytes, STORED_PATHS * cells.height));
    let width = search.gray[0].size.width;
    let columns: Buf<Column> = kernels.scratch("sgm features", Size::new(width, 2 * cells.height));

    let launch = kernels.launch(FEATURES, "sgm_search_features").define("CELL", search.recipe.cell_px);
    launch.shape([width.div_ceil(4 * WARP), cells.height.div_ceil(BLOCK / WARP), 2], [WARP, BLOCK / WARP, 1]);
    launch.input(search.gray[0]).input(search.gray[1]).output(columns);

    let launch = with_range(kernels.launch(COSTS, "sgm_search_costs"), search).define("TILE", COST_TILE_PX);
    launch.shape([width.div_ceil(COST_TILE_PX), cells.height, 1], [BLOCK, 1, 1]);
    launch.input(columns).output(costs).output(search.claims).value(search.range.min);

    let launch = with_range(kernels.launch(PATHS, "sgm_search_paths"), search);
    launch.shape([(cells.width + 2 * cells.height).div_ceil(BLOCK / WARP), 1, 1], [BLOCK, 1, 1]);
    launch.input(costs).input(search.cells).output(arrivals);
    launch.value(search.recipe.along_rows).value(search.recipe.along_columns);

    let lanes = chunks.min(SHARING_LANES).max(chunks.div_ceil(2)).next_power_of_two().max(WARP / STEPS);
    let launch = with_range(kernels.launch(WINNERS, "sgm_search_winners"), search).define("LANES", lanes);
    launch.shape([cells.width, 1, 1], [STEPS * lanes + WARP, 1, 1]);
    launch.input(costs).input(search.cells).input(arrivals).value(search.recipe.along_columns);
    launch.output(search.winners).output(search.claims);
    launch.value(search.range.min).value(width as i32);
}

fn with_range<'a>(launch: &'a mut Launch, search: &Search) -> &'a mut Launch {
    launch.define("CELL", search.recipe.cell_px).define("COUNT", search.range.count).define("BLOCK", BLOCK)
}

/// Gives kernels the constants of this file.
pub(in crate::stages::sgm) fn define(launch: &mut Launch) {
    constants!(launch; CHUNK, STORED_PATHS, STEPS, HALVING_EDGE, OWN_WEIGHT, VALLEY);
}
