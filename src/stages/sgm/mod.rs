//! Semi-global matching.
//!
//! The paths run between cells of a few pixels, at every whole disparity of the full image. That
//! divides their work by the cell's area, and a cell's cost is less noisy than a pixel's.
//!
//! 1. **Costs.** Four pixels stand for a cell. Each compares a census of 16 neighbors and a compressed horizontal
//!    gradient. A match outside the right image costs about what a chance match does, so the left edge has no blind band.
//! 2. **Paths.** Four paths, along rows and columns, pay for each change of disparity. A jump is cheaper across an
//!    image edge, and a step is cheaper in the direction in which a floor comes nearer.
//! 3. **Winners.** The lowest total wins. An equiangular fit to the raw costs has no pull toward whole pixels.
//! 4. **Judging.** Each cell's neighbors vote on whether it is noise or one of several equal matches. The left-right
//!    check asks whether a better cell claims the same place in the right image.
//! 5. **Filters**, on cells. The median spares thin objects. Then weak matches are averaged within their surface, or
//!    planes are fitted.
//! 6. **Upsampling.** Pixels are interpolated within a surface. At a depth edge they take the cell of the most like
//!    brightness.

mod cells;
mod cost;
mod cpu;
mod judge;
mod paths;
mod planes;
mod recipe;
mod search;
mod smooth;
#[cfg(test)]
mod tests;
mod upsample;
mod winner;

use recipe::Recipe;
pub use recipe::SgmSettings;
pub(crate) use recipe::filters;
use vergence_compute::plan::{Buf, Plan};
use vergence_core::error::check_range;

use super::components::{self, Speckles};
use super::filter::Filters;
use super::matching::{Match, Preset, Range};
use super::median;
use crate::Result;

pub(crate) const MAX_DISPARITIES: usize = 512;
/// What each row of a patch adds to its size, in cells, when speckles are removed.
const RUN_BONUS: u32 = 3;

/// Matches the pair, with every filter but hole filling. The filters work on cells.
pub(crate) fn add(
    plan: &mut Plan,
    gray: [Buf<u8>; 2],
    range: Range,
    preset: Preset,
    filters: &Filters,
    settings: &SgmSettings,
) -> Result<Buf<Match>> {
    check_range("with SGM, disparities", range.count, 1..=MAX_DISPARITIES)?;
    let recipe = Recipe::new(preset, settings)?;
    let speckle_cells = filters.speckle_pixels.div_ceil(recipe.cell_px.pow(2) as u32);

    let cells = cells::add(plan, gray[0], recipe.cell_px);
    let found = search::add(plan, gray, cells, range, &recipe);
    let mut matches = judge::add(plan, &found, &recipe, filters.left_right);
    if filters.median_px > 1 {
        matches = median::add_keeping_thin(plan, matches, filters.median_px);
    }
    if speckle_cells > 0 {
        let speckles = Speckles { min_size: speckle_cells, step: filters.speckle_step, run_bonus: RUN_BONUS };
        matches = components::add_speckle(plan, matches, speckles);
    }
    let mut rated = smooth::add(plan, matches, &recipe);
    if recipe.planes {
        rated = planes::add(plan, matches, rated, cells, range);
    }
    Ok(upsample::add(plan, rated, cells, gray[0], &recipe))
}

/// Gives kernels the constants that `sgm.cuh` and its users share.
fn define(launch: &mut vergence_compute::plan::Launch) {
    cost::define(launch);
    cells::define(launch);
    search::define(launch);
}
