//! `vergence calibrate`.

use serde_json::Value;

use crate::{shared_data, vergence};

const BOARD: [&str; 4] = ["--board", "9x6", "--square", "0.025"];

#[test]
fn real_chessboards_calibrate_as_well_as_with_opencv() {
    let Some(source) = shared_data("recordings/chessboard") else { return };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(source.join("expected.json")).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for side in ["left", "right"] {
        std::fs::create_dir(folder.path().join(side)).unwrap();
        for number in expected["pairs"].as_array().unwrap() {
            let name = format!("{side}{}.jpg", number.as_str().unwrap());
            std::fs::copy(source.join(&name), folder.path().join(side).join(&name)).unwrap();
        }
    }
    let run = |arguments: &[&str]| -> Value {
        let run = vergence().current_dir(&folder).args(arguments).arg("--json").assert().success();
        serde_json::from_slice(&run.get_output().stdout).unwrap()
    };
    let report = run(&[&["calibrate", "left", "right", "--out", "rig.toml"], &BOARD[..]].concat());
    let rig = run(&["rig", "rig.toml"]);
    let ratio = |ours: &Value, theirs: &Value| ours.as_f64().unwrap() / theirs.as_f64().unwrap();
    assert_eq!(report["views"].as_array().unwrap().len(), 13);
    assert!(ratio(&report["rms_px"], &expected["rms_px"]) < 1.05);
    assert!(ratio(&report["row_error_px"], &expected["rectified_row_error_mean_px"]) < 1.05);
    for (ours, theirs) in [
        (&rig["left"]["focal_px"][0], &expected["K_left"][0][0]),
        (&rig["right"]["focal_px"][0], &expected["K_right"][0][0]),
        (&rig["baseline_m"], &expected["baseline_m"]),
    ] {
        assert!((ratio(ours, theirs) - 1.0).abs() < 0.01, "{ours} and {theirs}");
    }
}

#[test]
fn the_board_is_drawn_at_its_true_size() {
    let folder = tempfile::tempdir().unwrap();
    let draw = |name: &str, more: &[&str]| {
        vergence()
            .current_dir(&folder)
            .args(["calibrate", "--svg", name])
            .args(BOARD)
            .args(more)
            .assert()
            .success();
        std::fs::read_to_string(folder.path().join(name)).unwrap()
    };
    let (plain, marked) = (draw("plain.svg", &[]), draw("marked.svg", &["--charuco", "4X4_50"]));
    assert!(plain.contains("width=\"279mm\"") && plain.matches("width=\"25\"").count() >= 35, "{plain}");
    assert!(marked.len() > 2 * plain.len());
}

#[test]
fn frames_without_a_board_write_no_rig() {
    let folder = tempfile::tempdir().unwrap();
    image::GrayImage::new(64, 48).save(folder.path().join("blank.png")).unwrap();
    let arguments = ["calibrate", "blank.png", "--side-by-side", "--out", "rig.toml"];
    let run = vergence().current_dir(&folder).args(arguments).args(BOARD).assert().failure();
    let message = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(message.contains("no board was found") && message.contains("do not determine"), "{message}");
    assert!(!folder.path().join("rig.toml").exists());
}

#[test]
fn doubts_about_the_input_are_passed_on() {
    let folder = tempfile::tempdir().unwrap();
    image::GrayImage::new(64, 48).save(folder.path().join("blank.png")).unwrap();
    let arguments = ["calibrate", "blank.png", "blank.png", "--out", "rig.toml"];
    let run = vergence().current_dir(&folder).args(arguments).args(BOARD).assert().failure();
    let message = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(message.contains("warning: blank.png is both the left and the right"), "{message}");
}
