//! Decides which winners to trust, and why not the others.
//!
//! The paths make even noise look like a smooth surface, and they pick one of several equal matches.
//! One cell cannot tell, so its neighbors vote.

use super::cells::Cell;
use super::recipe::Recipe;
use super::search::Search;
use super::winner::Winner;
use crate::image::Plane;
use crate::plan::{Buf, Kernels, Memory, Plan, Source, Stage, Worker, kernel_source};
use crate::stages::matching::{LEVELS_PER_PIXEL, Match, Reason};

const SOURCE: Source = kernel_source!("sgm_judge.cu", "sgm.cuh");
const TILE: [usize; 2] = [32, 16];

/// The cells this near along both axes vote.
pub(super) const VOTE_REACH: usize = 4;
/// The votes of a whole window fit in 16 bits.
pub(super) const MAX_VOTE: i32 = 400;
/// From this total on, the paths have found nothing to agree on.
const DISCORD: u16 = 140;
/// A nearer surface keeps its place in the right image unless a farther one costs this much less.
const NEARER_BONUS: u32 = 4;

pub(super) fn add(plan: &mut Plan, search: &Search, recipe: &Recipe, left_right: u16) -> Buf<Match> {
    let matches = plan.buffer("sgm judged", search.cells.size);
    let judge = Judge { search: *search, uniqueness_percent: recipe.uniqueness_percent, left_right, matches };
    plan.push("sgm judge", judge, &[search.cells.id, search.winners.id, search.claims.id], &[matches.id]);
    matches
}

#[derive(Clone, Copy)]
pub(super) struct Judge {
    pub search: Search,
    pub uniqueness_percent: u32,
    pub left_right: u16,
    pub matches: Buf<Match>,
}

/// Positive if the cell looks like sensor noise: flat, unshaded, and with no good match.
#[inline]
pub(super) fn noise_vote(winner: Winner, cell: Cell) -> i32 {
    let mismatch = i32::from(winner.total) + 8 * i32::from(winner.cost);
    if cell.is_flat() {
        (mismatch - 80 * i32::from(cell.shading) - 312).clamp(-MAX_VOTE, MAX_VOTE)
    } else {
        0
    }
}

/// Positive if the winner lies in a clear valley and its rival in one about as deep. The more the
/// paths disagree, the less deep the rival's need be.
#[inline]
pub(super) fn rival_vote(winner: Winner) -> i32 {
    // With no cost anywhere near, the image is clipped. The least vote counts only if nearly all are.
    if winner.ridge == 0 {
        return 1;
    }
    let above_winner = |cost: u8| i32::from(cost) - i32::from(winner.cost);
    let share_of_32 = 12 + i32::from(winner.total) * 3 / 32;
    (above_winner(winner.ridge) * share_of_32 - 32 * above_winner(winner.rival_cost) - 250)
        .clamp(-MAX_VOTE, MAX_VOTE)
}

impl Judge {
    /// The match of a cell in column `x`, given its row's claims and the sums of the noise and rival votes.
    #[inline(always)]
    pub fn verdict(&self, x: usize, winner: Winner, cell: Cell, claims: &[u32], votes: [i32; 2]) -> Match {
        let sharpness =
            3 * (i32::from(winner.ridge) - i32::from(winner.cost)) + i32::from(winner.margin) * 3 / 4;
        let found = Match { level: winner.level, reason: 0, confidence: sharpness.clamp(0, 255) as u8 };
        let [noise, rivals] = votes.map(|sum| sum > 0);
        let (margin, count) = (u32::from(winner.margin), self.search.range.count as i32);
        let reason = match self.search.place(x, winner) {
            _ if cell.is_flat() && (noise || rivals && winner.ridge == 0) => Reason::NoTexture,
            None => Reason::Outside,
            _ if rivals && winner.total >= DISCORD => Reason::OutOfRange,
            _ if rivals => Reason::Ambiguous,
            Some(place) if self.is_hidden(winner, claims[place]) => Reason::Occluded,
            _ if 100 * margin <= self.uniqueness_percent * (u32::from(winner.total) + margin) => {
                Reason::Ambiguous
            }
            // The costs may go on falling beyond the end.
            _ if count > 2 && i32::from(winner.level) == (count - 1) * LEVELS_PER_PIXEL => Reason::OutOfRange,
            _ => return found,
        };
        found.reject(reason)
    }

    #[inline]
    fn is_hidden(&self, winner: Winner, claim: u32) -> bool {
        let nearer_by = winner.index() - (claim & 0xffff) as i32;
        let holds_its_place = nearer_by > 0 && u32::from(winner.cost) < (claim >> 16) + NEARER_BONUS;
        self.left_right > 0 && nearer_by.abs() * LEVELS_PER_PIXEL > self.left_right.into() && !holds_its_place
    }
}

fn votes(winners: &Plane<Winner>, cells: &Plane<Cell>, x: usize, y: usize) -> [i32; 2] {
    let near = |at: usize, length: usize| at.saturating_sub(VOTE_REACH)..(at + VOTE_REACH + 1).min(length);
    let mut sums = [0; 2];
    for y in near(y, cells.size().height) {
        for x in near(x, cells.size().width) {
            sums[0] += noise_vote(winners[(x, y)], cells[(x, y)]);
            sums[1] += rival_vote(winners[(x, y)]);
        }
    }
    sums
}

impl Stage for Judge {
    fn reference(&self, memory: &Memory) {
        let (winners, cells) = (&*memory.read(self.search.winners), &*memory.read(self.search.cells));
        let claims = &*memory.read(self.search.claims);
        memory.write(self.matches).par_fill_with(|x, y| {
            self.verdict(x, winners[(x, y)], cells[(x, y)], claims.row(y), votes(winners, cells, x, y))
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let (search, size) = (&self.search, self.matches.size);
        let launch = kernels.launch(SOURCE, "sgm_judge").define("CELL", search.recipe.cell_px);
        launch.define("TILE_X", TILE[0]).define("TILE_Y", TILE[1]);
        launch.shape([size.width.div_ceil(TILE[0]), size.height.div_ceil(TILE[1]), 1], [TILE[0], TILE[1], 1]);
        launch.input(search.winners).input(search.cells).input(search.claims).output(self.matches);
        launch
            .value(search.range.min)
            .value(search.range.count as i32)
            .value(search.gray[1].size.width as i32);
        launch.value(self.uniqueness_percent).value(i32::from(self.left_right));
    }

    fn cpu(&self) -> Option<Worker> {
        Some(super::cpu::judge(*self))
    }
}
