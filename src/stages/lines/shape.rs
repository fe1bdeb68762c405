//! A ridge's edges, how steadily it goes on, and the light around it.

use vergence_compute::simd::Simd;

use super::ridge::Ridges;
use super::scene::{Lanes, Place, Scene};

/// A cross section has this many steps to each side.
pub(super) const PROFILE_STEPS: i32 = 6;
/// The ground's light is sampled at this many places to each side, this far apart across and down. What lies higher
/// up is farther away, or no ground at all.
pub(super) const AROUND: i32 = 6;
pub(super) const AROUND_STEP: i32 = 22;
pub(super) const AROUND_LEVEL: i32 = 4;
/// Sky is sought this far above a pixel, and has at least this tone.
pub(super) const SKY_RISE: i32 = 24;
pub(super) const SKY_TONE: i32 = 176;

/// Cosines of eight directions over half a turn, times 256. A sine is the cosine four places earlier.
const COSINES: [i32; 8] = [256, 237, 181, 98, 0, -98, -181, -237];

/// One of those directions.
#[derive(Clone, Copy)]
pub(super) struct Turn<S: Simd> {
    /// How many lie between it and the upright one.
    pub from_upright: Lanes<S>,
    unit: Place<S>,
}

#[inline(always)]
fn toward<S: Simd>(Place(cos, sin): Place<S>, length: Lanes<S>) -> Place<S> {
    Place((length * cos + 128) >> 8, (length * sin + 128) >> 8)
}

impl Scene<'_> {
    /// The salience at both ends of a diameter, the lesser first.
    #[inline(always)]
    fn ends<S: Simd>(&self, level: Lanes<S>, place: Place<S>, way: Place<S>) -> [Lanes<S>; 2] {
        let (one, other) =
            (self.salience(level, place.moved(way, 1)), self.salience(level, place.moved(way, -1)));
        [one.min(other), one.max(other)]
    }

    /// The salience at both ends of the best diameter of a circle, and its direction: a line goes on, and a spot does not.
    #[inline(always)]
    pub(super) fn continuation<S: Simd>(&self, ridges: &Ridges<S>) -> (Lanes<S>, Turn<S>) {
        let zero = ridges.scale.all(0);
        let (mut best, mut turn) = (zero - 1, Turn { from_upright: zero, unit: Place(zero, zero) });
        for (index, cos) in COSINES.into_iter().enumerate() {
            let from_upright = index.abs_diff(4);
            let unit = Place(zero + cos, zero + COSINES[from_upright]);
            let [one, other] = self.ends(ridges.sharper(1), ridges.place, toward(unit, ridges.reach));
            let wins = (best - one - other).is_negative();
            best = best.max(one + other);
            turn = Turn {
                from_upright: wins.select(zero + from_upright as i32, turn.from_upright),
                unit: Place(wins.select(unit.0, turn.unit.0), wins.select(unit.1, turn.unit.1)),
            };
        }
        (best >> 1, turn)
    }

    /// The steepest fall in salience to the side `way`, and the step at which it lies. Paint has two sharp edges, and
    /// a patch of sun has soft ones.
    #[inline(always)]
    pub(super) fn fall<S: Simd>(&self, ridges: &Ridges<S>, way: i32) -> (Lanes<S>, Lanes<S>) {
        let Ridges { place, scale, side: Place(dx, dy), .. } = *ridges;
        let (level, stretch) = (ridges.sharper(2), (scale.all(2) - scale).max(scale.all(1)));
        let (mut before, mut steepest, mut at) = (self.salience(level, place), scale.all(0), scale.all(0));
        for step in 1..PROFILE_STEPS + 1 {
            let by = Place(stretch * dx * step / PROFILE_STEPS, stretch * dy * step / PROFILE_STEPS);
            let here = self.salience(level, place.moved(by, way));
            at = (steepest - (before - here)).is_negative().select(at.all(step), at);
            (steepest, before) = (steepest.max(before - here), here);
        }
        (steepest, at)
    }

    /// The salience at one reach and at three along `turn`, the lesser end first.
    #[inline(always)]
    pub(super) fn onward<S: Simd>(&self, ridges: &Ridges<S>, turn: Turn<S>) -> [[Lanes<S>; 2]; 2] {
        [
            self.ends(ridges.sharper(1), ridges.place, toward(turn.unit, ridges.reach)),
            self.ends(ridges.scale, ridges.place, toward(turn.unit, ridges.reach * 3)),
        ]
    }

    /// The least, the mean and the greatest tone around. A patch of sun is no brighter than the sunlit ground.
    #[inline(always)]
    pub(super) fn light_around<S: Simd>(&self, Place(x, y): Place<S>) -> [Lanes<S>; 3] {
        let (mut least, mut sum, mut most) = (x.all(i32::MAX), x.all(0), x.all(0));
        for place in 0..AROUND {
            let (dx, dy) = (AROUND_STEP * (place + 2), AROUND_STEP * (2 * (place % 3) - 1) / 2);
            for dx in [dx, -dx] {
                let tone = self.look(x.all(AROUND_LEVEL), Place(x + dx, y + dy)).tone;
                (least, sum, most) = (least.min(tone), sum + tone, most.max(tone));
            }
        }
        [least, sum / (2 * AROUND), most]
    }

    /// The tone above a pixel, if all is as bright there as sky, and otherwise zero. What lies above the
    /// first rows is not seen, so it may be white sky.
    #[inline(always)]
    pub(super) fn sky_tone<S: Simd>(&self, Place(x, y): Place<S>) -> Lanes<S> {
        let (white, mut least) = (x.all(u8::MAX.into()), x.all(i32::MAX));
        for dx in [-SKY_RISE, 0, SKY_RISE] {
            let above = self.look(x.all(3), Place(x + dx, y - SKY_RISE));
            least = least
                .min((above.tone - SKY_TONE).is_negative().select(x.all(0), above.tone & above.is_bare()));
        }
        (y - SKY_RISE / 2).is_negative().select(white, least)
    }
}
