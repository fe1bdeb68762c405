//! Drawn pairs, in which the matcher has given every blank thing the ground's disparity.

use std::ops::Range as Span;

use vergence_core::camera::Geometry;
use vergence_core::image::Plane;

use super::*;
use crate::Size;
use crate::stages::ground::MapSettings;
use crate::testing::{given, noise, run_everywhere};

const SIZE: Size = Size::new(336, 60);
const RANGE: Range = Range { min: 0, count: 48 };
/// The camera is level and 1 m high, with the horizon in the first row. So the ground's disparity is this
/// times the row.
const BASELINE_M: f32 = 0.25;
const BAR_ROWS: Span<usize> = 36..42;
/// The ground's disparity behind the bar, and one that puts the bar 0.6 m high.
const ON_THE_GROUND: usize = 10;
const IN_THE_AIR: usize = 25;

struct Drawing {
    gray: [Plane<u8>; 2],
    matches: Plane<Match>,
}

impl Drawing {
    fn ground() -> Self {
        let (texture, disparity) = (noise::<u8>(Size::new(400, 60), 1), |y: usize| (y + 2) / 4);
        Self {
            gray: [0, 1]
                .map(|side| Plane::from_fn(SIZE, |x, y| 70 + texture[(x + side * disparity(y), y)] / 4)),
            matches: Plane::from_fn(SIZE, |_, y| Match {
                level: 32 * disparity(y) as u16,
                ..Match::default()
            }),
        }
    }

    fn paint(
        &mut self,
        columns: Span<usize>,
        rows: Span<usize>,
        disparity: usize,
        gray: impl Fn(usize) -> u8,
    ) {
        for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
            for (side, image) in self.gray.iter_mut().enumerate() {
                if let Some(at) = x.checked_sub(side * disparity).filter(|&at| at < SIZE.width) {
                    image[(at, y)] = gray(x);
                }
            }
        }
    }

    fn bar(mut self, columns: Span<usize>, disparity: usize) -> Self {
        self.paint(columns, BAR_ROWS, disparity, |_| 220);
        self
    }

    fn post(mut self, left: usize) -> Self {
        self.paint(left..left + 12, 20..60, IN_THE_AIR, |x| [20, 60, 30, 150, 10][x % 5]);
        for y in 20..60 {
            self.matches.row_mut(y)[left..left + 12]
                .fill(Match { level: 32 * IN_THE_AIR as u16, ..Match::default() });
        }
        self
    }

    /// The band in the middle of the image, on which all backends agree.
    fn band(self) -> Band {
        let (focal_px, baseline_m) = (200.0, BASELINE_M.into());
        let geometry = Geometry::new(SIZE, focal_px, [167.5, 0.0], 0.0, baseline_m);
        let (mut plan, setup) = (Plan::default(), Setup::new(&geometry, RANGE, &MapSettings::default()));
        let pose =
            Plane::from_vec(Size::new(1, 1), vec![Stance::new(Stance::SEEN, 1.0, [0.0, -1.0, 0.0], &setup)]);
        let gray = self.gray.map(|gray| given(&mut plan, gray));
        let (matches, pose) = (given(&mut plan, self.matches), given(&mut plan, pose));
        let bands = add(&mut plan, gray, matches, RANGE, setup, pose).bands;
        Band::at(&run_everywhere(plan).get(bands), (168, 39))
    }
}

fn assert_in_the_air(band: Band) {
    assert!(band.may_stand() && (band.parallax - IN_THE_AIR as f32).abs() < 1.0, "{band:?}");
}

#[test]
fn a_bar_takes_the_depth_of_its_ends_and_paint_stays_on_the_ground() {
    let bar = Drawing::ground().bar(100..260, IN_THE_AIR).band();
    assert_in_the_air(bar);
    assert_eq!(bar.kind, Kind::TWO_ENDS);
    assert!(!Drawing::ground().bar(100..260, ON_THE_GROUND).band().may_stand());
}

#[test]
fn one_end_at_a_post_makes_a_possible_obstacle() {
    let boom = Drawing::ground().bar(100..400, IN_THE_AIR).post(90).band();
    assert_in_the_air(boom);
    assert_ne!(boom.kind, Kind::TWO_ENDS);
}

#[test]
fn a_line_that_passes_behind_a_post_stays_on_the_ground() {
    for columns in [0..400, 95..260] {
        assert!(!Drawing::ground().bar(columns, ON_THE_GROUND).post(90).band().may_stand());
    }
}

#[test]
fn a_fence_s_rail_stands_between_its_posts() {
    assert_in_the_air(Drawing::ground().bar(0..400, IN_THE_AIR).post(90).post(250).band());
}

#[test]
fn a_band_may_reach_as_near_as_the_leg_under_its_end() {
    let mut drawing = Drawing::ground().bar(100..260, IN_THE_AIR);
    let leg = Match { level: 32 * (IN_THE_AIR + 4) as u16, ..Match::default() };
    (BAR_ROWS.end + 2..60).for_each(|y| drawing.matches.row_mut(y)[250..260].fill(leg));
    assert!((40..70).contains(&drawing.band().lead));
    assert_eq!(Drawing::ground().bar(100..260, IN_THE_AIR).band().lead, 0);
}

#[test]
fn faint_texture_confirms_the_matcher() {
    let (mut drawing, grain) = (Drawing::ground(), noise::<u8>(Size::new(400, 1), 2));
    drawing.paint(0..400, BAR_ROWS, ON_THE_GROUND, |x| 216 + grain[(x, 0)] / 32);
    assert_eq!(drawing.post(90).post(250).band().kind, Kind::TEXTURED);
}
