//! A look beyond the range. A matcher cannot see what lies there, and often gives it a wrong disparity.
//!
//! So coarse cells of the left image are sought along their whole rows. Those that match best nearer than
//! the range veto the matcher's pixels, and all tell whether the range suits the scene.

mod cpu;
mod samples;
mod search;
#[cfg(test)]
mod tests;
mod veto;
mod vote;
mod warnings;

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, Kernels, Launch, Plan, Port};
pub(crate) use warnings::warnings;

use super::body::Body;
use super::matching::{Match, Range};
use crate::stages::kernel_source;
use crate::{Outputs, Size};

pub(crate) const FINDINGS: Port<Finding> = Outputs::MATCHED.port("near findings");

/// A cell's side, in units. A unit is a pixel, or several in an image of more than [`MAX_CELLS`] cells.
const CELL: usize = 8;
/// The most cells in a row. It bounds the work, which grows with their square.
const MAX_CELLS: usize = 256;
/// The units from one place where a cell is sought to the next.
const STEP: usize = 2;
const PLACES_PER_CELL: usize = CELL / STEP;
/// One row of cells in this many is also sought at negative disparities, which only the warnings need.
const SCOUT_EVERY: usize = 4;

/// Where a cell matches best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(4))]
pub(crate) struct Finding {
    disparity_px: i16,
    /// A [`Kind`].
    kind: u16,
}

#[derive(Clone, Copy)]
enum Kind {
    /// No place stands out.
    Unclear,
    /// At a negative disparity beyond the range.
    Behind,
    /// No nearer than the range.
    Within,
    /// Nearer than the range, by a lead that chance gives too.
    Likely,
    /// Nearer than the range, by a clear lead.
    Near,
}

impl Finding {
    #[inline]
    fn is(self, kind: Kind) -> bool {
        self.kind == kind as u16
    }
}

/// The cells of an image.
#[derive(Clone, Copy)]
struct Grid {
    cells: Size,
    unit_px: usize,
}

impl Grid {
    fn of(image: Size) -> Self {
        let unit_px = image.width.div_ceil(MAX_CELLS * CELL);
        let cells = |pixels: usize| pixels.div_ceil(CELL * unit_px);
        Self { cells: Size::new(cells(image.width), cells(image.height)), unit_px }
    }

    fn cell_px(self) -> usize {
        CELL * self.unit_px
    }

    fn step_px(self) -> i32 {
        (STEP * self.unit_px) as i32
    }

    fn places(self) -> usize {
        PLACES_PER_CELL * self.cells.width
    }

    /// A kernel of `near.cu`. All get the same constants, so that the file is compiled once.
    fn launch<'a>(self, kernels: &'a mut Kernels, entry: &'static str) -> &'a mut Launch {
        let launch = kernels.launch(kernel_source!("near.cu"), entry);
        launch.define("UNIT", self.unit_px).define("CELLS", self.cells.width);
        launch.define("CELL", CELL).define("STEP", STEP).define("SCOUT_EVERY", SCOUT_EVERY);
        samples::define(launch);
        search::define(launch);
        vote::define(launch);
        launch
    }
}

/// Returns `matches` without those that are too near.
pub(crate) fn add(
    plan: &mut Plan,
    gray: [Buf<u8>; 2],
    matches: Buf<Match>,
    range: Range,
    body: &Body,
) -> Buf<Match> {
    let grid = Grid::of(matches.size);
    let samples = samples::add(plan, gray, grid);
    let findings = search::add(plan, samples, grid, range, body);
    let (findings, verdicts) = vote::add(plan, findings, grid, range);
    plan.export(FINDINGS, findings);
    veto::add(plan, matches, verdicts, grid)
}
