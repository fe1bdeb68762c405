//! What a frame tells the local map: a finding for each cell, and how far the view is clear in each tile of the
//! image. Both are small, since they go through the host.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, KernelFile, Kernels, Launch, Memory, Plan, Port, Stage, constants};
use vergence_core::image::Plane;

use super::classify::Verdict;
use super::frames::{Setup, Stance, dot};
use super::smooth::{Band, Kind};
use super::standing::{LOWEST_SIGMAS, LOWEST_STEP, SLICES, Votes};
use super::steps::launch;
use super::surface::Patch;
use crate::stages::kernel_source;
use crate::stages::matching::Match;
use crate::stages::noise::SIGMA_PX;
use crate::{Outputs, Size};

const SOURCE: KernelFile = kernel_source!("ground_findings.cu", "ground.cuh", "ground_cells.cuh", "ground_smooth.cuh", "ground_findings.cuh"; super::define, define_tiles);

pub(crate) const FINDINGS: Port<Finding> = Outputs::MAPPED.port("map findings");
pub(crate) const TILES: Port<Tile> = Outputs::MAPPED.port("map tiles");
/// Images of every size have this many tiles, so that rigs can share a map. Those past the image are empty.
pub(crate) const TILE_GRID: Size = Size::new(160, 120);
const LEAST_TILE_PX: usize = 4;
/// Every second pixel of a tile is read, along both axes.
const TILE_STRIDE: usize = 2;
/// A tile's column is blank if its grays span no more than noise does.
const BLANK_GRAYS: u8 = 12;
/// A tile keeps a parallax in these steps, under two bits for its kind.
const TILE_STEPS_PER_PX: f32 = 16.0;
const TILE_KIND_SHIFT: u32 = 14;

/// Gives kernels the constants of tiles.
pub(crate) fn define_tiles(launch: &mut Launch) {
    constants!(launch; TILE_STRIDE, BLANK_GRAYS, TILE_STEPS_PER_PX, TILE_KIND_SHIFT);
}

/// One cell of one frame.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(4))]
pub(crate) struct Finding {
    /// A bit for each slice of the robot's height in which something may stand, and above those the verdict.
    marks: u16,
    /// The ground's; for a drop-off, that of what is seen in its place; and otherwise 0.
    pub height_mm: i16,
}

impl Finding {
    pub fn new(verdict: Verdict, slices: u32, height_mm: i16) -> Self {
        Self { marks: (u32::from(verdict.0) << SLICES | slices) as u16, height_mm }
    }

    pub fn verdict(self) -> Verdict {
        Verdict((self.marks >> SLICES) as u8)
    }

    pub fn slices(self) -> u16 {
        self.marks & ((1 << SLICES) - 1)
    }
}

/// What a square of pixels shows.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Tile(u16);

impl Tile {
    /// It has edges without a depth, as a level bar has.
    pub const UNSURE: u16 = 0;
    /// Nothing at all, as in the sky.
    pub const BLANK: u16 = 1;
    pub const MEASURED: u16 = 2;

    pub fn new(kind: u16, parallax: f32) -> Self {
        Self(
            kind << TILE_KIND_SHIFT
                | (parallax * TILE_STEPS_PER_PX).min(((1 << TILE_KIND_SHIFT) - 1) as f32) as u16,
        )
    }

    /// The side of the tiles of an image.
    pub fn side_px(image: Size) -> usize {
        image.width.div_ceil(TILE_GRID.width).max(image.height.div_ceil(TILE_GRID.height)).max(LEAST_TILE_PX)
    }

    pub fn kind(self) -> u16 {
        self.0 >> TILE_KIND_SHIFT
    }

    /// That of the nearest thing in it that is not the ground, or 0.
    pub fn parallax(self) -> f32 {
        f32::from(self.0 & ((1 << TILE_KIND_SHIFT) - 1)) * (1.0 / TILE_STEPS_PER_PX)
    }
}

/// The buffers that findings are made from.
#[derive(Clone, Copy)]
pub(super) struct Sources {
    pub setup: Setup,
    pub pose: Buf<Stance>,
    pub gray: Buf<u8>,
    pub matches: Buf<Match>,
    pub bands: Buf<Band>,
    pub votes: Buf<Votes>,
    pub verdicts: Buf<Verdict>,
    pub patches: Buf<Patch>,
}

pub(super) fn add(plan: &mut Plan, from: Sources) {
    let (tiles, findings) = (plan.buffer(TILES.name, TILE_GRID), plan.buffer(FINDINGS.name, from.votes.size));
    plan.push(
        "map tiles",
        Tiles(from, tiles),
        &[from.pose.id, from.gray.id, from.matches.id, from.bands.id],
        &[tiles.id],
    );
    plan.push(
        "map findings",
        Findings(from, findings),
        &[from.votes.id, from.verdicts.id, from.patches.id],
        &[findings.id],
    );
    plan.export(TILES, tiles);
    plan.export(FINDINGS, findings);
}

struct Findings(Sources, Buf<Finding>);

/// A cell that only borders on a thing takes that thing's slices.
fn slices(votes: &Plane<Votes>, column: usize, row: usize) -> u32 {
    let own = votes[(column, row)];
    let around = (0..9).map(|at| votes.clamped(column as isize + at % 3 - 1, row as isize + at / 3 - 1));
    if own.may_stand() { own.slices } else { around.fold(0, |all, votes| all | votes.slices) }
}

impl Stage for Findings {
    fn reference(&self, memory: &Memory) {
        let Self(from, findings) = *self;
        let (votes, verdicts, patches) =
            (&*memory.read(from.votes), &*memory.read(from.verdicts), &*memory.read(from.patches));
        memory.write(findings).fill_with(|column, row| {
            let verdict = verdicts[(column, row)];
            let height_mm = match verdict {
                Verdict::DROP_OFF | Verdict::MAY_DROP => patches[(column, row)].through_mm,
                _ if verdict.is_ground() => patches[(column, row)].height_mm,
                _ => 0,
            };
            let stands = matches!(verdict, Verdict::OBSTACLE | Verdict::MAY_STAND);
            Finding::new(verdict, if stands { slices(votes, column, row).max(1) } else { 0 }, height_mm)
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self(from, findings) = *self;
        let launch = launch(kernels, SOURCE, "map_findings", from.setup).cover(findings.size);
        launch.input(from.votes).input(from.verdicts).input(from.patches).output(findings);
    }
}

struct Tiles(Sources, Buf<Tile>);

impl Stage for Tiles {
    fn reference(&self, memory: &Memory) {
        let Self(from @ Sources { setup, .. }, tiles) = *self;
        let (gray, matches, bands) =
            (&*memory.read(from.gray), &*memory.read(from.matches), &*memory.read(from.bands));
        let (pose, size, side) =
            (memory.read(from.pose)[(0, 0)], matches.size(), Tile::side_px(matches.size()));
        memory.write(tiles).par_fill_with(|column, row| {
            let (xs, ys) = (
                column * side..((column + 1) * side).min(size.width),
                row * side..((row + 1) * side).min(size.height),
            );
            if xs.is_empty() || ys.is_empty() {
                return Tile::default();
            }
            let middle = (xs.start + xs.end) / 2;
            let (mut darkest, mut lightest, mut is_textured, mut nearest) = (u8::MAX, 0, true, 0f32);
            for y in ys.clone() {
                let (band, shade) = (Band::at(bands, (middle, y)), gray[(middle, y)]);
                (darkest, lightest, is_textured) =
                    (darkest.min(shade), lightest.max(shade), is_textured && band.kind == Kind::TEXTURED);
                nearest = if band.may_stand() { nearest.max(band.parallax) } else { nearest };
            }
            let (mut measured, mut all) = (0, 0);
            for y in ys.step_by(TILE_STRIDE) {
                for x in xs.clone().step_by(TILE_STRIDE) {
                    let found = matches[(x, y)];
                    all += 1;
                    if found.is_too_near()
                        || found.is_valid() && Band::at(bands, (x, y)).kind == Kind::TEXTURED
                    {
                        let parallax = setup.parallax(found).max(SIGMA_PX);
                        let fall = -dot(pose.up, setup.ray(x as f32, y as f32)) * (setup.baseline / parallax);
                        let is_raised = pose.height - fall
                            >= (LOWEST_SIGMAS * SIGMA_PX / parallax * fall).max(LOWEST_STEP * setup.step);
                        (measured, nearest) =
                            (measured + 1, if is_raised { nearest.max(parallax) } else { nearest });
                    }
                }
            }
            let unmeasured = if lightest - darkest <= BLANK_GRAYS { Tile::BLANK } else { Tile::UNSURE };
            Tile::new(if is_textured && 2 * measured >= all { Tile::MEASURED } else { unmeasured }, nearest)
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self(from, tiles) = *self;
        let launch = launch(kernels, SOURCE, "map_tiles", from.setup)
            .cover(tiles.size)
            .value(Tile::side_px(from.matches.size) as i32);
        launch.input(from.pose).input(from.gray).input(from.matches).input(from.bands).output(tiles);
    }
}
