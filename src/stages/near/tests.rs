use vergence_core::camera::{Rectification, RectifySettings};
use vergence_core::image::Plane;
use vergence_render as render;
use vergence_render::{Pattern, Planes};

use super::*;
use crate::stages::body::{Mask, MaskSettings};
use crate::stages::matching::Reason;
use crate::testing::{Finished, given, noise, run, run_everywhere};

const RANGE: Range = Range { min: 0, count: 64 };

/// As [`checked`] on every backend, for a speckled wall.
fn wall(size: Size, disparity: isize, range: Range, body: &Body) -> (Option<&'static str>, Plane<Match>) {
    let texture = noise::<u8>(Size::new(size.width + 300, size.height), 1);
    let unit = Grid::of(size).unit_px as isize;
    let view = |shift| {
        Plane::from_fn(size, |x, y| texture.clamped((x as isize + 100 + shift) / unit, y as isize / unit) / 3)
    };
    checked([0, disparity].map(view), range, body, run_everywhere)
}

/// The warning and the matches for a pair that a matcher left as [`unchecked`].
fn checked(
    pair: [Plane<u8>; 2],
    range: Range,
    body: &Body,
    run: fn(Plan) -> Finished,
) -> (Option<&'static str>, Plane<Match>) {
    let (mut plan, size) = (Plan::default(), pair[0].size());
    let gray = pair.map(|view| given(&mut plan, view));
    let matches = given(&mut plan, Plane::from_fn(size, unchecked));
    let grid = Grid::of(size);
    let samples = samples::add(&mut plan, gray, grid);
    let leads = search::add(&mut plan, samples, grid, range, body);
    let (findings, verdicts) = vote::add(&mut plan, leads, grid, range);
    let out = veto::add(&mut plan, matches, verdicts, grid);
    let mut finished = run(plan);
    let warning = warnings(finished.get(findings).as_slice(), grid.cells, range);
    (warning.map(|warning| warning.code), finished.get(out))
}

fn unchecked(x: usize, _: usize) -> Match {
    Match {
        level: 99,
        reason: [Reason::Valid, Reason::NoTexture, Reason::Filled][x % 3] as u8,
        confidence: 0,
    }
}

#[test]
fn a_scene_beyond_the_range_is_named_and_only_a_near_one_is_vetoed() {
    let size = Size::new(277, 21);
    for (disparity, range, expected) in [
        (30, RANGE, None),
        (63, RANGE, None),
        (101, RANGE, Some("too_near")),
        (-30, RANGE, Some("swapped")),
        (5, Range { min: 20, count: 64 }, Some("too_far")),
        (-6, Range { min: -16, count: 64 }, None),
        (-40, Range { min: -60, count: 31 }, None),
    ] {
        let (warning, matches) = wall(size, disparity, range, &Body::default());
        assert_eq!(warning, expected, "{disparity}");
        assert_eq!(matches == Plane::from_fn(size, unchecked), expected != Some("too_near"), "{disparity}");
    }
}

#[test]
fn what_is_too_near_keeps_its_disparity() {
    // The second is wide enough for units of two pixels.
    for size in [Size::new(277, 21), Size::new(2051, 32)] {
        let range = Range { min: -7, count: 64 };
        let (_, matches) = wall(size, 101, range, &Body::default());
        let row = &matches.row(9)[136..size.width - 32];
        let sure: Vec<_> = row.iter().filter(|found| found.is_too_near()).collect();
        assert!(10 * sure.len() > 9 * row.len(), "{} of {}", sure.len(), row.len());
        assert!(sure.iter().all(|found| (range.disparity_px(found.level) - 101.0).abs() <= 3.0));
    }
}

#[test]
fn nothing_is_too_near_in_stripes_a_fence_a_blank_or_at_the_left_edge() {
    let (size, facing) = (Size::new(400, 120), render::Facet::facing);
    let stripes =
        [5.3, 9.5, 23.0, 70.0].map(|period_px| vec![facing(21.0).pattern(Pattern::Stripes { period_px })]);
    let post = |at: usize| facing(50.0).columns(37 * at..37 * at + 11).pattern(Pattern::Flat(210));
    let fence = [facing(12.0)].into_iter().chain((0..13).map(post)).collect();
    let others = [fence, vec![facing(9.0).pattern(Pattern::Flat(90))], vec![facing(62.0)]];
    for planes in stripes.into_iter().chain(others) {
        let pair = Planes { noise: 3.0, ..Planes::new(planes.clone()) }.render(size.width, size.height);
        let pair = [pair.left, pair.right].map(|gray| Plane::from_vec(size, gray));
        assert!(
            checked(pair, RANGE, &Body::default(), run) == (None, Plane::from_fn(size, unchecked)),
            "{planes:?}"
        );
    }
}

#[test]
fn the_body_is_not_too_near_by_either_mask() {
    let size = Size::new(277, 21);
    let rectification = Rectification::new(None, size, &RectifySettings::default()).unwrap();
    let mask = |columns: std::ops::Range<usize>| Mask::from_fn(size, |x, _| columns.contains(&x)).ok();
    for (left, right) in [(mask(101..277), None), (None, mask(0..176))] {
        let body = Body::new(&MaskSettings { left, right }, size, &rectification).unwrap();
        assert!(wall(size, 101, RANGE, &body) == (None, Plane::from_fn(size, unchecked)));
    }
}
