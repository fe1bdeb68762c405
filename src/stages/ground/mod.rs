//! From disparity and paint to the ground's plane, a map of it, and a scan of the map.
//!
//! | stage | work |
//! |---|---|
//! | `ground` | Tries planes through a lattice of disparities, with more votes for near ones, refits the best, and measures the noise around it |
//! | `map strips` | Cuts the rows into strips, follows the smooth ones to their edges and ends, and matches those ends on their own |
//! | `map bands` | Gives a blank band the depth of its ends if they are in the air, and a blank wall that of its foot |
//! | `map surface` | Each cell looks up its own pixels, and climbs to the height at which they agree with it |
//! | `map standing` | Each pixel or band that is steep, too near, or a step above its cell's ground votes in the cells where it may lie |
//! | `map cells` | Votes block a cell. Otherwise it needs ground with a way down to the plane, and no hollow against a ring around it. Holes, overhangs and blank things get a margin |
//! | `map scan` | Follows each beam through the finished grid |

mod classify;
mod document;
mod estimate;
mod findings;
mod floor;
mod frames;
mod locate;
mod map;
mod margin;
mod paint;
mod scan;
mod settings;
mod smooth;
mod standing;
mod steps;
mod surface;
mod terrain;
#[cfg(test)]
mod tests;
mod vet;

use std::sync::Arc;

pub(crate) use classify::Verdict;
pub use document::MapDocument;
pub(crate) use document::ScanDocument;
pub(crate) use findings::{FINDINGS, Finding, TILE_GRID, TILES, Tile, define_tiles};
pub(crate) use frames::{NEAREST_M, Setup, Stance, define, dot};
pub(crate) use locate::{FLOOR, Guards};
pub use map::{Ground, GroundMap, Scan};
pub use paint::GroundLine;
pub use scan::Beam;
pub use settings::{MapLines, MapSettings, Mounting};
pub(crate) use standing::SLICES;
pub(crate) use surface::MM_PER_M;
pub(crate) use terrain::hole_range;
use vergence_compute::plan::{Buf, Plan, Port};
use vergence_core::camera::Geometry;
use vergence_core::image::Plane;

use super::matching::{Match, Range};
use crate::{Output, Outputs, Result, Size, output};

pub(crate) const POSE: Port<Stance> = Outputs::MAPPED.with(Output::Map).port("ground");
pub(crate) const HEIGHTS: Port<i16> = Output::Map.port("map heights");
pub(crate) const SCAN: Port<Beam> = Output::Map.port("scan");

/// What a cell of the ground map holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum Cell {
    /// It was not seen, or not well enough.
    Unknown = 0,
    /// Ground that was seen and can be driven onto.
    Free = 1,
    /// Something stands in it, below the robot's height.
    Obstacle = 2,
    /// The ground falls away: a hole or a ledge.
    DropOff = 3,
    /// Free or open ground with a painted line on it.
    Line = 4,
    /// Ground that was seen, with nothing on it, but too far away to rule out a hole.
    Open = 5,
}

impl Cell {
    /// Whether it is free, open or a line.
    pub fn is_ground(self) -> bool {
        matches!(self, Self::Free | Self::Open | Self::Line)
    }

    /// Whether it is an obstacle or a drop-off.
    pub fn is_hazard(self) -> bool {
        matches!(self, Self::Obstacle | Self::DropOff)
    }

    pub(crate) fn from_byte(byte: u8) -> Self {
        [Self::Unknown, Self::Free, Self::Obstacle, Self::DropOff, Self::Line, Self::Open][usize::from(byte)]
    }
}

/// What the map is made from.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    pub gray: [Buf<u8>; 2],
    pub matches: Buf<Match>,
    pub range: Range,
    pub guards: Guards,
}

/// The camera over the ground, and the blank things that may stand on it, for the stages that build on them.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    pub setup: Setup,
    pub stance: Buf<Stance>,
    /// Whether the map takes the paint.
    pub has_lines: bool,
    inputs: Inputs,
    smooth: smooth::Smooth,
}

/// Finds the ground.
pub(crate) fn locate(
    plan: &mut Plan,
    inputs: Inputs,
    geometry: &Geometry,
    turn_rad: f32,
    settings: &MapSettings,
) -> Result<Located> {
    settings.check()?;
    let (Inputs { gray, matches, range, guards }, setup) =
        (inputs, Setup::new(geometry, inputs.range, settings));
    let stance = locate::add(plan, matches, guards, setup, settings.mounting.as_ref(), turn_rad);
    let smooth = smooth::add(plan, gray, matches, range, setup, stance);
    Ok(Located { setup, stance, has_lines: settings.lines != MapLines::Off, inputs, smooth })
}

/// Maps it.
pub(crate) fn add_map(plan: &mut Plan, located: Located, paint: Buf<u8>, settings: &MapSettings) {
    let size = paint.size;
    let paint = if located.has_lines {
        paint
    } else {
        plan.table("no paint", size, move || Arc::new(Plane::new(size)))
    };
    let Products { pose, cells, heights, beams } = push(plan, located, paint, settings);
    plan.export(POSE, pose);
    plan.export(output::MAP_CELLS, cells);
    plan.export(HEIGHTS, heights);
    plan.export(SCAN, beams);
}

struct Products {
    pose: Buf<Stance>,
    cells: Buf<u8>,
    heights: Buf<i16>,
    beams: Buf<Beam>,
}

fn push(plan: &mut Plan, located: Located, paint: Buf<u8>, settings: &MapSettings) -> Products {
    let Located {
        setup,
        stance: pose,
        inputs: Inputs { gray, matches, .. },
        smooth: smooth::Smooth { levels, bands },
        ..
    } = located;
    let grid = settings.cells();

    let patches = plan.buffer("map patches", grid);
    let stage = steps::Surface { setup, pose, matches, bands, paint, patches };
    plan.push("map surface", stage, &[pose.id, matches.id, bands.id, paint.id], &[patches.id]);

    let votes = plan.buffer("map votes", grid);
    let stage = steps::Standing { setup, pose, matches, bands, levels, patches, votes };
    plan.push("map standing", stage, &[pose.id, matches.id, bands.id, levels.id, patches.id], &[votes.id]);

    let [draft, verdicts] = ["map draft", "map verdicts"].map(|name| plan.buffer(name, grid));
    let (cells, heights) = (plan.buffer("map", grid), plan.buffer("map heights", grid));
    let stage = steps::Classify { setup, pose, patches, votes, draft, verdicts, cells, heights };
    let writes = [draft.id, verdicts.id, cells.id, heights.id];
    plan.push("map cells", stage, &[pose.id, patches.id, votes.id], &writes);

    findings::add(
        plan,
        findings::Sources { setup, pose, gray: gray[0], matches, bands, votes, verdicts, patches },
    );

    let (fan, first_rad) = (Size::new(scan::BEAMS, 1), scan::first_bearing_rad(settings));
    let directions = plan.table("scan directions", fan, move || Arc::new(scan::directions(first_rad)));
    let beams = plan.buffer("scan", fan);
    let stage = steps::Scan { setup, reach: scan::Reach::new(settings), verdicts, directions, beams };
    plan.push("map scan", stage, &[verdicts.id, directions.id], &[beams.id]);

    Products { pose, cells, heights, beams }
}
