//! The stages from the bands to the scan: each one's buffers, its loops and its launches.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, KernelFile, Kernels, Launch, Memory, Stage, Worker, constants};
use vergence_core::image::Plane;

use super::classify::{Evidence, Verdict};
use super::scan::{self, Reach};
use super::smooth::{self, Band};
use super::standing::{self, Ballot, Votes};
use super::surface::{self, Patch, Survey, UNSEEN};
use super::{Beam, Setup, Stance, margin, terrain};
use crate::Size;
use crate::stages::kernel_source;
use crate::stages::matching::Match;

const EVIDENCE: KernelFile = kernel_source!("ground_evidence.cu", "noise.cuh", "ground.cuh", "ground_smooth.cuh", "ground_cells.cuh"; super::define);
const MAP: KernelFile =
    kernel_source!("ground_map.cu", "ground.cuh", "ground_cells.cuh", "ground_findings.cuh"; super::define);
const WARP: usize = 32;
/// The threads that share one cell's probes.
const TEAM: usize = 4;
/// More threads would spend longer on adding up their votes than on counting them.
const MOST_COUNTERS: usize = 4;

/// A launch whose first argument is the setup. All have the same constants, so each file compiles once.
pub(super) fn launch<'a>(
    kernels: &'a mut Kernels,
    source: KernelFile,
    entry: &'static str,
    setup: Setup,
) -> &'a mut Launch {
    let launch = kernels.launch(source, entry).value(setup);
    for define in [smooth::define, surface::define, standing::define, terrain::define, margin::define] {
        define(launch);
    }
    constants!(launch; TEAM);
    launch
}

pub(super) struct Surface {
    pub setup: Setup,
    pub pose: Buf<Stance>,
    pub matches: Buf<Match>,
    pub bands: Buf<Band>,
    pub paint: Buf<u8>,
    pub patches: Buf<Patch>,
}

impl Stage for Surface {
    fn reference(&self, memory: &Memory) {
        let survey = Survey {
            setup: &self.setup,
            pose: &memory.read(self.pose)[(0, 0)],
            matches: &memory.read(self.matches),
            bands: &memory.read(self.bands),
            paint: &memory.read(self.paint),
            probes: surface::probes(&self.setup),
        };
        memory.write(self.patches).par_fill_with(|column, row| survey.patch(column, row));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { setup, pose, matches, bands, paint, patches } = *self;
        let teams = Size::new(TEAM * patches.size.width, patches.size.height);
        let launch = launch(kernels, EVIDENCE, "map_surface", setup).cover(teams);
        launch
            .value(surface::probes(&setup))
            .input(pose)
            .input(matches)
            .input(bands)
            .input(paint)
            .output(patches);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub setup: Setup,
    pub pose: Buf<Stance>,
    pub matches: Buf<Match>,
    pub bands: Buf<Band>,
    pub levels: Buf<u16>,
    pub patches: Buf<Patch>,
    pub votes: Buf<Votes>,
}

impl Standing {
    fn with_ballot(&self, memory: &Memory, count: impl FnOnce(&Ballot<'_>, &mut Plane<Votes>)) {
        let ballot = Ballot {
            setup: &self.setup,
            pose: &memory.read(self.pose)[(0, 0)],
            matches: &memory.read(self.matches),
            bands: &memory.read(self.bands),
            levels: &memory.read(self.levels),
            patches: &memory.read(self.patches),
        };
        count(&ballot, &mut memory.write(self.votes));
    }
}

impl Stage for Standing {
    fn reference(&self, memory: &Memory) {
        self.with_ballot(memory, |ballot, votes| ballot.count(0..self.matches.size.height, votes));
    }

    /// Each thread counts its own rows into its own map.
    fn cpu(&self) -> Option<Worker> {
        let (stage, threads) = (*self, rayon::current_num_threads().min(MOST_COUNTERS));
        let mut parts = vec![Plane::new(self.votes.size); threads];
        Some(Box::new(move |memory| {
            stage.with_ballot(memory, |ballot, votes| {
                parts.par_iter_mut().enumerate().for_each(|(own, part)| {
                    let rows = 0..stage.matches.size.height;
                    ballot.count(rows.filter(|y| y / standing::ROW_STRIDE % threads == own), part);
                });
                votes.par_fill_with(|x, y| {
                    parts.iter().fold(Votes::default(), |sum, part| sum.and(part[(x, y)]))
                });
            });
        }))
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { setup, pose, matches, bands, levels, patches, votes } = *self;
        kernels.fill(votes, 0);
        let rows = Size::new(matches.size.width, matches.size.height.div_ceil(standing::ROW_STRIDE));
        let launch = launch(kernels, EVIDENCE, "map_standing", setup).cover(rows);
        launch.input(pose).input(matches).input(bands).input(levels).input(patches).output(votes);
    }
}

pub(super) struct Classify {
    pub setup: Setup,
    pub pose: Buf<Stance>,
    pub patches: Buf<Patch>,
    pub votes: Buf<Votes>,
    pub draft: Buf<Verdict>,
    pub verdicts: Buf<Verdict>,
    pub cells: Buf<u8>,
    pub heights: Buf<i16>,
}

impl Stage for Classify {
    fn reference(&self, memory: &Memory) {
        let (pose, patches, votes) =
            (&memory.read(self.pose)[(0, 0)], &*memory.read(self.patches), &*memory.read(self.votes));
        let evidence = Evidence { setup: &self.setup, pose, patches, votes };
        let (mut draft, mut verdicts) = (memory.write(self.draft), memory.write(self.verdicts));
        draft.par_fill_with(|column, row| evidence.verdict(column, row));
        let draft = &*draft;
        verdicts.par_fill_with(|column, row| evidence.with_margin(draft, column, row));
        memory.write(self.cells).fill_with(|column, row| verdicts[(column, row)].cell());
        memory.write(self.heights).fill_with(|column, row| {
            if verdicts[(column, row)].is_ground() { patches[(column, row)].height_mm } else { UNSEEN }
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { setup, pose, patches, votes, draft, verdicts, cells, heights } = *self;
        let first = launch(kernels, MAP, "map_cells_draft", setup).cover(draft.size);
        first.input(pose).input(patches).input(votes).output(draft);
        let second = launch(kernels, MAP, "map_cells_margin", setup).cover(cells.size);
        second.input(patches).input(votes).input(draft).output(verdicts).output(cells).output(heights);
    }
}

pub(super) struct Scan {
    pub setup: Setup,
    pub reach: Reach,
    pub verdicts: Buf<Verdict>,
    pub directions: Buf<[f32; 2]>,
    pub beams: Buf<Beam>,
}

impl Stage for Scan {
    fn reference(&self, memory: &Memory) {
        let (verdicts, directions) = (&*memory.read(self.verdicts), &*memory.read(self.directions));
        let mut beams = memory.write(self.beams);
        let fan = beams.as_mut_slice().par_iter_mut().zip(directions.as_slice());
        fan.for_each(|(beam, direction)| *beam = scan::beam(&self.setup, &self.reach, verdicts, *direction));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { setup, reach, verdicts, directions, beams } = *self;
        let launch = launch(kernels, MAP, "map_scan", setup).shape([scan::BEAMS, 1, 1], [16 * WARP, 1, 1]);
        launch.value(reach).input(verdicts).input(directions).output(beams);
    }
}
