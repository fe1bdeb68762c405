//! The cues that tell paint from other ridges. A color map holds a curve of points for each.

use std::ops::Range;

use super::network::{self, Inputs};
use super::pyramid::{LEVELS, Stack, salience};
use super::ridge::{self, Ridge};
use super::segment::{Look, NEUTRAL};
use super::upright::{BAND, GRASS};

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
pub(crate) const NETWORK_CUE: &str = "network";
/// A ridge that is less clear than this is the ground's grain, and not worth the network's time.
pub(super) const LEAST_CLARITY: i32 = 10;

/// Sky is sought this far above a pixel, and has at least this tone.
pub(super) const SKY_RISE: isize = 24;
pub(super) const SKY_TONE: u8 = 176;

/// Cosines of eight directions over half a turn, times 256. A sine is the cosine four places earlier.
const COSINES: [isize; 8] = [256, 237, 181, 98, 0, -98, -181, -237];

/// Everything that cues are read from.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub looks: Stack<'a, Look>,
    pub saliences: Stack<'a, i16>,
    pub upright_bands: &'a [i32],
}

/// The step of this length in one of those directions.
#[inline(always)]
pub(super) fn toward(turn: usize, length: isize) -> (isize, isize) {
    ((length * COSINES[turn] + 128) >> 8, (length * COSINES[turn.abs_diff(4)] + 128) >> 8)
}

#[inline(always)]
fn edges(look: Look) -> i32 {
    i32::from(look.edges[0]) + i32::from(look.edges[1])
}

impl Scene<'_> {
    /// The fullest band from row `y` down. The lowest quarter is ground, however many lines run up it.
    pub fn upright_below(&self, y: usize) -> i32 {
        let bands = if 4 * y < 3 * self.looks.size.height { &self.upright_bands[y / BAND..] } else { &[] };
        bands.iter().copied().fold(0, i32::max)
    }

    /// The tone above a pixel, if all is as bright there as sky, and otherwise zero. What lies above the
    /// first rows is not seen, so it may be white sky.
    #[inline(always)]
    fn sky_tone(&self, x: isize, y: isize) -> i32 {
        if y < SKY_RISE / 2 {
            return i32::from(u8::MAX);
        }
        let tone = |dx: isize| {
            let above = self.looks.at(3, x + dx, y - SKY_RISE);
            if above.tone >= SKY_TONE && above.greenness() < GRASS { i32::from(above.tone) } else { 0 }
        };
        tone(-SKY_RISE).min(tone(0)).min(tone(SKY_RISE))
    }

    /// The salience at both ends of the best diameter of a circle, and its direction: a line goes on, and a spot does not.
    #[inline(always)]
    fn continuation(&self, scale: usize, x: isize, y: isize) -> (i32, usize) {
        let (level, mut best) = (scale.saturating_sub(1), (0, 0));
        for turn in 0..COSINES.len() {
            let (dx, dy) = toward(turn, ridge::reach(scale));
            let sum = self.saliences.near(level, x + dx, y + dy) + self.saliences.near(level, x - dx, y - dy);
            best = if sum > best.0 { (sum, turn) } else { best };
        }
        (i32::from(best.0) / 2, best.1)
    }

    /// The cues of a pixel whose best ridge is `ridge`, and what the network was given, if it was asked.
    #[inline(always)]
    pub fn cues(&self, ridge: Ridge, upright_below: i32, x: isize, y: isize) -> (Cues, Option<Inputs>) {
        let (scale, height, (dx, dy)) = (ridge.scale(), ridge.height(), ridge.side());
        let here = |level: usize| self.looks.near(level, x, y);
        let across = |level: usize, steps: isize| self.looks.near(level, x + steps * dx, y + steps * dy);
        let (center, nearby, area) = (here(scale.min(2)), here(LEVELS - 2), here(LEVELS - 1));
        let (one, other) = (across(scale + 1, 1), across(scale + 1, -1));
        let (far_one, far_other) = (across(scale + 2, 2), across(scale + 2, -2));
        let rough = (edges(far_one) + edges(far_other)) / 2;
        let int = |byte: u8| i32::from(byte);
        let ((goes_on, turn), sides) =
            (self.continuation(scale, x, y), i32::from(salience(one).max(salience(other))));
        let mut values = [
            height - 6 * scale as i32,
            64 * height / (rough + 16),
            goes_on - sides,
            i32::from(salience(center) - salience(far_one).max(salience(far_other))),
            i32::from(salience(here(0)) - (salience(one) + salience(other)) / 2),
            int(center.tone) - int(one.tone.max(other.tone)),
            int(here(1).tone) - int(area.tone),
            int(center.paint),
            int(center.paint) - int(one.paint.max(other.paint)),
            int(center.odds) - int(NEUTRAL),
            int(center.b) - (int(one.b) + int(other.b)) / 2,
            int(one.ground.min(other.ground)),
            int(one.tone.abs_diff(other.tone)),
            int(one.a.abs_diff(other.a)) + int(one.b.abs_diff(other.b)),
            rough,
            edges(here(scale + 1)) - rough,
            int(area.edges[0]),
            64 * int(nearby.edges[0]) / (edges(nearby) + 4),
            if area.greenness() < GRASS { upright_below } else { 0 },
            scale as i32,
            i32::from(dy != 0) + i32::from(dx == 0),
            128 * y as i32 / self.looks.size.height as i32,
            int(center.tone),
            int(center.tone) - self.sky_tone(x, y),
            -CUE_BIAS,
        ];
        let mut asked = None;
        if values[1] >= LEAST_CLARITY {
            let ([(one_fall, one_step), (other_fall, other_step)], [near, far]) =
                (self.falls(ridge, x, y), self.onward(scale, turn, x, y));
            let ([darkest, usual, lightest], tone, neutral) =
                (self.light_around(x, y), int(center.tone), int(NEUTRAL));
            let v = &values;
            // Each is scaled to about the range of a signed byte.
            let inputs = [
                v[0],
                v[1],
                v[2],
                v[3],
                v[4],
                v[5],
                v[6],
                2 * v[7],
                2 * v[8],
                4 * v[10],
                v[11],
                v[12],
                2 * v[13],
                v[14] - 64,
                v[15],
                v[16],
                2 * v[17],
                v[18],
                24 * v[19],
                v[21] - 64,
                tone - 128,
                v[23],
                24 * turn.abs_diff(4) as i32,
                4 * (int(center.a) - (int(one.a) + int(other.a)) / 2),
                2 * (int(center.a) - neutral),
                2 * (int(center.b) - neutral),
                2 * area.greenness(),
                edges(one).min(edges(other)) - 64,
                edges(here(scale.saturating_sub(1))) - 64,
                2 * one_fall.min(other_fall),
                2 * one_fall.max(other_fall),
                10 * (one_step + other_step),
                16 * one_step.min(other_step),
                near[0] - i32::from(salience(here(scale.saturating_sub(1)))),
                near[1] - near[0],
                far[0] - sides,
                far[1] - sides,
                tone - lightest,
                tone - usual,
                lightest - darkest,
            ];
            let bytes = asked.insert([0; network::INPUTS]);
            for (byte, input) in bytes.iter_mut().zip(inputs) {
                *byte = input.clamp(-128, 127) as i8;
            }
            values[CUE_COUNT - 1] = network::BUILT_IN.verdict(bytes);
        }
        let mut cues = [0; CUE_COUNT];
        for (cue, value) in cues.iter_mut().zip(values) {
            *cue = (value + CUE_BIAS).clamp(0, 255) as u8;
        }
        (cues, asked)
    }
}
