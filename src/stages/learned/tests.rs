use vergence_core::image::Plane;

use super::quarters::Choice;
use super::*;
use crate::stages::matching::{LEVELS_PER_PIXEL, Reason};
use crate::testing::{given, noise, run_everywhere};

#[test]
fn a_choice_never_lies_between_two_surfaces() {
    assert_eq!(arithmetic::pick([3, 1, 3], [100, 140, 900]), 110);
    assert_eq!(arithmetic::pick([1, 1, 3], [100, 140, 900]), 900);
}

#[test]
fn a_plane_is_fitted_at_the_end_of_the_widest_range_with_every_gate_open() {
    let (size, range) = (Size::new(150, 140), Range { min: 0, count: crate::stages::sgm::MAX_DISPARITIES });
    let level = |x: usize, y: usize| range.max() * LEVELS_PER_PIXEL - (x + 2 * y) as i32;
    for (weight, rows_first) in [(1 << 8, false), (1 << 19, true)] {
        let mut plan = Plan::default();
        let network = Network { range, quarters: size, tables: weights::tables(&mut plan) };
        let chosen = given(
            &mut plan,
            Plane::from_fn(size, |x, y| Choice { level: level(x, y), weight, gates: [127; 4] }),
        );
        let fitted = planes::add(&mut plan, network, chosen, rows_first);
        let fitted = run_everywhere(plan).get(fitted);
        let errors = Plane::from_fn(size, |x, y| (i32::from(fitted[(x, y)]) - level(x, y)).abs());
        assert!(errors.as_slice().iter().all(|error| *error < LEVELS_PER_PIXEL / 4));
    }
}

/// Noise takes every branch, and the widths cross those of a warp's tiles and of a word of bits.
#[test]
fn backends_agree_on_noise() {
    for (size, range) in
        [(Size::new(139, 9), Range { min: -9, count: 300 }), (Size::new(9, 70), Range { min: 2, count: 1 })]
    {
        let (mut plan, random) = (Plan::default(), noise::<Match>(size, 3));
        let rgb = [1, 2].map(|seed| given(&mut plan, noise(size, seed)));
        let gray = crate::stages::gray::add(&mut plan, rgb);
        let plausible = |x: usize, y: usize| {
            let Match { level, reason, confidence } = random[(x, y)];
            let reason =
                if (20..100).contains(&x) || y > 5 { 1 + reason % 6 } else { reason % 14 / 2 % 4 * 2 };
            Match {
                level: level % ((range.count as u16 - 1) * LEVELS_PER_PIXEL as u16 + 1),
                reason,
                confidence,
            }
        };
        let sgm = given(&mut plan, Plane::from_fn(size, plausible));
        let found = add(&mut plan, rgb, gray, sgm, range, Preset::Accurate);
        let found = run_everywhere(plan).get(found);
        let is_dense = |found: &Match| found.has_level() || found.reason == Reason::OutOfRange as u8;
        assert!(found.as_slice().iter().all(is_dense));
    }
}
