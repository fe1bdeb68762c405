//! The built-in map: rules for white and yellow paint, written down and not fitted to any image.

use super::{Contents, Curve, KNOTS, VERSION};
use crate::stages::lines::cues::CUES;
use crate::stages::lines::score::POINTS_PER_LOGIT;

/// Corners of a line that is level beyond its ends.
type Ramp = &'static [(f32, f32)];

/// Log odds by the value of a cue. The cues that are not named say nothing until a map is learned.
const RULES: [(&str, Ramp); 14] = [
    // Paint stands out from its sides, the more so if it is wide or the ground is rough.
    ("height", &[(0.0, -4.0), (8.0, -1.5), (24.0, 1.0)]),
    ("clarity", &[(8.0, -4.0), (20.0, -1.0), (32.0, 0.5)]),
    ("brighter", &[(-4.0, -4.0), (6.0, 0.0)]),
    ("far_height", &[(0.0, -2.0), (16.0, 0.0)]),
    // It goes on, and it has edges.
    ("length", &[(0.0, -3.0), (16.0, 0.0)]),
    ("crisp_edges", &[(0.0, -1.0), (48.0, 1.0)]),
    // It is white or yellow, which says most where the ground is neither.
    ("paint_color", &[(18.0, -5.0), (36.0, 0.0)]),
    ("more_paint_color", &[(6.0, 0.0), (30.0, 3.0)]),
    // The same ground lies on both sides, though one may be in shadow.
    ("ground_color", &[(24.0, -5.0), (52.0, 0.0)]),
    ("sides_differ_in_tone", &[(16.0, 0.0), (48.0, -1.0)]),
    ("sides_differ_in_color", &[(16.0, 0.0), (40.0, -3.0)]),
    // It does not lie above a row of walls and cars.
    ("upright_below", &[(8.0, 0.0), (32.0, -3.5)]),
    // Nor is it sky that shows between trees.
    ("brighter_than_sky", &[(8.0, -3.0), (24.0, 0.0)]),
    // In the dark, noise makes ridges.
    ("tone", &[(32.0, -4.0), (96.0, 0.0)]),
];

fn follow(ramp: Ramp, at: f32) -> f32 {
    ramp.windows(2).fold(ramp[0].1, |value, pair| {
        let ((start, low), (end, high)) = (pair[0], pair[1]);
        value + (high - low) * ((at - start) / (end - start)).clamp(0.0, 1.0)
    })
}

/// From 0 to 1: how much a chroma is that of paint, and of ground.
pub(crate) fn paint_and_ground([a, b]: [f32; 2]) -> [f32; 2] {
    let (chroma, hue) = ((a * a + b * b).sqrt(), libm::atan2f(b, a).to_degrees());
    // White in the shade is lit by the sky, so it may be bluer than it may be anything else.
    let tint = b.max(-0.6 * b);
    let white = follow(&[(8.0, 1.0), (40.0, 0.0)], (a * a + tint * tint).sqrt());
    let yellow = follow(&[(25.0, 0.0), (42.0, 1.0), (68.0, 1.0), (82.0, 0.0)], hue);
    // Lemon yellow, and any yellow that is overexposed, has the hue of dry grass but is more vivid.
    let lemon = follow(&[(42.0, 0.0), (55.0, 1.0), (88.0, 1.0), (96.0, 0.0)], hue)
        * follow(&[(36.0, 0.0), (48.0, 1.0)], chroma);
    let green = follow(&[(50.0, 0.0), (75.0, 1.0), (150.0, 1.0), (180.0, 0.0)], hue);
    let gray = follow(&[(14.0, 1.0), (32.0, 0.0)], chroma);
    [white.max(lemon).max(yellow * follow(&[(5.0, 0.0), (25.0, 1.0)], chroma)), gray.max(green)]
}

pub(super) fn contents() -> Contents {
    let curves = CUES.map(|(name, span)| {
        let rule = RULES.iter().find(|rule| rule.0 == name).map_or::<Ramp, _>(&[(0.0, 0.0)], |rule| rule.1);
        let curve: Curve = std::array::from_fn(|knot| {
            let at = span.start as f32 + (span.len() * knot) as f32 / (KNOTS - 1) as f32;
            (follow(rule, at) * POINTS_PER_LOGIT as f32).round() as i16
        });
        (name.to_owned(), curve)
    });
    Contents {
        version: VERSION,
        needs_color: false,
        lightness_weight: 0.0,
        line_widths: [2, 48],
        weak_threshold: -28,
        strong_threshold: 8,
        prototypes: Vec::new(),
        curves: curves.into(),
    }
}
