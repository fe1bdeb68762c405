//! Paths through the volume, and the least of a cell's totals.
//!
//! An entry of the volume holds a cost in its top bits, and the total so far below it. A path reads
//! the one and adds to the other, so the volume is all that passes through memory.

use crate::simd::{Sheet, Simd, Vector, WIDEST};
use crate::stages::sgm::cost::MAX_COST;
use crate::stages::sgm::paths::OWN_WEIGHT;
use crate::stages::sgm::recipe::Penalties;

pub(super) const TOTAL_BITS: u32 = 10;
/// A total that no disparity reaches.
pub(super) const NO_TOTAL: u16 = (1 << TOTAL_BITS) - 1;
const RANK_BITS: u32 = u16::BITS - TOTAL_BITS;
const _: () = assert!(MAX_COST >> RANK_BITS == 0);
const _: () = assert!(OWN_WEIGHT * MAX_COST as u16 + 4 * (u8::MAX - MAX_COST) as u16 <= NO_TOTAL - 1);

const WIDEST_LANES: usize = WIDEST / size_of::<u16>();
/// Stands beside the range in a path's state, so that no step comes from there.
const WALL: u16 = 1 << 14;

/// The entries of one cell.
#[inline(always)]
pub(super) fn lanes(count: usize) -> usize {
    count.next_multiple_of(WIDEST_LANES)
}

/// Paths that advance in turn. Each step waits for the one before it, and the other paths fill that time.
pub(super) struct Paths<const COUNT: usize> {
    disparities: usize,
    /// For each path, the cheapest way to each disparity, at the last cell and at the one before.
    states: Sheet<u16>,
    least: [u16; COUNT],
    jumps: [u16; 256],
    /// The penalties for a rise and for a fall.
    steps: [u16; 2],
}

impl<const COUNT: usize> Paths<COUNT> {
    pub fn new(disparities: usize, penalties: Penalties) -> Self {
        let mut states = Sheet::new(WIDEST_LANES + lanes(disparities) + 1, 2 * COUNT);
        states.all_mut().fill(WALL);
        let jumps = std::array::from_fn(|edge| penalties.jump_across(edge as u8).into());
        Self {
            disparities,
            states,
            least: [0; COUNT],
            jumps,
            steps: [penalties.rise as u16, penalties.fall as u16],
        }
    }

    /// Readies every path for its turn 0.
    #[inline(always)]
    pub fn restart(&mut self) {
        for path in 0..COUNT {
            self.states.row_mut(2 * path)[WIDEST_LANES..][..self.disparities].fill(0);
        }
        self.least = [0; COUNT];
    }

    /// Takes a path into the cell of `entries`, across an `edge` of brightness.
    #[inline(always)]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        path: usize,
        turn: usize,
        backward: bool,
        edge: u8,
        entries: &mut [u16],
    ) {
        let (step, stride) = (Vector::<S, u16>::LANES, self.states.stride());
        let (even, odd) = self.states.all_mut()[2 * path * stride..][..2 * stride].split_at_mut(stride);
        let (before, here) = if turn.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        let (before, here) = (&before[WIDEST_LANES - 1..][..entries.len() + 2], &mut here[WIDEST_LANES..]);
        let rise = Vector::<S, u16>::splat(simd, self.steps[usize::from(backward)]);
        let fall = Vector::<S, u16>::splat(simd, self.steps[usize::from(!backward)]);
        let jump = Vector::<S, u16>::splat(simd, self.jumps[usize::from(edge)]);
        let floor = Vector::<S, u16>::splat(simd, self.least[path]);
        let mut least = Vector::<S, u16>::splat(simd, WALL);
        let near =
            before.chunks_exact(step).zip(before[1..].chunks_exact(step)).zip(before[2..].chunks_exact(step));
        for (((below, same), above), (entries, here)) in
            near.zip(entries.chunks_exact_mut(step).zip(here.chunks_exact_mut(step)))
        {
            let stepped = (Vector::load(simd, below) + rise).min(Vector::load(simd, above) + fall);
            let arrival = (stepped.min(Vector::load(simd, same)) - floor).min(jump);
            let entry = Vector::load(simd, entries);
            (entry + arrival).store(entries);
            let way = arrival + (entry >> TOTAL_BITS);
            way.store(here);
            least = least.min(way);
        }
        here[self.disparities] = WALL;
        self.least[path] = least.least();
    }
}

/// For each lane of a cell, the number of its vector; all ones beyond the range.
pub(super) struct Ranks(Sheet<u16>);

impl Ranks {
    pub fn new<S: Simd>(_: S, count: usize) -> Self {
        let step = Vector::<S, u16>::LANES;
        assert!(count <= step << RANK_BITS);
        Self(Sheet::from_fn(count, |lane| if lane < count { (lane / step) as u16 } else { u16::MAX }))
    }

    /// The first disparity with the least total, and that total.
    #[inline(always)]
    pub fn least<S: Simd>(&self, simd: S, entries: &[u16]) -> (usize, u16) {
        let step = Vector::<S, u16>::LANES;
        let mut keys = Vector::<S, u16>::splat(simd, u16::MAX);
        for (entries, ranks) in entries.chunks_exact(step).zip(self.0.all().chunks_exact(step)) {
            keys = keys.min(Vector::load(simd, entries) << RANK_BITS | Vector::load(simd, ranks));
        }
        let key = keys.least();
        (usize::from(key % (1 << RANK_BITS)) * step + keys.position(key), key >> RANK_BITS)
    }
}
