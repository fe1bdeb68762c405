//! Each kind of recording is recognized, with its calibration.

use image::{GenericImage, GrayImage};

use super::{Desk, HEIGHT, MIDDLEBURY, WIDTH, assert_says, views, views_of_size};
use crate::shared_data;

const EPOCH_NS: u64 = 1_403_715_277_000_000_000;

/// The gray pair is 0.1 m apart, and the color pair `color_baseline_m`.
fn kitti_projections(color_baseline_m: f64) -> String {
    let row = |(camera, shift)| format!("P{camera}: 100 0 48 {shift} 0 100 20 0 0 0 1 0\n");
    [0.0, -10.0, 0.0, -100.0 * color_baseline_m].into_iter().enumerate().map(row).collect()
}

fn sensor_yaml(x_m: f64) -> String {
    format!(
        "sensor_type: camera\nT_BS:\n  cols: 4\n  rows: 4\n  data: [1, 0, 0, {x_m}, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]\n\
         resolution: [96, 40]\ncamera_model: pinhole\nintrinsics: [100, 100, 47.5, 19.5]\n\
         distortion_model: radial-tangential\ndistortion_coefficients: [0, 0, 0, 0]\n"
    )
}

/// Lays out EuRoC's cameras under `root`. The right one is 2 ms late, and loses frame `lost`.
pub(super) fn euroc(desk: &Desk, root: &str, frames: u32, lost: Option<u32>) {
    for (camera, delay_ns) in [(0, 0), (1, 2_000_000)] {
        let mut list = String::from("#timestamp [ns],filename\n");
        for frame in (0..frames).filter(|&frame| camera == 0 || Some(frame) != lost) {
            let time = EPOCH_NS + u64::from(frame) * 50_000_000 + delay_ns;
            desk.save(&format!("{root}/mav0/cam{camera}/data/{time}.png"), views(frame)[camera].clone());
            list += &format!("{time},{time}.png\n");
        }
        desk.write(&format!("{root}/mav0/cam{camera}/data.csv"), list);
        desk.write(&format!("{root}/mav0/cam{camera}/sensor.yaml"), sensor_yaml(0.1 * camera as f64));
    }
}

#[test]
fn two_images_count_as_rectified_and_give_no_meters() {
    let desk = Desk::new();
    desk.pair(1, "a.png", "b.png");
    desk.write("calib.txt", MIDDLEBURY);
    let said = desk.run("a.png b.png --write disparity,depth");
    assert_says(&said, &["backend: cpu", "depth cannot be written", "add --calibration ./calib.txt"]);
    assert_eq!(desk.names("out"), ["disparity", "frames.csv", "report.html", "summary.json"]);
    assert_eq!(desk.results(), [(0, 1)]);
}

#[test]
fn euroc_is_found_from_any_of_its_levels() {
    let desk = Desk::new();
    euroc(&desk, "sets/V1", 2, None);
    for input in ["sets", "sets/V1", "sets/V1/mav0", "sets/V1/mav0/cam0 sets/V1/mav0/cam1"] {
        assert_says(&desk.run(&format!("{input} --overwrite")), &["EuRoC"]);
        assert_eq!(desk.results(), [(0, 0), (1, 1)]);
        assert_eq!(desk.depth_cm(1), 200);
    }
    assert_eq!(desk.column("time_ns")[0], EPOCH_NS.to_string());
    euroc(&desk, "sets/V2", 2, None);
    assert_says(&desk.fail("sets"), &["2 recordings", "sets/V1", "sets/V2"]);
}

#[test]
fn a_camera_folder_keeps_its_calibration_whichever_side_it_is_on() {
    let desk = Desk::new();
    euroc(&desk, "drive", 2, None);
    for (from, to) in [("drive/mav0/cam0", "cam1"), ("drive/mav0/cam1", "cam0")] {
        std::fs::rename(desk.path(from), desk.path(to)).unwrap();
    }
    desk.run("cam1 cam0");
    assert_eq!((desk.results(), desk.depth_cm(1)), (vec![(0, 0), (1, 1)], 200));
}

#[test]
fn tum_vi_takes_its_camchain() {
    let desk = Desk::new();
    euroc(&desk, "room", 2, None);
    desk.remove("room/mav0/cam0/sensor.yaml");
    desk.remove("room/mav0/cam1/sensor.yaml");
    let camera = "  camera_model: pinhole\n  intrinsics: [100, 100, 47.5, 19.5]\n  distortion_model: radtan\n  \
                  distortion_coeffs: [0, 0, 0, 0]\n  resolution: [96, 40]\n";
    let pose = "  T_cn_cnm1: [[1, 0, 0, -0.05], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]\n";
    desk.write("room/dso/camchain.yaml", format!("cam0:\n{camera}cam1:\n{pose}{camera}"));
    assert_says(&desk.run("room"), &["TUM-VI"]);
    assert_eq!(desk.depth_cm(1), 100);
}

#[test]
fn kitti_odometry_takes_the_cameras_that_it_has() {
    for (cameras, depth_cm) in [([0, 1], 200), ([2, 3], 100)] {
        let desk = Desk::new();
        for frame in [0, 1] {
            let [left, right] =
                cameras.map(|camera| format!("dataset/sequences/07/image_{camera}/{frame:06}.png"));
            desk.pair(frame, &left, &right);
        }
        desk.write("dataset/sequences/07/calib.txt", kitti_projections(0.05));
        desk.write("dataset/sequences/07/times.txt", "0.000000e+00\n1.036570e-01\n2.0e-01\n");
        desk.run("dataset");
        assert_eq!(desk.depth_cm(1), depth_cm);
        assert_eq!(desk.column("time_ns"), ["0", "103657000"]);
    }
}

#[test]
fn each_kitti_scene_has_its_own_size_and_calibration() {
    let desk = Desk::new();
    for (scene, width, baseline_m) in
        [(0, WIDTH, 0.1), (1, WIDTH, 0.1), (2, WIDTH - 6, 0.1), (3, WIDTH - 6, 0.05)]
    {
        for (camera, view) in (2..).zip(views_of_size(1, width, HEIGHT)) {
            desk.save(&format!("training/image_{camera}/{scene:06}_10.png"), view.clone());
            desk.save(&format!("training/image_{camera}/{scene:06}_11.png"), view);
        }
        desk.write(&format!("training/calib/{scene:06}.txt"), kitti_projections(baseline_m));
    }
    assert_says(&desk.run("training --start 1"), &["frame _10"]);
    assert_eq!(desk.column("frame"), ["1", "2", "3"]);
    assert_eq!([1, 2, 3].map(|number| desk.depth_cm(number)), [200, 200, 100]);
}

#[test]
fn middlebury_scenes_run_alone_or_together_and_a_bad_one_does_not_stop_the_rest() {
    let desk = Desk::new();
    for (frame, scene) in (0..).zip(["Art", "Pipes", "Teddy"]) {
        desk.pair(frame, &format!("set/{scene}/im0.png"), &format!("set/{scene}/im1.png"));
        desk.write(&format!("set/{scene}/calib.txt"), MIDDLEBURY);
    }
    desk.run("set/Pipes");
    assert_eq!((desk.results(), desk.depth_cm(0)), (vec![(0, 1)], 200));
    for (bad, good) in [("Pipes", vec![(0, 0), (2, 2)]), ("Art", vec![(2, 2)])] {
        desk.write(&format!("set/{bad}/im1.png"), "");
        assert_says(&desk.fail("set --overwrite"), &[&format!("{bad}/im1.png"), "of 3 frames failed"]);
        assert_eq!(desk.results(), good);
    }
}

#[test]
fn one_image_holds_both_views() {
    let desk = Desk::new();
    for (flag, [x, y]) in [("side-by-side", [WIDTH, 0]), ("stacked", [0, HEIGHT])] {
        let ([left, right], mut both) = (views(1), GrayImage::new(WIDTH + x, HEIGHT + y));
        both.copy_from(&left, 0, 0).and(both.copy_from(&right, x, y)).unwrap();
        desk.save(&format!("{flag}/1.png"), both);
        desk.write(&format!("{flag}/calib.txt"), MIDDLEBURY);
        assert_says(&desk.fail(&format!("{flag}/1.png")), &["--side-by-side"]);
        desk.run(&format!("{flag} --{flag} --overwrite"));
        assert_eq!((desk.results(), desk.depth_cm(0)), (vec![(0, 1)], 200));
    }
}

#[test]
fn a_calibration_in_the_folder_is_taken_if_it_is_the_only_one() {
    let desk = Desk::new();
    desk.pair(1, "shots/left01.png", "shots/right01.png");
    desk.write("shots/notes.txt", "sunny");
    desk.write("shots/sensor_left.yaml", sensor_yaml(0.0));
    assert_says(&desk.run("shots"), &["warning", "sensor_left.yaml", "one camera"]);
    desk.write("shots/sensor_right.yaml", sensor_yaml(0.05));
    desk.run("shots --overwrite");
    assert_eq!(desk.depth_cm(0), 100);

    desk.write("shots/calib.txt", MIDDLEBURY);
    assert_says(
        &desk.fail("shots --overwrite"),
        &["--calibration shots/calib.txt", "--calibration shots/sensor_right.yaml"],
    );
    desk.run("shots --overwrite --calibration shots/calib.txt");
    assert_eq!(desk.depth_cm(0), 200);
}

#[test]
fn real_recordings_run_with_their_own_calibrations() {
    let recordings = [
        ("euroc", "", 0.110),
        ("kitti-raw", "", 0.533),
        ("fisheye", "", 0.120),
        ("side-by-side", " --side-by-side --baseline 0.12", 0.120),
    ];
    for (name, flags, baseline_m) in recordings {
        let Some(folder) = shared_data(&format!("recordings/{name}")) else { return };
        let desk = Desk::new();
        std::os::unix::fs::symlink(folder, desk.path(name)).unwrap();
        desk.run(&format!("{name}{flags} --count 1 --scale 0.25 --write disparity,depth --no-report"));
        let summary = desk.summary();
        assert!(
            (summary["geometry"]["baseline_m"].as_f64().unwrap() - baseline_m).abs() < 0.001,
            "{summary}"
        );
        assert!(summary["density_percent"].as_f64().unwrap() > 25.0, "{summary}");
    }
}
