//! The rules of remembering, on findings that are made by hand.

use std::sync::Arc;

use vergence_compute::parity::Expected;
use vergence_core::camera::Pose;
use vergence_core::image::Plane;

use super::*;
use crate::engine::executor_for;
use crate::ground::Cell;
use crate::stages::ground::{Finding, TILE_GRID, Tile, Verdict};
use crate::{Backend, Outputs, Settings, Size};

const IMAGE: Size = Size::new(640, 480);
/// A cell in plain view, up to the robot's height.
const HERE: [f64; 2] = [3.05, 0.05];
const FAR: (u16, f32) = (Tile::MEASURED, 0.0);

struct Bench {
    mapper: Mapper,
    settings: Settings,
    moment: Moment<'static>,
}

impl Bench {
    fn new() -> Self {
        let settings =
            Settings::from_toml("threads = 1\nlocal_map.size_m = 10\nmap.size_m = [6, 6]").unwrap();
        let start = |plan, outputs| executor_for(Backend::Cpu, plan, outputs, &settings);
        let mapper = Mapper::new(Layout::new(&settings, Outputs::MAPPED), 2, start).unwrap();
        let moment = Moment {
            odom_from_body: Pose::IDENTITY,
            is_lost: false,
            elapsed_s: 0.1,
            wander_m2: 0.0,
            working: 1,
            glimpse: None,
        };
        Self { mapper, settings, moment }
    }

    /// Shows it frames that find what `finding` says at each place, and whose tiles show what `tile` says of each row.
    fn frames(
        &mut self,
        count: usize,
        finding: impl Fn(f32, f32) -> Finding,
        tile: impl Fn(usize) -> (u16, f32),
    ) -> Arc<Sheet> {
        let (setup, stance) = trial::rig(IMAGE, &self.settings).unwrap();
        let findings = Plane::from_fn(self.settings.map.cells(), |column, row| {
            finding(0.1 * column as f32 + 0.05, 0.1 * row as f32 - 2.95)
        });
        let tiles = Plane::from_fn(TILE_GRID, |_, row| Tile::new(tile(row).0, tile(row).1));
        let odom_from_optical = self.moment.odom_from_body * ground_from_optical(&setup, &stance);
        let glimpse = Glimpse {
            rig: 0,
            setup,
            stance,
            image: IMAGE,
            findings: findings.as_slice(),
            tiles: tiles.as_slice(),
            odom_from_optical,
        };
        (0..count)
            .map(|_| self.mapper.advance(&Moment { glimpse: Some(glimpse), ..self.moment }, || ()).unwrap())
            .last()
            .unwrap()
    }

    /// The cell at [`HERE`], after frames with this verdict there.
    fn after(
        &mut self,
        count: usize,
        verdict: Verdict,
        slices: u32,
        tile: impl Fn(usize) -> (u16, f32),
    ) -> Cell {
        let here = HERE[0] as f32 - self.moment.odom_from_body.translation.x as f32;
        let is_here = |x: f32, y: f32| (x - here).abs() < 0.15 && y.abs() < 0.2;
        let finding = |x, y| {
            if is_here(x, y) { Finding::new(verdict, slices, 0) } else { Finding::new(Verdict::FREE, 0, 0) }
        };
        LocalMap(&self.frames(count, finding, tile)).cell_at(HERE)
    }

    fn holding(slices: u32) -> Self {
        let mut bench = Self::new();
        assert_eq!(bench.after(5, Verdict::OBSTACLE, slices, |_| FAR), Cell::Obstacle);
        bench
    }
}

#[test]
fn every_backend_fuses_alike() {
    let plan = trial_plan(Size::new(320, 240)).unwrap();
    let mut expected = Expected::of(&plan, Outputs::MAPPED.demand(), &[&[], &[], &[], &[]]).unwrap();
    for candidate in crate::testing::candidates() {
        assert_eq!(expected.difference(candidate).unwrap(), None, "{candidate:?}");
    }
}

#[test]
fn one_noisy_frame_leaves_no_obstacle() {
    for (next, expected) in [(Verdict::FREE, Cell::Free), (Verdict::OUT_OF_VIEW, Cell::Unknown)] {
        let mut bench = Bench::new();
        assert_eq!(bench.after(1, Verdict::OBSTACLE, 1 << 6, |_| FAR), Cell::Obstacle);
        assert_eq!(bench.after(1, next, 0, |_| (Tile::UNSURE, 0.0)), expected);
    }
}

#[test]
fn a_passing_doubt_over_ground_that_has_left_the_view_does_not_last() {
    let mut bench = Bench::new();
    assert_eq!(bench.after(1, Verdict::FREE, 0, |_| FAR), Cell::Free);
    assert_eq!(bench.after(1, Verdict::MAY_STAND, 1 << 6, |_| FAR), Cell::Unknown);
    assert_eq!(bench.after(1, Verdict::OUT_OF_VIEW, 0, |_| (Tile::BLANK, 0.0)), Cell::Free);
}

#[test]
fn a_bar_clears_by_rays_through_it_and_not_by_the_ground_under_it() {
    let mut bench = Bench::holding(1 << 9);
    assert_eq!(bench.after(9, Verdict::FREE, 0, |_| (Tile::UNSURE, 0.0)), Cell::Obstacle);
    assert_eq!(bench.after(9, Verdict::FREE, 0, |_| (Tile::MEASURED, 40.0)), Cell::Obstacle);
    // From here it is above the image.
    bench.moment.odom_from_body.translation.x = 2.2;
    assert_eq!(bench.after(9, Verdict::FREE, 0, |_| FAR), Cell::Obstacle);
    bench.moment.odom_from_body.translation.x = 0.0;
    assert_eq!(bench.after(3, Verdict::FREE, 0, |_| FAR), Cell::Free);
}

#[test]
fn what_has_no_measured_rays_behind_it_clears_with_the_part_below() {
    let above_the_horizon = |row| if row < 45 { (Tile::UNSURE, 0.0) } else { FAR };
    assert_eq!(Bench::holding(0xfff).after(3, Verdict::FREE, 0, above_the_horizon), Cell::Free);
    assert_eq!(Bench::holding(0xf00).after(3, Verdict::FREE, 0, above_the_horizon), Cell::Obstacle);
}

#[test]
fn a_bar_does_not_go_with_a_post_that_only_leaves_the_view() {
    for (moved_m, expected) in [(0.0, Cell::Free), (0.1, Cell::Obstacle)] {
        let mut bench = Bench::new();
        let gate = |x: f32, y: f32| match () {
            () if (x - 3.05).abs() > 0.15 || !(0.0..0.5).contains(&y) => Finding::new(Verdict::FREE, 0, 0),
            () => Finding::new(Verdict::OBSTACLE, if y > 0.4 { 0xfff } else { 1 << 9 }, 0),
        };
        bench.frames(5, gate, |_| FAR);
        bench.moment.odom_from_body.translation.x = moved_m;
        let narrow =
            |_, y: f32| Finding::new(if y > 0.5 { Verdict::OUT_OF_VIEW } else { Verdict::FREE }, 0, 0);
        let sheet = bench.frames(5, narrow, |_| (Tile::UNSURE, 0.0));
        assert_eq!(LocalMap(&sheet).cell_at(HERE), expected, "after {moved_m} m");
    }
}

#[test]
fn only_a_near_view_settles_a_hole_or_open_ground() {
    let mut bench = Bench::new();
    bench.moment.odom_from_body.translation.x = -1.5;
    assert_eq!(bench.after(1, Verdict::OPEN, 0, |_| FAR), Cell::Open);
    assert_eq!(bench.after(5, Verdict::DROP_OFF, 0, |_| FAR), Cell::DropOff);
    assert_eq!(bench.after(9, Verdict::OPEN, 0, |_| FAR), Cell::DropOff);
    bench.moment.odom_from_body.translation.x = 1.0;
    assert_eq!(bench.after(2, Verdict::FREE, 0, |_| FAR), Cell::Free);
    bench.moment.odom_from_body.translation.x = -1.5;
    assert_eq!(bench.after(1, Verdict::OPEN, 0, |_| FAR), Cell::Free);
}

#[test]
fn free_ground_is_forgotten_with_time_with_the_pose_and_with_its_rig_but_a_hazard_is_not() {
    let changes: [fn(&mut Moment); 4] = [
        |moment| moment.elapsed_s = 15.0,
        |moment| moment.wander_m2 = 0.05,
        |moment| moment.is_lost = true,
        |moment| moment.working = 2,
    ];
    for change in changes {
        let mut bench = Bench::holding(3);
        let look_away = |bench: &mut Bench| {
            let sheet = bench.mapper.advance(&bench.moment, || ()).unwrap();
            [[2.0, 1.0], HERE, [0.0, 0.0]].map(|point| LocalMap(&sheet).cell_at(point))
        };
        assert_eq!(look_away(&mut bench), [Cell::Free, Cell::Obstacle, Cell::Free]);
        change(&mut bench.moment);
        let under_robot = if bench.moment.is_lost { Cell::Unknown } else { Cell::Free };
        assert_eq!(look_away(&mut bench), [Cell::Unknown, Cell::Obstacle, under_robot]);
    }
}

#[test]
fn heights_slopes_distances_lines_and_the_scan_follow_the_cells() {
    let mut bench = Bench::new();
    bench.moment.odom_from_body =
        Pose::from_rotation_vector([0.0, 0.0, std::f64::consts::FRAC_PI_2], [1.0, 0.0, 0.5]);
    let finding = |x: f32, y: f32| match () {
        () if (x - 3.05).abs() < 0.01 && y.abs() < 0.1 => Finding::new(Verdict::OBSTACLE, 1, 0),
        () => Finding::new(
            if (y - 1.05).abs() < 0.01 { Verdict::LINE } else { Verdict::FREE },
            0,
            (100.0 * x) as i16,
        ),
    };
    let sheet = bench.frames(2, finding, |_| FAR);
    let map = LocalMap(&sheet);
    let at = map.index([1.05, 2.05]).unwrap();
    let found = [map.heights_m(), map.slopes(), map.distances_m()]
        .map(|values| (values.unwrap()[at] * 100.0).round());
    assert!((found[0] - 70.5).abs() < 1.0 && found[1..] == [10.0, 100.0], "{found:?}");
    assert!(map.heights_m().unwrap()[map.index([1.0, -2.0]).unwrap()].is_nan());

    let [ahead, behind] = [map.scan()[LocalMap::BEAMS / 2], map.scan()[0]];
    assert!(
        (ahead.range_m - 3.0).abs() < 0.06 && ahead.seen_m > 2.9 && behind.seen_m < 0.25,
        "{ahead:?} {behind:?}"
    );
    bench.moment.elapsed_s = 100.0;
    let lines = LocalMap(&bench.mapper.advance(&bench.moment, || ()).unwrap()).lines_m();
    assert!(
        lines.len() == 1
            && lines[0].len() > 15
            && lines[0].iter().all(|point| (point[0] + 0.05).abs() < 0.01),
        "{lines:?}"
    );
}
