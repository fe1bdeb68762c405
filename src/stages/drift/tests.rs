use super::*;
use crate::camera::Correction;
use crate::stages::matching::Reason;
use crate::testing::{given, noise, run_everywhere};

const RANGE: Range = Range { min: -4, count: 32 };

fn probes(gray: [Plane<u8>; 2], matches: Plane<Match>) -> Plane<Probe> {
    let mut plan = Plan::default();
    let (gray, matches) = (gray.map(|image| given(&mut plan, image)), given(&mut plan, matches));
    let stage = Probing { gray, matches, probes: plan.buffer("probes", CELLS), min_disparity: RANGE.min };
    let probes = stage.probes;
    plan.push(STEP, stage, &[gray[0].id, gray[1].id, matches.id], &[probes.id]);
    run_everywhere(plan).get(probes)
}

/// The drift of a textured plane at disparity 9 whose right image sits `offset_px(x)` lower.
fn drift_of(contrast: f64, offset_px: impl Fn(f64) -> f64) -> Option<Drift> {
    let size = Size::new(241, 160);
    let mut random = fastrand::Rng::with_seed(3);
    let waves: [[f64; 3]; 12] =
        from_fn(|_| [1.6 * random.f64() - 0.8, 1.6 * random.f64() - 0.8, 6.0 * random.f64()]);
    let mut gray = |x: f64, y: f64| {
        let texture: f64 = waves.iter().map(|[u, v, phase]| (u * x + v * y + phase).sin()).sum();
        (128.0 + contrast * texture + 4.0 * random.f64()) as u8
    };
    let left = Plane::from_fn(size, |x, y| gray(x as f64, y as f64));
    let right =
        Plane::from_fn(size, |x, y| gray(x as f64 + 9.0, y as f64 - offset_px(x as f64)).saturating_sub(20));
    let found = Match { level: 13 * LEVELS_PER_PIXEL as u16, reason: Reason::Valid as u8, confidence: 1 };
    Drift::of(probes([left, right], Plane::from_fn(size, |_, _| found)).as_slice(), size, None)
}

#[test]
fn offset_and_roll_are_measured() {
    let level = drift_of(12.0, |_| 2.0).unwrap();
    assert!((level.row_offset_px - 2.0).abs() < 0.1, "{level:?}");
    let rolled = drift_of(12.0, |x| -0.6 + 0.01 * (x - 120.0)).unwrap();
    assert!(
        (rolled.row_offset_px + 0.6).abs() < 0.1 && (rolled.correction.roll_rad - 0.01).abs() < 0.001,
        "{rolled:?}"
    );
}

#[test]
fn a_blank_scene_gives_no_estimate() {
    assert_eq!(drift_of(0.0, |_| 2.0), None);
}

#[test]
fn backends_agree_on_noise_at_the_smallest_size() {
    let mut matches: Plane<Match> = noise(SMALLEST, 3);
    matches
        .as_mut_slice()
        .iter_mut()
        .for_each(|found| (found.level, found.reason) = (found.level % 1024, found.reason % 2));
    let probes = probes([noise(SMALLEST, 1), noise(SMALLEST, 2)], matches);
    assert!(probes.as_slice().iter().any(|probe| probe.costs != [0; 9]));
    assert!(corners_go_unmatched(probes.as_slice()));
}

#[test]
fn one_odd_frame_moves_nothing_and_steady_drift_does() {
    let drift = |rows: f64| Drift {
        row_offset_px: rows,
        row_error_px: rows,
        correction: Correction { pitch_rad: rows / 500.0, ..Correction::default() },
    };
    let base = Correction { pitch_rad: 0.001, ..Correction::default() };
    let mut corrector = Corrector::default();
    let mut observe =
        |rows: [f64; 7]| rows.into_iter().filter_map(|rows| corrector.observe(drift(rows), base)).last();
    assert_eq!(observe([0.1, 0.1, 3.0, 0.1, 0.1, 0.1, 0.1]), None);
    assert_eq!(observe([2.0; 7]).unwrap().0.pitch_rad, 0.005);
}
