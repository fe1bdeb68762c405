use serde_json::Value;
use vergence_core::camera::{Arrangement, Camera, Lens, Pose, RectifySettings};

use super::*;

const POINT: [f64; 3] = [0.3, -0.2, 2.0];

type Files = Vec<(String, String)>;

fn example_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../calibration").join(name)
}

/// The files of one folder of `calibration/`.
fn example(format: &str) -> Files {
    let mut paths: Vec<_> =
        example_path(format).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
    paths.iter().map(|path| (name(path), std::fs::read_to_string(path).unwrap())).collect()
}

/// All of these describe one rig.
const EXAMPLES: [&str; 16] = [
    "basalt",
    "camodocal",
    "euroc",
    "kalibr",
    "kitti",
    "luxonis",
    "mrcal",
    "opencv-json",
    "opencv-xml",
    "opencv-yaml",
    "orb-slam",
    "ost",
    "ros",
    "vergence",
    "vins",
    "zed",
];

fn read_with(files: &Files, hints: &Hints) -> Result<Calibration> {
    parse(&files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect::<Vec<_>>(), hints)
}

fn read(files: &Files) -> Result<Calibration> {
    read_with(files, &Hints::default())
}

fn single(text: &str) -> Files {
    vec![("file".into(), text.into())]
}

fn edited(format: &str, from: &str, to: &str) -> Files {
    let files = example(format);
    assert!(files.iter().any(|(_, text)| text.contains(from)), "{format} has no {from}");
    files.into_iter().map(|(name, text)| (name, text.replace(from, to))).collect()
}

fn refusal(files: &Files) -> String {
    read(files).unwrap_err().to_string()
}

fn pixels(rig: &Rig) -> Vec<f64> {
    [rig.left().project(POINT).unwrap(), rig.right().project(rig.right_from_left().apply(POINT)).unwrap()]
        .concat()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{what}: {found:?}, not {expected:?}"
    );
}

#[test]
fn every_example_projects_as_opencv_does() {
    for format in EXAMPLES {
        let rig = read(&example(format)).unwrap().rig;
        assert_near(&pixels(&rig), &[746.020934, 288.731842, 695.301906, 291.584414], 1e-3, format);
        assert_eq!(rig.size(), Some(Size::new(1280, 720)), "{format}");
        assert_near(&[rig.baseline_m().unwrap()], &[0.1200052], 1e-6, format);
    }
    assert_near(
        &[read(&example("middlebury")).unwrap().rig.baseline_m().unwrap()],
        &[0.1200052],
        1e-6,
        "middlebury",
    );
}

#[test]
fn real_files_project_their_expected_points() {
    let Some(folder) = shared_data("calibrations") else { return };
    let mut count = 0;
    for folder in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let name = folder.display().to_string();
        let expected: Value =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let paths: Vec<_> = expected["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| folder.join(file.as_str().unwrap()))
            .collect();
        let mut hints = Hints::default();
        if expected["needs"].is_string() {
            assert!(load(&paths, &hints).unwrap_err().to_string().contains("‹lens"), "{name}");
            hints.lens = Some(LensModel::Equidistant);
        }
        let mut metric = &expected;
        if expected["ambiguous"].is_string() {
            let doubtful = load(&paths, &hints).unwrap();
            assert!(
                doubtful.rig.baseline_m().is_none() && doubtful.notices.concat().contains("‹baseline_m"),
                "{name}"
            );
            metric = &expected["assuming"];
            hints.baseline_m = metric["baseline_m"].as_f64();
        }
        let rig = load(&paths, &hints).unwrap().rig;
        let both_pixels = [&expected["left_pixel"], &metric["right_pixel"]]
            .map(|pixel| [0, 1].map(|i| pixel[i].as_f64().unwrap()));
        assert_near(&pixels(&rig), &both_pixels.concat(), 0.01, &name);
        assert_near(&[rig.baseline_m().unwrap()], &[metric["baseline_m"].as_f64().unwrap()], 1e-6, &name);
        assert_eq!(rig.size().map(|size| size.width as u64), expected["width"].as_u64(), "{name}");
        assert_near(&pixels(&read(&single(&native::write(&rig))).unwrap().rig), &pixels(&rig), 1e-9, &name);
        if let Some(size) = rig.size() {
            Arrangement::new(Some(&rig), size, &RectifySettings::default()).unwrap();
        }
        count += 1;
    }
    assert!(count > 0);
}

#[test]
fn kitti_frames_of_the_rectified_size_count_as_rectified() {
    let Some(path) = shared_data("calibrations/kitti-raw-0926/calib_cam_to_cam.txt") else { return };
    let rig = load(&[path], &Hints { color: true, ..Hints::default() }).unwrap().rig;
    let rectification = vergence_core::camera::Rectification::new(
        Some(&rig),
        Size::new(1242, 375),
        &RectifySettings::default(),
    )
    .unwrap();
    assert!(rectification.warps.iter().all(|warp| matches!(warp, vergence_core::camera::Warp::None)));
    let geometry = rectification.geometry.unwrap();
    assert_near(&[geometry.focal_px, geometry.baseline_m], &[721.5377, 0.53272], 1e-4, "KITTI");
}

#[test]
fn the_way_that_a_file_was_saved_does_not_matter() {
    let resavings: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| format!("\n\n{}\n", text.replace('\n', "\n\n")),
        |text| text.replace('\n', " \t\n"),
        |text| text.trim_end().to_owned(),
    ];
    for format in EXAMPLES.into_iter().chain(["middlebury"]) {
        for resave in resavings {
            let files = example(format).iter().map(|(name, text)| (name.clone(), resave(text))).collect();
            assert_eq!(read(&files), read(&example(format)), "{format}");
        }
    }
}

#[test]
fn conversions_keep_the_rig() {
    let ordinary = read(&example("kalibr")).unwrap().rig;
    let fisheye =
        Camera::new([400.0, 401.0], [630.0, 365.0], Lens::Equidistant([0.01, -0.002, 0.0, 0.0])).unwrap();
    let moved = |translation| Rig {
        right_from_left: Pose::from_rotation_vector([0.01; 3], translation),
        ..ordinary.clone()
    };
    for rig in [
        Rig { cameras: [fisheye; 2], ..ordinary.clone() },
        moved([0.1, 0.0, 0.001]),
        moved([0.002, -0.1, 0.0]),
        moved([0.002, 0.1, 0.0]),
        read(&example("ros")).unwrap().rig,
        read(&example("middlebury")).unwrap().rig,
    ] {
        assert_eq!(read(&single(&native::write(&rig))).unwrap().rig.cameras, rig.cameras);
        let [left, right] = ros::write(&rig).unwrap();
        for files in [vec![("a".into(), left), ("b".into(), right)], single(&opencv::write(&rig).unwrap())] {
            let converted = read(&files).unwrap();
            assert_near(&pixels(&converted.rig), &pixels(&rig), 1e-6, converted.format);
            // The rectification that was written is the one that vergence makes itself.
            let raw_pixel = |rig, rectified| {
                let mut settings = RectifySettings::default();
                settings.rectified = rectified;
                let layout = Arrangement::new(Some(rig), Size::new(1280, 720), &settings).unwrap();
                [layout.framing.cx_px[0], layout.framing.cy_px, layout.framing.focal_px[0]]
            };
            assert_near(&raw_pixel(&converted.rig, true), &raw_pixel(&rig, false), 1e-6, converted.format);
        }
    }
}

#[test]
fn a_baseline_in_doubt_is_named_and_never_taken_as_meters() {
    for files in [
        edited("vergence", "[-0.12,", "[-120.0,"),
        edited("kalibr", "-0.12]", "-12.0]"),
        edited("middlebury", "=120.", "=0.120"),
    ] {
        let doubtful = read(&files).unwrap();
        assert!(doubtful.rig.baseline_m().is_none() && doubtful.notices[0].contains("‹baseline_m"));
        let settled = read_with(&files, &Hints { baseline_m: Some(0.12), ..Hints::default() }).unwrap();
        assert_near(&[settled.rig.baseline_m().unwrap()], &[0.12], 1e-12, settled.format);
    }
    let [left, _] = example("ros").try_into().unwrap();
    assert!(refusal(&vec![left.clone(), left]).contains("baseline is zero"));
}

#[test]
fn four_coefficients_of_no_stated_model_are_in_doubt() {
    let file = |d: &str| {
        single(&format!(
            "K1: [500,0,320,0,500,240,0,0,1]\nK2: [500,0,320,0,500,240,0,0,1]\nD1: {d}\nD2: {d}\nR: [0,0,0]\nT: [-0.1,0,0]"
        ))
    };
    assert!(refusal(&file("[0.01, -0.02, 0.02, -0.01]")).contains("‹lens=fisheye›"));
    let likely = read(&file("[-0.28, 0.07, 0.001, 0.0]")).unwrap();
    assert!(likely.rig.left().lens().name() == "radial-tangential" && likely.notices[0].contains("‹lens"));
}

#[test]
fn files_given_right_first_are_put_in_order() {
    for format in ["ros", "euroc"] {
        let reversed: Files = example(format).into_iter().rev().collect();
        assert_eq!(read(&reversed).unwrap().rig, read(&example(format)).unwrap().rig);
    }
    let unnamed = example("ros").into_iter().rev().map(|(_, text)| ("file".into(), text)).collect();
    assert_eq!(read(&unnamed).unwrap().rig, read(&example("ros")).unwrap().rig);
}

#[test]
fn a_file_that_names_the_cameras_files_is_enough() {
    for (format, placer) in [("vins", "stereo.yaml"), ("camodocal", "extrinsics.yaml")] {
        let whole = read(&example(format)).unwrap().rig;
        assert_eq!(load(&[example_path(format).join(placer)], &Hints::default()).unwrap().rig, whole);
        assert_eq!(read(&example(format).into_iter().rev().collect()).unwrap().rig, whole);
    }
}

#[test]
fn camodocal_s_wide_lenses_keep_their_terms() {
    let camera = |text: &str| {
        let mut files = example("vins");
        files[0].1 = format!("image_width: 1280\nimage_height: 720\n{text}");
        *read(&files).unwrap().rig.left()
    };
    let expected = |lens| Camera::new([500.0, 501.0], [640.0, 360.0], lens).unwrap();
    let fisheye = "model_type: KANNALA_BRANDT
projection_parameters: {k2: 0.02, k3: 0.003, k4: 0.004, k5: 0.005, mu: 500, mv: 501, u0: 640, v0: 360}";
    assert_eq!(camera(fisheye), expected(Lens::Equidistant([0.02, 0.003, 0.004, 0.005])));
    let mirror = "model_type: MEI
mirror_parameters: {xi: 1.5}
distortion_parameters: {k1: 0.1, k2: 0.2, p1: 0.003, p2: 0.004}
projection_parameters: {gamma1: 500, gamma2: 501, u0: 640, v0: 360}";
    assert_eq!(
        camera(mirror),
        expected(Lens::Omnidirectional { xi: 1.5, distortion: [0.1, 0.2, 0.003, 0.004] })
    );
}

#[test]
fn numpy_arrays_are_read_and_pickles_are_not() {
    let path = example_path("numpy/stereo.npz");
    let rig = load(&[&path], &Hints::default()).unwrap().rig;
    assert_near(&pixels(&rig), &pixels(&read(&example("kalibr")).unwrap().rig), 1e-3, "numpy");
    assert_eq!(rig.size(), Some(Size::new(1280, 720)));

    let refusal = |bytes: &[u8]| parse(&[("file", bytes)], &Hints::default()).unwrap_err().to_string();
    let archive = |header: &str| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        zip.start_file("rig.npy", zip::write::SimpleFileOptions::default()).unwrap();
        let array = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()];
        std::io::Write::write_all(&mut zip, &array.concat()).unwrap();
        zip.finish().unwrap().into_inner()
    };
    let pickle = archive("{'descr': '|O', 'fortran_order': False, 'shape': (), }\n");
    assert!(refusal(&pickle).contains("pickle"), "{}", refusal(&pickle));
    assert!(refusal(&archive(&"(".repeat(500))).contains("no calibration"));
    let whole = std::fs::read(path).unwrap();
    assert!(refusal(&whole[..whole.len() / 2]).contains("not a whole NumPy"));
}

#[test]
fn a_camchain_may_lie_under_other_keys() {
    let flat = example("kalibr").remove(0).1;
    let under = |key: &str, text: &str| format!("{key}:\n  {}\n", text.replace('\n', "\n  "));
    let expected = read(&single(&flat)).unwrap().rig;
    for text in [under("stereo0", &flat), under("/**", &under("ros__parameters", &flat))] {
        assert_eq!(read(&single(&text)).unwrap().rig, expected);
    }
    let two = single(&(under("stereo0", &flat.replace("720]", "960]")) + &under("stereo1", &flat)));
    for hints in [
        Hints { frame_size: expected.size(), ..Hints::default() },
        Hints { cameras: Some([2, 3]), ..Hints::default() },
    ] {
        assert_eq!(read_with(&two, &hints).unwrap().rig, expected);
    }
}

#[test]
fn zed_lenses_may_have_sections_of_their_own() {
    let apart = example("zed")[0].1.replace("k1=-0.17\n", "[LEFT_DISTO]\nk1=-0.17\n");
    let apart = apart.replace("k1=-0.168", "[RIGHT_DISTO]\nk1=-0.168");
    assert_eq!(read(&single(&apart)).unwrap().rig, read(&example("zed")).unwrap().rig);
    let fisheye = read(&single(&apart.replace("p1=", "k3=").replace("p2=", "k4="))).unwrap().rig;
    assert_eq!(*fisheye.right().lens(), Lens::Equidistant([-0.168, 0.024, -0.0002, 0.0005]));
}

#[test]
fn a_left_file_keeps_its_side_though_it_has_the_baseline() {
    let rig = read(&example("ros")).unwrap().rig;
    let [mut left, mut right] = ros::camera_infos(&rig).unwrap();
    std::mem::swap(&mut left.p[3], &mut right.p[3]);
    let files = [("left", left), ("right", right)].map(|(name, CameraInfo { d, k, r, p, .. })| {
        let text = format!(
            "width: 1280\nheight: 720\ndistortion_model: plumb_bob\nd: {d:?}\nk: {k:?}\nr: {r:?}\np: {p:?}"
        );
        (name.to_owned(), text)
    });
    assert_near(&pixels(&read(&files.into()).unwrap().rig), &pixels(&rig), 1e-6, "depthai-ros");
}

#[test]
fn a_resolution_that_the_file_lacks_is_refused() {
    let hints = Hints { frame_size: Some(Size::new(2560, 720)), ..Hints::default() };
    assert!(read_with(&example("zed"), &hints).unwrap_err().to_string().contains("‹side_by_side›"));
    let cropped = read_with(
        &edited("luxonis", "720", "800"),
        &Hints { frame_size: Some(Size::new(640, 360)), ..hints },
    )
    .unwrap();
    assert_eq!(cropped.rig.left().center_px(), [641.25, 318.5]);
}

#[test]
fn mistakes_are_named() {
    for (files, expected) in [
        (edited("vergence", "vergence_rig = 1", "vergence_rig = 2\nnew = 1"), "version 2"),
        (edited("vergence", "lens =", "lense ="), "lense"),
        (edited("kalibr", "radtan", "fov"), "\"fov\""),
        (edited("kalibr", "702.5", "702,5"), "cam0.intrinsics"),
        (edited("kalibr", "702.5", ".nan"), "is not a number"),
        (edited("kalibr", "1280", "1000000000"), "not supported"),
        (edited("zed", "RZ_HD", "RZ_VGA"), "RZ_HD is missing"),
        (edited("mrcal", "OPENCV4", "CAHVOR"), "mrcal-convert-lensmodel"),
        (edited("opencv-yaml", "T:", "U:"), "R and T"),
        (edited("vins", "PINHOLE", "SCARAMUZZA"), "KANNALA_BRANDT"),
        (example("vins")[..2].to_vec(), "settings file"),
        (example("vins")[2..].to_vec(), "\"cam1.yaml\""),
        (example("ros")[..1].to_vec(), "left.yaml: this describes one camera"),
        (single(""), "empty"),
        (single("name: value"), "no calibration"),
    ] {
        assert!(refusal(&files).contains(expected), "{expected}: {}", refusal(&files));
    }
}

#[test]
fn files_that_would_explode_are_refused() {
    let levels =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(5)));
    let aliases = levels.collect::<String>();
    for text in [
        format!("a0: &a0 [1]\n{aliases}"),
        format!("a0: &a0 {}\n{aliases}", "x".repeat(500_000)),
        "a: ".to_owned() + &"[".repeat(100_000),
        "{\"a\":".repeat(100_000),
        "<a>".repeat(100_000),
        "<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>".to_owned(),
    ] {
        let message = refusal(&single(&text));
        assert!(
            message.contains("YAML") || message.contains("JSON") || message.contains("XML"),
            "{message:.200}"
        );
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut refused = 0;
    for format in EXAMPLES {
        let clean = example(format);
        for _ in 0..100 {
            let mut files = clean.clone();
            let text = &mut files[0].1;
            let start = random.usize(..text.len());
            let end = text.len().min(start + random.usize(..12));
            text.replace_range(
                start..end,
                random.choice(["", "0", "e308", "-", "nan", "[", "\n", "é"]).unwrap(),
            );
            let layout = |found: Calibration| {
                Arrangement::new(Some(&found.rig), Size::new(1280, 720), &RectifySettings::default())
            };
            refused += usize::from(read(&files).and_then(layout).is_err());
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_skew_that_moves_pixels_is_applied_and_kept() {
    let file = |skew: f64| {
        single(&format!(
            "K1: [500,0,320,0,500,240,0,0,1]\nK2: [500,{skew},320,0,500,240,0,0,1]\nD1: [0,0,0,0,0]\nD2: [0,0,0,0,0]\n\
             R: [0,0,0]\nT: [-0.1,0,0]"
        ))
    };
    assert_eq!(read(&file(0.5)).unwrap().rig, read(&file(0.0)).unwrap().rig);
    let rig = read(&file(-5.0)).unwrap().rig;
    assert_eq!(rig.right().project([0.0, 1.0, 2.0]), Some([317.5, 490.0]));
    let [x, y, z] = rig.right().unproject([317.5, 490.0]).unwrap();
    assert!(x.abs() < 1e-12 && (y / z - 0.5).abs() < 1e-12 && !rig.is_parallel());
    assert_eq!(read(&single(&native::write(&rig))).unwrap().rig, rig);
}

include!("../../../../tests/support/shared_data.rs");
