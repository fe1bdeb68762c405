//! `vergence doctor`, and the drift monitor.

use std::path::Path;

use serde_json::Value;
use vergence::pipeline::{Overload, Pipeline};
use vergence::render::{Plane, PlanePair, Planes};
use vergence::{Backend, Config, Image, Matcher, PixelFormat, Size};

use crate::{shared_data, vergence};

const SIZE: Size = Size::new(192, 128);

fn two_rows_off() -> PlanePair {
    Planes { right_row_offset_px: 2.0, ..Planes::new([Plane::facing(10.0)]) }.render(SIZE.width, SIZE.height)
}

/// Whether it exits with success, and what it prints.
fn doctor(folder: &Path, arguments: &[&str]) -> (bool, Value) {
    let output = vergence().current_dir(folder).args(["doctor", "--json"]).args(arguments).output().unwrap();
    (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn two_rows_are_reported_and_fixed_beside_the_old_rig() {
    let (folder, pair) = (tempfile::tempdir().unwrap(), two_rows_off());
    for (name, bytes) in [("l.png", pair.left), ("r.png", pair.right)] {
        image::GrayImage::from_raw(192, 128, bytes).unwrap().save(folder.path().join(name)).unwrap();
    }
    let camera = "[500 0 96; 0 500 64; 0 0 1]";
    std::fs::write(folder.path().join("old.txt"), format!("cam0={camera}\ncam1={camera}\nbaseline=100\n"))
        .unwrap();

    let (healthy, report) = doctor(folder.path(), &["l.png", "r.png", "--calibration", "old.txt", "--fix"]);
    assert!(!healthy && report["faults"][0]["code"] == "row_offset", "{report}");
    assert!((report["row_offset_px"].as_f64().unwrap() - 2.0).abs() < 0.2);
    assert_eq!(report["fix"]["undetermined"][0], "the baseline's length");
    let (healthy, report) = doctor(folder.path(), &["l.png", "r.png", "--calibration", "old.fixed.toml"]);
    assert!(healthy && report["row_error_px"].as_f64().unwrap() < 0.1, "{report}");
}

#[test]
fn real_recordings_raise_no_alarm() {
    let Some(data) = shared_data("") else { return };
    for input in [
        &["recordings/euroc", "--count", "1"][..],
        &["stereo/kitti2015/000002/left.png", "stereo/kitti2015/000002/right.png"],
    ] {
        let (healthy, report) = doctor(&data, input);
        assert!(healthy && report["verdict"] == "healthy", "{report}");
    }
}

#[test]
fn a_pipeline_warns_of_drift_and_corrects_it_on_request() {
    let pair = two_rows_off();
    let mut config = Config::new(SIZE, PixelFormat::Gray8);
    let settings = &mut config.settings;
    (settings.backend, settings.matcher, settings.disparities, settings.drift.correct) =
        (Backend::Cpu, Matcher::Sgm, 16, true);
    let pipeline = Pipeline::start(config).unwrap();
    let (submitter, replies) = pipeline.channel(Overload::Block);
    let mut frames = (0..200).map(|time_ns| {
        let [left, right] = [&pair.left, &pair.right]
            .map(|bytes| Image::new(bytes.clone(), SIZE, PixelFormat::Gray8).unwrap());
        submitter.submit(left, right, time_ns).unwrap();
        let results = replies.recv().unwrap().unwrap().results.unwrap();
        (
            results.drift().unwrap().row_offset_px,
            results.warnings().iter().any(|warning| warning.code == "drift"),
        )
    });
    let (before_px, warned) = frames.next().unwrap();
    assert!(warned && (before_px - 2.0).abs() < 0.2, "{before_px}");
    let (after_px, _) = frames.find(|&(_, warned)| !warned).unwrap();
    assert!(after_px.abs() < 0.2, "{after_px}");
}
