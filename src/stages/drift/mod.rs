//! The drift monitor. In each cell of a grid it takes the best corner that has a disparity, and searches
//! the rows around its match. A fit to what it finds tells how the cameras are turned against each other.

mod corrector;
mod fit;
#[cfg(test)]
mod tests;

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
pub(crate) use corrector::Corrector;
pub(crate) use fit::{Fault, Fit};
use fit::{FirstYaw, Fitting, View};
use vergence_compute::plan::{Buf, History, Kernels, Memory, Plan, Port, Stage};
use vergence_core::camera::{Correction, Geometry};
use vergence_core::image::Plane;

use super::guard;
use super::matching::{LEVELS_PER_PIXEL, Match, Range};
use crate::stages::kernel_source;
use crate::{Outputs, Result, Size};

/// One probe for each of these cells.
const CELLS: Size = Size::new(16, 12);
/// Each cell has this many candidates across, and as many down.
const CANDIDATES: usize = 4;
const PATCH: Size = Size::new(16, 8);
/// How far the search goes to each side of the match, and above and below it.
const REACH: Size = Size::new(2, 5);
const SEARCH: Size = Size::new(2 * REACH.width + 1, 2 * REACH.height + 1);
/// The smallest image that has room for a search in each cell.
const SMALLEST: Size = Size::new(96, 64);

pub(crate) const FIT: Port<Fit> = Outputs::MATCHED.port("drift fit");
const FIRST_YAW: Port<FirstYaw> = Outputs::MATCHED.port("first yaw");

/// Whether to watch for drift between the cameras, and whether to undo it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DriftSettings {
    /// Measures in each frame how the cameras are turned. After a knock it warns, and the map frees nothing.
    pub monitor: bool,
    /// Lets a pipeline correct the rectification between frames.
    pub correct: bool,
}

impl Default for DriftSettings {
    fn default() -> Self {
        Self { monitor: true, correct: false }
    }
}

/// How far the rows of the rectified right image are off against the left one's, in one frame.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The right row minus the left row, down the middle of the image.
    pub row_offset_px: f64,
    /// The typical distance between the rows, over the whole scene. Roll adds to it.
    pub row_error_px: f64,
    /// What to add to [`RectifySettings::correction`](crate::camera::RectifySettings::correction) to undo it.
    pub correction: Correction,
}

impl Fit {
    /// `None` if the scene has too few corners, or they disagree.
    pub fn drift(&self) -> Option<Drift> {
        (self.probes > 0).then(|| Drift {
            row_offset_px: self.row_offset_px.into(),
            row_error_px: self.row_error_px.into(),
            correction: Correction::new(self.pitch_rad.into(), self.roll_rad.into(), 0.0),
        })
    }
}

/// What was found in one cell. All but `contrast` is zero if no corner has a match, or the best place is on
/// the search's border.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Probe {
    /// The patch's first pixel in the left image.
    left: [i32; 2],
    /// The first pixel of the best patch in the right image.
    right: [i32; 2],
    /// The costs of that patch and of its eight neighbors, row by row.
    costs: [u32; 9],
    /// The cornerness of the best candidate, with a match or without.
    contrast: u32,
}

pub(crate) fn add(
    plan: &mut Plan,
    gray: [Buf<u8>; 2],
    matches: Buf<Match>,
    pictures: Buf<guard::Fault>,
    range: Range,
    geometry: Option<&Geometry>,
    settings: &DriftSettings,
) -> Result<Buf<Fit>> {
    if settings.correct && !settings.monitor {
        return Err(crate::Error::Settings("drift.correct needs drift.monitor; turn that on too".into()));
    }
    let (size, one) = (matches.size, Size::new(1, 1));
    if !settings.monitor || size.width < SMALLEST.width || size.height < SMALLEST.height {
        return Ok(plan.table("no drift fit", one, move || Plane::new(one).into()));
    }
    let (probes, fit) = (plan.buffer("drift probes", CELLS), plan.buffer(FIT.name, one));
    let stage = Probing { gray, matches, probes, min_disparity: range.min };
    plan.push("drift", stage, &[gray[0].id, gray[1].id, matches.id], &[probes.id]);
    let [first, copy] = plan.carried(FIRST_YAW, Size::new(1, 1), History::Opening);
    let stage = Fitting { view: View::new(size, geometry), probes, pictures, first, copy, fit };
    plan.push("drift fit", stage, &[probes.id, pictures.id, first.id], &[first.id, copy.id, fit.id]);
    plan.export(FIT, fit);
    Ok(fit)
}

struct Probing {
    gray: [Buf<u8>; 2],
    matches: Buf<Match>,
    probes: Buf<Probe>,
    min_disparity: i32,
}

impl Stage for Probing {
    fn reference(&self, memory: &Memory) {
        let (left, right, matches) =
            (&*memory.read(self.gray[0]), &*memory.read(self.gray[1]), &*memory.read(self.matches));
        memory.write(self.probes).par_fill_with(|cell_x, cell_y| {
            let candidates: [_; CANDIDATES * CANDIDATES] = from_fn(|index| {
                let [x, y] = candidate([cell_x, cell_y], index, left.size());
                (cornerness(left, x, y), [x, y])
            });
            let matched = candidates
                .into_iter()
                .filter(|&(score, _)| score > 0)
                .filter_map(|(score, [x, y])| Some((score, [x, y], self.matched_column(matches, x, y)?)));
            // The last of equally good candidates wins.
            let best = matched.max_by_key(|&(score, ..)| score);
            let found = best.and_then(|(_, at, right_x)| search(left, right, at, right_x));
            let contrast = candidates.into_iter().fold(0, |most, (score, _)| score.max(most));
            Probe { contrast, ..found.unwrap_or_default() }
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        kernels
            .launch(kernel_source!("drift.cu", "drift.cuh"), "drift")
            .define("CANDIDATES", CANDIDATES)
            .define("PATCH_WIDTH", PATCH.width)
            .define("PATCH_HEIGHT", PATCH.height)
            .define("REACH_X", REACH.width)
            .define("REACH_Y", REACH.height)
            .shape([CELLS.width, CELLS.height, 1], [PATCH.pixels(), 1, 1])
            .input(self.gray[0])
            .input(self.gray[1])
            .input(self.matches)
            .output(self.probes)
            .value(self.min_disparity);
    }
}

impl Probing {
    /// Where the patch at `(x, y)` starts in the right image, if it has a match with room to search around it.
    fn matched_column(&self, matches: &Plane<Match>, x: usize, y: usize) -> Option<usize> {
        let found = matches[(x + PATCH.width / 2, y + PATCH.height / 2)];
        let disparity =
            self.min_disparity + (i32::from(found.level) + LEVELS_PER_PIXEL / 2) / LEVELS_PER_PIXEL;
        let column = usize::try_from(x as i32 - disparity).ok()?;
        let has_room = column >= REACH.width && column + PATCH.width + REACH.width <= matches.size().width;
        (found.is_valid() && has_room).then_some(column)
    }
}

/// The first pixel of a cell's candidate patch. The candidates of all cells make one even grid.
fn candidate([cell_x, cell_y]: [usize; 2], index: usize, size: Size) -> [usize; 2] {
    let (column, row) = (cell_x * CANDIDATES + index % CANDIDATES, cell_y * CANDIDATES + index / CANDIDATES);
    let (across, down) = (size.width - PATCH.width - 1, size.height - PATCH.height - 2 * REACH.height);
    [
        column * across / (CELLS.width * CANDIDATES - 1),
        REACH.height + row * down / (CELLS.height * CANDIDATES - 1),
    ]
}

type Patch = [[u8; PATCH.width]; PATCH.height];

#[inline(always)]
fn patch(image: &Plane<u8>, x: usize, y: usize) -> Patch {
    let mut patch = Patch::default();
    for (y, row) in (y..).zip(&mut patch) {
        row.copy_from_slice(&image.row(y)[x..x + PATCH.width]);
    }
    patch
}

/// The least contrast along four directions. An edge has none along itself, and would slide.
fn cornerness(image: &Plane<u8>, x: usize, y: usize) -> u32 {
    let contrast = |a: &Patch, b: &Patch| {
        a.as_flattened().iter().zip(b.as_flattened()).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>()
    };
    let (here, beside) = (patch(image, x, y), patch(image, x + 1, y));
    let (below, diagonal) = (patch(image, x, y + 1), patch(image, x + 1, y + 1));
    contrast(&here, &beside)
        .min(contrast(&here, &below))
        .min(contrast(&here, &diagonal))
        .min(contrast(&beside, &below))
}

/// The variance of the differences, times the square of their number. Unequal brightness does not count.
#[inline]
fn cost(left: &Patch, right: &Plane<u8>, x: usize, y: usize) -> u32 {
    let (mut sum, mut squares) = (0, 0);
    for (&left, &right) in left.as_flattened().iter().zip(patch(right, x, y).as_flattened()) {
        let difference = i32::from(i16::from(left) - i16::from(right));
        (sum, squares) = (sum + difference, squares + difference * difference);
    }
    (PATCH.pixels() as i32 * squares - sum * sum) as u32
}

fn search(left: &Plane<u8>, right: &Plane<u8>, [x, y]: [usize; 2], right_x: usize) -> Option<Probe> {
    let patch = patch(left, x, y);
    let place = |index: usize| {
        [right_x - REACH.width + index % SEARCH.width, y - REACH.height + index / SEARCH.width]
    };
    let costs: [u32; SEARCH.pixels()] =
        from_fn(|index| cost(&patch, right, place(index)[0], place(index)[1]));
    // The first of equally good places wins.
    let best = (0..costs.len()).min_by_key(|&index| costs[index])?;
    let is_inside = (1..SEARCH.width - 1).contains(&(best % SEARCH.width))
        && (1..SEARCH.height - 1).contains(&(best / SEARCH.width));
    is_inside.then(|| Probe {
        contrast: 0,
        left: [x as i32, y as i32],
        right: place(best).map(|at| at as i32),
        costs: from_fn(|i| costs[best + i / 3 * SEARCH.width + i % 3 - SEARCH.width - 1]),
    })
}
