//! The files of a run agree with the scene and with each other.

use image::{Rgb, RgbImage};

use super::{Desk, HEIGHT, MIDDLEBURY, WIDTH, assert_says, floats, read_pfm, views};

/// What follows the line `last` in a file, and the text before it.
fn header_and_body<'a>(file: &'a [u8], last: &str) -> (&'a str, &'a [u8]) {
    let end = file.windows(last.len()).position(|bytes| bytes == last.as_bytes()).unwrap() + last.len();
    (str::from_utf8(&file[..end]).unwrap(), &file[end..])
}

#[test]
fn every_format_holds_the_same_values() {
    // The upper half is at disparity 5 and the lower at 10, so a flipped file shows.
    let desk = Desk::new();
    let [upper, lower] = [views(1), views(6)];
    let colored = |side: usize| {
        RgbImage::from_fn(WIDTH, HEIGHT, |x, y| {
            Rgb([200, if y < HEIGHT / 2 { &upper } else { &lower }[side][(x, y)][0], 30])
        })
    };
    desk.save("scene/im0.png", colored(0));
    desk.save("scene/im1.png", colored(1));
    desk.write("scene/calib.txt", MIDDLEBURY);
    desk.run("scene --write disparity,reason,confidence,depth,cloud,left,right,preview,kitti,npy,depth-npy,depth-sigma,pcd");

    let picture = |kind: &str| image::open(desk.path(&format!("out/{kind}/000000.png"))).unwrap();
    let array = |kind: &str| floats(&desk.read(&format!("out/{kind}/000000.npy"))[128..]);
    let disparity = read_pfm(&desk.path("out/disparity/000000.pfm"));
    assert_eq!([8, 32].map(|row| disparity[row * WIDTH as usize + 60].round()), [5.0, 10.0]);
    assert_eq!(array("npy"), disparity);
    assert_eq!((picture("left").into_rgb8(), picture("right").into_rgb8()), (colored(0), colored(1)));
    assert_eq!(picture("preview").height(), 2 * HEIGHT);

    let (kitti, millimeters, meters) =
        (picture("kitti").into_luma16(), picture("depth").into_luma16(), array("depth-npy"));
    let (reasons, confidence) = (picture("reason").into_bytes(), picture("confidence").into_bytes());
    let sigma = read_pfm(&desk.path("out/depth-sigma/000000.pfm"));
    let (left, mut points) = (colored(0), Vec::new());
    for (at, &disparity) in disparity.iter().enumerate() {
        let (x, y) = (at as u32 % WIDTH, at as u32 / WIDTH);
        assert_eq!(disparity.is_finite(), reasons[at] == 0);
        if disparity == f32::INFINITY {
            assert_eq!((kitti[(x, y)][0], millimeters[(x, y)][0], confidence[at]), (0, 0, 0));
        } else if disparity > 0.0 {
            let depth = 10.0 / disparity;
            assert_eq!(f32::from(kitti[(x, y)][0]), 256.0 * disparity);
            assert!((meters[at] / depth - 1.0).abs() < 1e-5 && sigma[at] > 0.0);
            assert!(depth > 65.0 || (f32::from(millimeters[(x, y)][0]) - 1000.0 * depth).abs() < 0.51);
            points.push((
                [(x as f32 - 48.0) * depth / 100.0, (y as f32 - 20.0) * depth / 100.0, depth],
                left[(x, y)].0,
            ));
            continue;
        }
        assert!(!meters[at].is_finite());
    }

    let (ply, pcd) = (desk.read("out/cloud/000000.ply"), desk.read("out/pcd/000000.pcd"));
    let ((ply_header, ply), (pcd_header, pcd)) =
        (header_and_body(&ply, "end_header\n"), header_and_body(&pcd, "DATA binary\n"));
    assert_says(ply_header, &[&format!("element vertex {}\n", points.len())]);
    assert_says(pcd_header, &[&format!("POINTS {}\n", points.len())]);
    assert_eq!((ply.len(), pcd.len()), (15 * points.len(), 16 * points.len()));
    for ((vertex, record), (point, [red, green, blue])) in ply.chunks(15).zip(pcd.chunks(16)).zip(points) {
        assert!(
            floats(&vertex[..12])
                .iter()
                .zip(point)
                .all(|(found, true_m)| (found - true_m).abs() < 1e-4 * point[2])
        );
        assert_eq!(
            (&vertex[12..], &record[..12], &record[12..]),
            (&[red, green, blue][..], &vertex[..12], &[blue, green, red, 0][..])
        );
    }
}

#[test]
fn other_libraries_read_our_files() {
    const LIBRARIES_MISSING: i32 = 77;
    let desk = Desk::new();
    for (name, view) in ["scene/im0.png", "scene/im1.png"].into_iter().zip(views(1)) {
        desk.save(name, RgbImage::from_fn(WIDTH, HEIGHT, |x, y| Rgb([200, view[(x, y)][0], 30])));
    }
    desk.write("scene/calib.txt", MIDDLEBURY);
    desk.run("scene --write disparity,depth,cloud,pcd,left,kitti,npy,depth-npy");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/run/read_back.py");
    match std::process::Command::new("python3").arg(script).arg(desk.path("out")).output() {
        Ok(output) if output.status.code() != Some(LIBRARIES_MISSING) => drop(super::stderr_of(output, 0)),
        _ => crate::skipped("it needs python3 with opencv-python-headless, plyfile and pypcd4"),
    }
}

#[test]
fn a_summary_repeats_its_run() {
    let desk = Desk::with_folders(1);
    desk.write("settings.toml", "backend = 'cpu'\nmatcher = 'ssd'\ndisparities = 16\n[ssd]\nwindow_px = 5\n");
    desk.run("left right --config settings.toml --out first");
    desk.run("left right --config first/summary.json");
    assert_eq!(desk.read("out/disparity/000000.pfm"), desk.read("first/disparity/000000.pfm"));
    assert_eq!(
        (&desk.summary()["settings"]["ssd"]["window_px"], &desk.summary()["status"]),
        (&5.into(), &"complete".into())
    );

    desk.write("settings.toml", "[ssd]\nwindow = 5\n");
    assert_says(
        &desk.fail("left right --config settings.toml --overwrite"),
        &["settings.toml", "unknown field `window`"],
    );
}

#[test]
fn a_name_that_looks_like_a_formula_stays_text() {
    let desk = Desk::new();
    desk.pair(0, "=1+1,\"x\".png", "b.png");
    desk.run("=1+1,\"x\".png b.png");
    assert_eq!(desk.column("name"), ["'=1+1,\"x\".png"]);
}
