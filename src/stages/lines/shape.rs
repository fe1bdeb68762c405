//! What the network knows beyond the cues: a ridge's edges, how steadily it goes on, and the light around it.

use super::cues::{Scene, toward};
use super::ridge::{self, Ridge};

/// A cross section has this many steps to each side.
pub(super) const PROFILE_STEPS: isize = 6;
/// The ground's light is sampled at this many places to each side, this far apart across and down. What lies higher
/// up is farther away, or no ground at all.
pub(super) const AROUND: isize = 6;
pub(super) const AROUND_STEP: isize = 22;
pub(super) const AROUND_LEVEL: usize = 4;

impl Scene<'_> {
    /// For each side, the steepest fall in salience and the step at which it lies. Paint has two sharp edges, and
    /// a patch of sun has soft ones.
    #[inline(always)]
    pub(super) fn falls(&self, ridge: Ridge, x: isize, y: isize) -> [(i32, i32); 2] {
        let (scale, (dx, dy)) = (ridge.scale(), ridge.side());
        let (level, stretch) = (scale.saturating_sub(2), if scale == 0 { 2 } else { 1 });
        let mut steepest = [(0, 0); 2];
        for (steepest, way) in steepest.iter_mut().zip([stretch, -stretch]) {
            let mut before = i32::from(self.saliences.near(level, x, y));
            for step in 1..PROFILE_STEPS + 1 {
                let [dx, dy] = [way * dx * step / PROFILE_STEPS, way * dy * step / PROFILE_STEPS];
                let here = i32::from(self.saliences.near(level, x + dx, y + dy));
                *steepest = if before - here > steepest.0 { (before - here, step as i32) } else { *steepest };
                before = here;
            }
        }
        steepest
    }

    /// The salience at one reach and at three along the direction `turn`, the lesser end first.
    #[inline(always)]
    pub(super) fn onward(&self, scale: usize, turn: usize, x: isize, y: isize) -> [[i32; 2]; 2] {
        let ends = |level: usize, reaches: isize| {
            let (dx, dy) = toward(turn, reaches * ridge::reach(scale));
            let (one, other) =
                (self.saliences.near(level, x + dx, y + dy), self.saliences.near(level, x - dx, y - dy));
            [one.min(other).into(), one.max(other).into()]
        };
        [ends(scale.saturating_sub(1), 1), ends(scale, 3)]
    }

    /// The least, the mean and the greatest tone around. A patch of sun is no brighter than the sunlit ground.
    #[inline(always)]
    pub(super) fn light_around(&self, x: isize, y: isize) -> [i32; 3] {
        let (mut least, mut sum, mut most) = (i32::MAX, 0, 0);
        for place in 0..AROUND {
            let (dx, dy) = (AROUND_STEP * (place + 2), AROUND_STEP * (2 * (place % 3) - 1) / 2);
            for dx in [dx, -dx] {
                let tone = i32::from(self.looks.at(AROUND_LEVEL, x + dx, y + dy).tone);
                (least, sum, most) = (least.min(tone), sum + tone, most.max(tone));
            }
        }
        [least, sum / (2 * AROUND as i32), most]
    }
}
