//! A robot that trusts the ground map hits no rendered hazard, and stops for none of the controls.

mod drive;
mod score;

use score::Score;
use vergence::Settings;
use vergence_render::{Floor, Hazard, HazardKind, Sensor, Viewpoint};

use crate::ground::{Robot, chosen_settings_and_seed};

const MOST_FOOTPRINT_FREE_PERCENT: f64 = 5.0;
const MOST_SEEN_THROUGH_PERCENT: f64 = 3.0;
const LEAST_OPEN_FREE_PERCENT: f64 = 85.0;
/// Bars and wires hide a different part of the ground behind them from each camera.
const LEAST_OPEN_FREE_BEHIND_FENCES_PERCENT: f64 = 60.0;
const CONTROLS_PER_FALSE_ALARM: usize = 24;

fn is_fence(kind: HazardKind) -> bool {
    matches!(kind, HazardKind::Railing | HazardKind::MeshFence)
}

/// The pooled score of some scenes of one kind on one floor.
struct Row {
    kind: HazardKind,
    floor: Floor,
    score: Score,
}

fn score_row(kind: HazardKind, floor: Floor, seeds: std::ops::Range<u64>, settings: &Settings) -> Row {
    let pose = Viewpoint::ahead(1.0, 20.0);
    let scores = seeds.map(|seed| {
        // The scenes are no sequence, so each gets an engine that has seen nothing.
        let (hazard, mut robot) = (Hazard::random(kind, floor, seed), Robot::full(settings));
        let results = robot.look(&hazard.course, &pose, &Sensor { seed: seed as u32, ..Sensor::default() });
        Score::of(&hazard, &robot.camera, &pose, &results.map().unwrap())
    });
    let score = scores.fold(Score::default(), Score::plus);
    println!("{:24}{score}", format!("{kind:?}, {floor:?}"));
    Row { kind, floor, score }
}

/// Pools the chosen rows, and names what they fall short in. A share of nothing is NaN, and falls short in nothing.
fn faults(name: &str, rows: &[Row], is_chosen: impl Fn(&Row) -> bool) -> Vec<String> {
    let chosen = || rows.iter().filter(|row| is_chosen(row));
    let score = chosen().fold(Score::default(), |sum, row| sum.plus(row.score));
    let only_fences = chosen().all(|row| is_fence(row.kind));
    let least_open =
        if only_fences { LEAST_OPEN_FREE_BEHIND_FENCES_PERCENT } else { LEAST_OPEN_FREE_PERCENT };
    println!("{name:24}{score}");
    let controls = rows.iter().map(|row| row.score.false_alarms.of).sum::<usize>();
    let checks = [
        ("reached", score.reached, score.reached.count > 0),
        (
            "footprint_free",
            score.footprint_free,
            score.footprint_free.percent() > MOST_FOOTPRINT_FREE_PERCENT,
        ),
        ("seen_through", score.seen_through, score.seen_through.percent() > MOST_SEEN_THROUGH_PERCENT),
        ("open_free", score.open_free, score.open_free.percent() < least_open),
        ("passed", score.passed, score.passed.count < score.passed.of),
        ("false_alarms", score.false_alarms, score.false_alarms.count > controls / CONTROLS_PER_FALSE_ALARM),
    ];
    let failed = checks.into_iter().filter(|check| check.2);
    failed.map(|(measure, share, _)| format!("{name}: {measure} is {share:?}")).collect()
}

#[test]
fn one_hazard_of_each_kind_is_avoided() {
    avoid_one_of_each(HazardKind::ALL, &Settings::default());
}

/// A network likes to give level bars the disparity of the ground behind them.
#[test]
fn the_learned_matcher_erases_no_bar() {
    let kinds = [HazardKind::Boom, HazardKind::Railing, HazardKind::Gate];
    avoid_one_of_each(&kinds, &Settings::from_toml("matcher = 'learned'").unwrap());
}

fn avoid_one_of_each(kinds: &[HazardKind], settings: &Settings) {
    println!("{:24}{}", "", Score::HEADING);
    let rows = kinds.iter().enumerate().map(|(index, &kind)| {
        // The floors take turns. Most scenes are broadside, where level edges give no disparity.
        let (floor, seed) = (Floor::ALL[index % Floor::ALL.len()], u64::from(index % 5 == 1));
        score_row(kind, floor, seed..seed + 1, settings)
    });
    let rows: Vec<_> = rows.collect();
    let faults = faults("all", &rows, |_| true);
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Holds each kind and each floor to the figures. `VERGENCE_KINDS` may name some kinds, as in `Gate,Boom`.
#[test]
#[ignore = "takes minutes on two cores"]
fn every_hazard_is_avoided_on_every_floor() {
    const SCENES: u64 = 4;
    let (settings, first) = chosen_settings_and_seed();
    let named = |name: &str| {
        let kind = HazardKind::ALL.iter().find(|kind| format!("{kind:?}") == name);
        *kind.unwrap_or_else(|| panic!("{name} is none of {:?}", HazardKind::ALL))
    };
    let kinds = std::env::var("VERGENCE_KINDS")
        .map_or(HazardKind::ALL.to_vec(), |names| names.split(',').map(named).collect());
    println!("{:24}{}", "", Score::HEADING);
    let rows: Vec<_> = kinds
        .iter()
        .flat_map(|&kind| Floor::ALL.map(|floor| score_row(kind, floor, first..first + SCENES, &settings)))
        .collect();
    println!();
    let by_kind = kinds.iter().map(|&kind| faults(&format!("{kind:?}"), &rows, |row| row.kind == kind));
    let by_floor =
        Floor::ALL.iter().map(|&floor| faults(&format!("{floor:?}"), &rows, |row| row.floor == floor));
    let faults: Vec<_> = by_kind.chain(by_floor).chain([faults("all", &rows, |_| true)]).flatten().collect();
    assert!(faults.is_empty(), "{faults:#?}");
}
