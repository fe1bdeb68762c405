//! Brings each cell up to date with one frame.
//!
//! Ground is remembered for a while. A hazard is remembered until a frame shows that it is gone: a drop-off by
//! near ground in its place, and an obstacle by rays that pass through the space that it held.

use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Stage, constants};
use vergence_core::image::Plane;

use super::spot::{
    FAR_HOLD, FIRM, FRESH, Hold, MOST_SUM, MOST_WEIGHT, NEAR, NEAR_HOLD, NO_HOLD, Spot, TRODDEN, Tally,
};
use super::view::{View, apply};
use crate::ground::Cell;
use crate::stages::ground::{Finding, MM_PER_M, NEAREST_M, SLICES, Tile, Verdict, dot};
use crate::stages::noise::SIGMA_PX;

/// The frame's grid is sampled this far to each side of a cell's middle, in cells. However the two grids are
/// turned, each of the frame's cells is then met.
const SAMPLE_CELLS: f32 = 0.3;
/// A ray has passed a cell once it is this many cells beyond its middle.
const PASSED_CELLS: f32 = 0.75;
/// The most tiles that are read for one slice. More are covered only right in front of the camera.
const MOST_TILES: i32 = 16;
/// What stands on the ground reaches down to within this many slices of it, and has no wider gaps.
const GAP_SLICES: i32 = 2;
/// A part may lean on what stands on the ground, as an arm does, or a side that is seen edge on. So does a blank band,
/// which takes the depth of its end. That is sought in strides of so many cells: a few toward the camera and away,
/// and many across the view. It is gone when the ground is clear for a stride around it.
const STRIDE_CELLS: i32 = 2;
const NEAR_STRIDES: i32 = 3;
const ACROSS_STRIDES: i32 = 40;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; SAMPLE_CELLS, PASSED_CELLS, MOST_TILES, GAP_SLICES, NEAR_STRIDES, ACROSS_STRIDES, STRIDE_CELLS, MM_PER_M, SLICES);
}

/// The frame's findings over one cell.
#[derive(Default)]
struct Sample {
    /// A bit for each verdict.
    verdicts: u32,
    slices: u16,
    /// That of the ground over the frame's plane, or else of the deepest view into a drop-off, or 0.
    height: f32,
}

const fn bit(verdict: Verdict) -> u32 {
    1 << verdict.0
}

impl Sample {
    fn has(&self, verdict: Verdict) -> bool {
        self.verdicts & bit(verdict) != 0
    }

    fn is_ground(&self) -> bool {
        self.verdicts & !(bit(Verdict::FREE) | bit(Verdict::LINE) | bit(Verdict::OPEN)) == 0
    }
}

/// What the rays through a slice show, from the least telling to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rays {
    Blocked,
    OutOfView,
    Unsure,
    Sky,
    Through,
}

/// The offsets up to `reach` along both axes, row by row.
fn square(reach: i32) -> impl Iterator<Item = [i32; 2]> {
    (-reach..=reach).flat_map(move |dy| (-reach..=reach).map(move |dx| [dx, dy]))
}

struct Frame<'a> {
    view: &'a View,
    findings: &'a Plane<Finding>,
    tiles: &'a Plane<Tile>,
    footprint: &'a [[f32; 2]],
}

impl Frame<'_> {
    fn sample(&self, [column, row]: [f32; 2]) -> Sample {
        let (mut sample, mut sum_mm, mut deepest_mm) = (Sample::default(), 0, 0);
        for corner in 0..4 {
            let aside = |bit: usize| if corner & bit == 0 { -SAMPLE_CELLS } else { SAMPLE_CELLS };
            let finding = self.finding([column + aside(1), row + aside(2)]);
            sample.verdicts |= bit(finding.verdict());
            sample.slices |= finding.slices();
            (sum_mm, deepest_mm) =
                (sum_mm + i32::from(finding.height_mm), deepest_mm.min(i32::from(finding.height_mm)));
        }
        Sample {
            height: (if sample.is_ground() { sum_mm } else { 4 * deepest_mm }) as f32 * (0.25 / MM_PER_M),
            ..sample
        }
    }

    fn finding(&self, at: [f32; 2]) -> Finding {
        let View { setup, on_ground, .. } = self.view;
        let cell = setup.cell(self.findings, apply(on_ground[0], at), apply(on_ground[1], at));
        cell.map_or(Finding::new(Verdict::OUT_OF_VIEW, 0, 0), |cell| self.findings[cell])
    }

    /// The way to the nearest thing that reaches from the ground up to the lowest of a cell's `slices`.
    fn hold(&self, [column, row]: [f32; 2], slices: u16) -> Hold {
        let outward = |reach: i32| {
            (0..=2 * reach)
                .map(|turn| (turn + 1) / 2 * if turn % 2 == 0 { STRIDE_CELLS } else { -STRIDE_CELLS })
        };
        let [cos, sin] = self.view.across;
        for across in outward(ACROSS_STRIDES) {
            for along in outward(NEAR_STRIDES) {
                let way =
                    [across as f32 * cos - along as f32 * sin, across as f32 * sin + along as f32 * cos]
                        .map(|cells| cells as i8);
                let found = self.finding([column + f32::from(way[0]), row + f32::from(way[1])]).slices();
                let bridged = (0..GAP_SLICES).fold(0, |all, gap| all | found >> gap);
                if bridged.trailing_ones() > slices.trailing_zeros().saturating_sub(1) {
                    let kind = if across.abs() <= NEAR_STRIDES * STRIDE_CELLS { NEAR_HOLD } else { FAR_HOLD };
                    return Hold { way, kind, witness: self.view.witness as u8 };
                }
            }
        }
        Hold::default()
    }

    /// With `wholly`, no part of the surroundings may be out of view.
    fn is_clear_around(&self, [column, row]: [f32; 2], wholly: bool) -> bool {
        let finding = |[dx, dy]: [i32; 2]| self.finding([column + dx as f32, row + dy as f32]);
        let is_clear =
            |found: Finding| found.slices() == 0 && !(wholly && found.verdict() == Verdict::OUT_OF_VIEW);
        finding([0, 0]).verdict().is_ground() && square(STRIDE_CELLS).map(finding).all(is_clear)
    }

    /// The optical frame's coordinates of the point `z` over the frame's plane, `way` from the camera's foot.
    fn optical(&self, [dx, dy]: [f32; 2], z: f32) -> [f32; 3] {
        let stance = &self.view.stance;
        [0, 1, 2].map(|i| dot([dx, dy, z - stance.height], [stance.forward[i], stance.left[i], stance.up[i]]))
    }

    /// Looks along the rays through the upright line from `low` to `high`.
    fn rays(&self, way: [f32; 2], [low, high]: [f32; 2]) -> Rays {
        let View { setup, image, tile_px, .. } = self.view;
        let [from, to] = [low, high].map(|z| self.optical(way, z));
        let depth = from[2].max(to[2]);
        if from[2].min(to[2]) <= NEAREST_M {
            return Rays::OutOfView;
        }
        let [from, to] = [from, to].map(|[x, y, z]| {
            [x * (setup.focal / z) + setup.cx + 0.5, y * (setup.focal / z) + setup.cy + 0.5]
        });
        let passed = setup.focal * setup.baseline / (depth + PASSED_CELLS * setup.resolution) - SIGMA_PX;
        let span = (to[0] - from[0]).abs().max((to[1] - from[1]).abs());
        let steps = (span / *tile_px as f32 + 1.0).min(MOST_TILES as f32) as i32;
        let look = |step: i32| {
            let [x, y] =
                [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * (step as f32 / steps as f32));
            if !(x >= 0.0 && y >= 0.0 && x < image[0] && y < image[1]) {
                return Rays::OutOfView;
            }
            let tile = self.tiles[((x as i32 / tile_px) as usize, (y as i32 / tile_px) as usize)];
            match tile.kind() {
                _ if tile.parallax() > passed => Rays::Blocked,
                Tile::MEASURED => Rays::Through,
                Tile::BLANK => Rays::Sky,
                _ => Rays::Unsure,
            }
        };
        (0..=steps).map(look).min().unwrap_or(Rays::OutOfView)
    }

    /// Whether the frame, which finds nothing standing in the cell, would have found what the cell holds.
    ///
    /// A firm part that hangs must be seen through, since a level bar gives no depth. Blank sky will do if nothing is
    /// left around it. One that is weak, or rests on another, need only be in view. One whose hold is gone goes with
    /// that: wherever it is, if the hold was near, and otherwise if it is in view and was never sure.
    fn is_gone(&self, spot: &Spot, at: [f32; 2], way: [f32; 2], sample: &Sample) -> bool {
        let (setup, Hold { way: to_hold, kind, witness }) = (&self.view.setup, spot.hold);
        let (thickness, floor) =
            (setup.robot_height / SLICES as f32, sample.height.max(-setup.step) + setup.step);
        // In another view than the one that found it, a hold may only have slipped past the image's edge.
        let is_other_view = u32::from(witness) != self.view.witness;
        let is_loose = kind != NO_HOLD
            && self.is_clear_around([0, 1].map(|axis| at[axis] + f32::from(to_hold[axis])), is_other_view);
        let [for_resting, for_hanging] = match () {
            () if is_loose && kind == NEAR_HOLD => [Rays::OutOfView; 2],
            () if is_loose && spot.stands.sure < FIRM || spot.stands.possible < FIRM => [Rays::Unsure; 2],
            () if self.is_clear_around(at, false) => [Rays::Unsure, Rays::Sky],
            () => [Rays::Unsure, Rays::Through],
        };
        let (mut support, mut is_seen) =
            ((floor / thickness) as i32 - 1, sample.is_ground() || spot.stands.possible < FIRM);
        for slice in (0..SLICES as i32).filter(|slice| spot.slices >> slice & 1 != 0) {
            let rays = self.rays(way, [slice, slice + 1].map(|edge| (edge as f32 * thickness).max(floor)));
            let rests = slice - support <= GAP_SLICES;
            if rays < if rests { for_resting } else { for_hanging } {
                return false;
            }
            (support, is_seen) = (if rests { slice } else { support }, is_seen || rays == Rays::Through);
        }
        is_seen
    }

    /// Returns the hazard that the frame is sure of, if any.
    fn enter(&self, spot: &mut Spot, at: [f32; 2]) -> Option<Cell> {
        let View { setup, on_ground, hole_range, witness, .. } = self.view;
        let sample = self.sample(at);
        let way = [apply(on_ground[0], at) - setup.camera_x, apply(on_ground[1], at) - setup.camera_y];
        let (range, depth) = ((way[0] * way[0] + way[1] * way[1]).sqrt(), self.optical(way, 0.0)[2]);
        let sigma = (setup.spread(depth) * range).max(NEAREST_M * setup.resolution);
        let weight = (0.5 * f32::from(MOST_WEIGHT) * setup.resolution / sigma)
            .clamp(1.0, f32::from(MOST_WEIGHT)) as u8;

        if sample.slices != 0 {
            spot.hold = self.hold(at, sample.slices);
            spot.stands.add(weight, sample.has(Verdict::OBSTACLE));
            (spot.slices, spot.sharpness) = (spot.slices | sample.slices, spot.sharpness.max(weight));
            // Ground that was seen counts again when a mere doubt about it is gone.
            spot.ground = if sample.has(Verdict::OBSTACLE) { 0 } else { spot.ground };
        } else if spot.slices != 0 && 2 * weight >= spot.sharpness && self.is_gone(spot, at, way, &sample) {
            spot.stands.refute(weight);
            spot.slices = if spot.stands.possible > 0 { spot.slices } else { 0 };
        }
        // A frame finds a drop-off where rays pass through its plane. If that is a ramp's, they say nothing of the
        // ground below it: that which was seen before, or else that which the robot stands on.
        let plane = apply(on_ground[2], at);
        let known = if spot.height_weight > 0 { spot.height } else { apply(self.view.on_body[2], at) };
        let is_overhead = plane - known > setup.step;
        let drops = sample.has(Verdict::DROP_OFF) && !is_overhead;
        if drops || sample.has(Verdict::MAY_DROP) && !is_overhead {
            spot.drops.add(weight, drops);
            spot.ground = 0;
        }
        if sample.has(Verdict::LINE) {
            spot.paint = (spot.paint + weight).min(MOST_SUM);
        } else if sample.is_ground() {
            spot.paint = spot.paint.saturating_sub(weight);
        }
        if sample.is_ground() {
            let is_near = range <= *hole_range;
            spot.drops.refute(if is_near { weight } else { 0 });
            spot.ground = *witness as u8 | if is_near { NEAR } else { spot.ground & NEAR };
            (spot.fresh, spot.sharpness) = (FRESH, if spot.slices != 0 { spot.sharpness } else { 0 });
            let (height, sum) = (plane + sample.height, spot.height_weight + weight);
            spot.height += (height - spot.height) * (f32::from(weight) / f32::from(sum));
            spot.height_weight = sum.min(MOST_SUM);
        }
        sample.has(Verdict::OBSTACLE).then_some(Cell::Obstacle).or(drops.then_some(Cell::DropOff))
    }

    fn is_under_robot(&self, [x, y]: [f32; 2]) -> bool {
        let (mut is_inside, mut last) = (false, self.footprint[self.footprint.len() - 1]);
        for &corner in self.footprint {
            is_inside ^= (corner[1] > y) != (last[1] > y)
                && x < corner[0] + (last[0] - corner[0]) * (y - corner[1]) / (last[1] - corner[1]);
            last = corner;
        }
        is_inside
    }

    fn fuse(&self, mut spot: Spot, at: [f32; 2]) -> (Spot, Cell) {
        let View { on_body, wear, vouching, witness, clear_m, has_moved, .. } = *self.view;
        spot.hold.witness = if has_moved != 0 { 0 } else { spot.hold.witness };
        spot.fresh = u32::from(spot.fresh).saturating_sub(wear) as u16;
        if spot.fresh == 0 || u32::from(spot.ground) & vouching == 0 {
            spot.ground = 0;
        }
        let mut found = if witness != 0 { self.enter(&mut spot, at) } else { None };
        let [x, y, z] = on_body.map(|linear| apply(linear, at));
        let is_under = vouching & u32::from(TRODDEN) != 0 && self.is_under_robot([x, y]);
        if is_under {
            (spot.stands, spot.drops, spot.slices, spot.sharpness, found) =
                (Tally::default(), Tally::default(), 0, 0, None);
        }
        if is_under || x * x + y * y < clear_m * clear_m {
            (spot.ground, spot.fresh) = (TRODDEN | NEAR, FRESH);
            (spot.height, spot.height_weight) =
                if spot.height_weight == 0 { (z, 1) } else { (spot.height, spot.height_weight) };
        }
        (spot, found.unwrap_or(spot.cell()))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fuse {
    pub view: Buf<View>,
    pub findings: Buf<Finding>,
    pub tiles: Buf<Tile>,
    pub footprint: Buf<[f32; 2]>,
    pub kept: Buf<Spot>,
    pub spots: Buf<Spot>,
    pub cells: Buf<u8>,
}

impl Stage for Fuse {
    fn reference(&self, memory: &Memory) {
        use rayon::prelude::*;

        let (view, footprint) = (&memory.read(self.view)[(0, 0)], &*memory.read(self.footprint));
        let frame = Frame {
            view,
            findings: &memory.read(self.findings),
            tiles: &memory.read(self.tiles),
            footprint: footprint.as_slice(),
        };
        let (mut kept, mut spots, mut cells) =
            (memory.write(self.kept), memory.write(self.spots), memory.write(self.cells));
        let (before, width) = (&*kept, self.cells.size.width);
        let rows = spots.as_mut_slice().par_chunks_mut(width).zip(cells.as_mut_slice().par_chunks_mut(width));
        rows.enumerate().for_each(|(row, (spots, cells))| {
            for (column, (spot, cell)) in spots.iter_mut().zip(cells).enumerate() {
                let old = before
                    .get(column as isize + view.shift[0] as isize, row as isize + view.shift[1] as isize);
                let (new, shown) = frame.fuse(old.unwrap_or_default(), [column as f32, row as f32]);
                (*spot, *cell) = (new, shown as u8);
            }
        });
        kept.as_mut_slice().copy_from_slice(spots.as_slice());
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { view, findings, tiles, footprint, kept, spots, cells } = *self;
        let launch = kernels.launch(super::KERNELS, "local_fuse").cover(cells.size);
        launch
            .input(view)
            .input(findings)
            .input(tiles)
            .input(footprint)
            .input(kept)
            .output(spots)
            .output(cells);
        let launch = kernels
            .launch(super::KERNELS, "local_keep")
            .shape([cells.size.pixels().div_ceil(128), 1, 1], [128, 1, 1]);
        launch.input(view).input(findings).input(tiles).output(spots).output(kept);
    }
}
