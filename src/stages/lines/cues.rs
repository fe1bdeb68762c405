//! The cues that tell paint from other ridges. A color map holds a curve of points for each.

use std::ops::Range;

use vergence_compute::simd::Simd;

use super::network::{self, INPUTS};
use super::pyramid::LEVELS;
use super::ridge::Ridges;
use super::scene::{Lanes, Looks, MOST_LANES, Scene};
use super::segment::NEUTRAL;

/// A cue is stored as a byte, after adding this.
pub(crate) const CUE_BIAS: i32 = 64;
pub(crate) const CUE_COUNT: usize = 25;

/// The cues of one pixel, in the order of [`CUES`].
pub(crate) type Cues = [u8; CUE_COUNT];

/// Each cue's name in a map file, and the values that its curve spans. [`Scene::cues`] defines them.
pub(crate) const CUES: [(&str, Range<i32>); CUE_COUNT] = [
    ("height", -16..48),
    ("clarity", 0..64),
    ("length", -8..56),
    ("far_height", -8..56),
    ("sharp_height", 0..64),
    ("brighter", -8..56),
    ("brighter_than_area", 0..64),
    ("paint_color", 0..48),
    ("more_paint_color", -6..42),
    ("prototype_odds", -64..64),
    ("yellower", -48..16),
    ("ground_color", 0..64),
    ("sides_differ_in_tone", 0..64),
    ("sides_differ_in_color", 0..64),
    ("rough_sides", 0..128),
    ("crisp_edges", -64..64),
    ("clutter", 0..64),
    ("upright_nearby", 16..48),
    ("upright_below", 0..64),
    ("width", 0..8),
    ("flatness", 0..8),
    ("row", 0..128),
    ("tone", 0..128),
    ("brighter_than_sky", 0..64),
    (NETWORK_CUE, -64..64),
];
#[cfg(test)]
pub(crate) const CLARITY: usize = 1;
pub(crate) const NETWORK_CUE: &str = "network";
/// A ridge that is less clear than this is the ground's grain, and not worth the network's time.
pub(super) const LEAST_CLARITY: i32 = 10;

/// The cues of a vector of pixels, and what the network was given.
pub(crate) struct Batch {
    cues: [[i32; MOST_LANES]; CUE_COUNT],
    inputs: [[i32; MOST_LANES]; INPUTS],
}

impl Batch {
    pub(super) const EMPTY: Self =
        Self { cues: [[0; MOST_LANES]; CUE_COUNT], inputs: [[0; MOST_LANES]; INPUTS] };

    #[inline(always)]
    pub fn cues(&self, lane: usize) -> Cues {
        let mut cues = [0; CUE_COUNT];
        for (cue, lanes) in cues.iter_mut().zip(&self.cues) {
            *cue = lanes[lane % MOST_LANES] as u8;
        }
        cues
    }

    /// `None` unless the network was asked.
    #[cfg(test)]
    pub fn inputs(&self, lane: usize) -> Option<network::Inputs> {
        (self.cues[CLARITY][lane] - CUE_BIAS >= LEAST_CLARITY)
            .then(|| self.inputs.each_ref().map(|lanes| lanes[lane] as i8))
    }
}

impl Scene<'_> {
    /// What lies twice as far as each side.
    #[inline(always)]
    fn far_sides<S: Simd>(&self, &Ridges { place, scale, side, .. }: &Ridges<S>) -> [Looks<S>; 2] {
        [self.look(scale + 2, place.moved(side, 2)), self.look(scale + 2, place.moved(side, -2))]
    }

    /// How far a ridge stands out from the roughness of its sides, and that roughness.
    #[inline(always)]
    pub(super) fn clarity<S: Simd>(&self, ridges: &Ridges<S>) -> (Lanes<S>, Lanes<S>) {
        let [one, other] = self.far_sides(ridges);
        let rough = (one.edges + other.edges) >> 1;
        (ridges.height * 64 / (rough + 16), rough)
    }

    /// Measures the cues of some ridges. Unless `any_is_clear`, it spares the network.
    #[inline(always)]
    pub(super) fn cues<S: Simd>(
        &self,
        ridges: &Ridges<S>,
        upright_below: i32,
        any_is_clear: bool,
        batch: &mut Batch,
    ) {
        let Ridges { place, scale, height, side, .. } = *ridges;
        let (zero, levels, neutral) = (scale.all(0), LEVELS as i32, i32::from(NEUTRAL));
        let (center, inner) = (self.look(scale.min(zero + 2), place), self.look(ridges.sharper(1), place));
        let (nearby, area) = (self.look(zero + levels - 2, place), self.look(zero + levels - 1, place));
        let (one, other) =
            (self.look(scale + 1, place.moved(side, 1)), self.look(scale + 1, place.moved(side, -1)));
        let ([far_one, far_other], (clarity, rough)) = (self.far_sides(ridges), self.clarity(ridges));
        let ((goes_on, turn), sides) = (self.continuation(ridges), one.salience().max(other.salience()));
        let mut v = [
            height - scale * 6,
            clarity,
            goes_on - sides,
            center.salience() - far_one.salience().max(far_other.salience()),
            self.salience(zero, place) - ((one.salience() + other.salience()) >> 1),
            center.tone - one.tone.max(other.tone),
            self.look(zero + 1, place).tone - area.tone,
            center.paint,
            center.paint - one.paint.max(other.paint),
            center.odds - neutral,
            center.b - ((one.b + other.b) >> 1),
            one.ground.min(other.ground),
            one.tone.abs_diff(other.tone),
            one.a.abs_diff(other.a) + one.b.abs_diff(other.b),
            rough,
            self.look(scale + 1, place).edges - rough,
            area.edge_across,
            nearby.edge_across * 64 / (nearby.edges + 4),
            area.is_bare() & upright_below,
            scale,
            side.1.clamp(0, 1) + 1 - side.0.abs_diff(zero).clamp(0, 1),
            place.1 * 128 / self.looks.size.height as i32,
            center.tone,
            center.tone - self.sky_tone(place),
            zero - CUE_BIAS,
        ];
        if any_is_clear {
            let ((one_fall, one_step), (other_fall, other_step)) =
                (self.fall(ridges, 1), self.fall(ridges, -1));
            let ([near, far], [darkest, usual, lightest]) =
                (self.onward(ridges, turn), self.light_around(place));
            // Each is scaled to about the range of a signed byte.
            #[rustfmt::skip]
            let mut inputs = [
                v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7] * 2, v[8] * 2, v[10] * 4, v[11], v[12], v[13] * 2, v[14] - 64,
                v[15], v[16], v[17] * 2, v[18], v[19] * 24, v[21] - 64, center.tone - 128, v[23],
                turn.from_upright * 24,
                (center.a - ((one.a + other.a) >> 1)) * 4,
                (center.a - neutral) * 2,
                (center.b - neutral) * 2,
                (area.b - area.a) * 2,
                one.edges.min(other.edges) - 64,
                inner.edges - 64,
                one_fall.min(other_fall) * 2,
                one_fall.max(other_fall) * 2,
                (one_step + other_step) * 10,
                one_step.min(other_step) * 16,
                near[0] - inner.salience(),
                near[1] - near[0],
                far[0] - sides,
                far[1] - sides,
                center.tone - lightest,
                center.tone - usual,
                lightest - darkest,
            ];
            for (input, kept) in inputs.iter_mut().zip(&mut batch.inputs) {
                *input = input.clamp(-128, 127);
                input.store(kept);
            }
            let verdict = network::BUILT_IN.verdicts(&inputs);
            v[CUE_COUNT - 1] = (clarity - LEAST_CLARITY).is_negative().select(v[CUE_COUNT - 1], verdict);
        }
        for (cue, value) in batch.cues.iter_mut().zip(&v) {
            (*value + CUE_BIAS).clamp(0, 255).store(cue);
        }
    }
}
