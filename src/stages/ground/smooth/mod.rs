//! Finds the depth of what has no texture along the rows, where a matcher can only guess.
//!
//! A smooth level bar looks the same at every disparity, so matchers give it that of the ground behind
//! it. But it has ends. The rows are cut into [`strips`], the smooth ones are followed along their
//! [`ways`], and the places where those stop are matched as [`ends`]. Paint ends on the ground, and a bar
//! in the air or at a post: [`bands`] draws the conclusion.

mod bands;
mod ends;
mod strips;
#[cfg(test)]
mod tests;
mod ways;

pub(super) use bands::{Band, Kind};
pub(super) use ends::UNMEASURED;
use strips::Strip;
pub(super) use strips::{STRIP_PX, middle_px};
use vergence_compute::plan::{Buf, KernelFile, Kernels, Launch, Memory, Plan, Stage, constants};
use ways::{Joints, Outline, Way};

use super::{Setup, Stance, standing};
use crate::Size;
use crate::stages::kernel_source;
use crate::stages::matching::{Match, Range};

const STRIPS: KernelFile =
    kernel_source!("ground_strips.cu", "ground.cuh", "ground_smooth.cuh"; super::define);
const BANDS: KernelFile = kernel_source!("ground_bands.cu", "ground.cuh", "ground_smooth.cuh"; super::define);

/// What is known of each strip.
#[derive(Clone, Copy)]
pub(super) struct Smooth {
    /// The level of a strip at which smooth ones end, or [`UNMEASURED`].
    pub levels: Buf<u16>,
    pub bands: Buf<Band>,
}

pub(super) fn add(
    plan: &mut Plan,
    gray: [Buf<u8>; 2],
    matches: Buf<Match>,
    range: Range,
    setup: Setup,
    pose: Buf<Stance>,
) -> Smooth {
    let size = strips::grid(matches.size);
    let (strips, joints, outlines) =
        (plan.buffer("strips", size), plan.buffer("strip joints", size), plan.buffer("strip outlines", size));
    let ways = ["ways left", "ways right"].map(|name| plan.buffer(name, size));
    let (levels, bands) = (plan.buffer("end levels", size), plan.buffer("bands", size));

    let found = Strips { gray, matches, range, strips, joints, outlines, ways, levels };
    let mut ids = vec![strips.id, joints.id, outlines.id, ways[0].id, ways[1].id, levels.id];
    plan.push("map strips", found, &[gray[0].id, gray[1].id, matches.id], &ids);
    ids.extend([matches.id, pose.id]);
    plan.push("map bands", Bands { found, setup, pose, bands }, &ids, &[bands.id]);
    Smooth { levels, bands }
}

/// The constants of `ground_smooth.cuh`.
pub(super) fn define(launch: &mut Launch) {
    constants!(launch; STRIP_PX, UNMEASURED);
    strips::define(launch);
}

#[derive(Clone, Copy)]
struct Strips {
    gray: [Buf<u8>; 2],
    matches: Buf<Match>,
    range: Range,
    strips: Buf<Strip>,
    joints: Buf<Joints>,
    outlines: Buf<Outline>,
    ways: [Buf<Way>; 2],
    levels: Buf<u16>,
}

impl Stage for Strips {
    fn reference(&self, memory: &Memory) {
        let (gray, matches) = (self.gray.map(|gray| memory.read(gray)), &*memory.read(self.matches));
        let pair = strips::Pair { left: &gray[0], right: &gray[1], matches, range: self.range };
        let (mut strips, mut joints, mut outlines) =
            (memory.write(self.strips), memory.write(self.joints), memory.write(self.outlines));
        strips.par_fill_with(|column, row| pair.strip(column, row));
        let strips = &*strips;
        joints.par_fill_with(|column, row| ways::joints(strips, column, row));
        ways::outline(&joints, &mut outlines);

        let (joints, outlines) = (&*joints, &*outlines);
        let [mut left, mut right] = self.ways.map(|ways| memory.write(ways));
        let follow = |side, ways| ways::follow(strips, joints, outlines, side, ways);
        let (left, right) = (&mut *left, &mut *right);
        rayon::join(|| follow(0, &mut *left), || follow(1, &mut *right));
        let ways = [&*left, &*right];
        memory.write(self.levels).par_fill_with(|column, row| ends::level(&pair, strips, ways, column, row));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { gray: [left, right], matches, range, strips, joints, outlines, ways, levels } = *self;
        fn launch<'a>(kernels: &'a mut Kernels, entry: &'static str, strips: Buf<Strip>) -> &'a mut Launch {
            let launch = kernels.launch(STRIPS, entry).cover(strips.size);
            define(launch);
            ways::define(launch);
            ends::define(launch);
            launch
        }
        let cut = launch(kernels, "map_strips_cut", strips);
        cut.input(left).input(right).input(matches).value(range.min).output(strips);
        launch(kernels, "map_strips_join", strips).input(strips).output(joints);
        launch(kernels, "map_strips_outline", strips).input(joints).output(outlines);
        let hops = kernels.scratch::<Way>("strip hops", Size::new(strips.size.width, 2 * strips.size.height));
        launch(kernels, "map_strips_hop", strips)
            .input(strips)
            .input(joints)
            .input(outlines)
            .output(hops)
            .grid[2] = 2;
        launch(kernels, "map_strips_follow", strips).input(hops).output(ways[0]).output(ways[1]).grid[2] = 2;
        let ends = launch(kernels, "map_strips_ends", strips);
        ends.input(left).input(right).input(matches).value(range.min).value(range.count as i32);
        ends.input(strips).input(ways[0]).input(ways[1]).output(levels);
    }
}

struct Bands {
    found: Strips,
    setup: Setup,
    pose: Buf<Stance>,
    bands: Buf<Band>,
}

impl Stage for Bands {
    fn reference(&self, memory: &Memory) {
        let Strips { matches, strips, outlines, ways, levels, .. } = self.found;
        let ways = ways.map(|ways| memory.read(ways));
        let view = bands::View {
            setup: &self.setup,
            pose: &memory.read(self.pose)[(0, 0)],
            matches: &memory.read(matches),
            strips: &memory.read(strips),
            outlines: &memory.read(outlines),
            ways: [&ways[0], &ways[1]],
            levels: &memory.read(levels),
        };
        memory.write(self.bands).par_fill_with(|column, row| view.band(column, row));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Strips { matches, strips, outlines, ways, levels, .. } = self.found;
        let launch = kernels.launch(BANDS, "map_bands").cover(strips.size);
        define(launch);
        bands::define(launch);
        standing::define(launch);
        launch.value(self.setup).input(self.pose).input(matches).input(strips).input(outlines);
        launch.input(ways[0]).input(ways[1]).input(levels).output(self.bands);
    }
}
