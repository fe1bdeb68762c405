//! `vergence demo`.

use crate::vergence;

const SMALL: [&str; 7] = ["demo", "--frames", "2", "--size", "400x225", "--disparities", "32"];

/// The number that follows `label` in `text`.
fn number_after(text: &str, label: &str) -> f64 {
    let rest = text.split_once(label).unwrap_or_else(|| panic!("no {label:?} in {text}")).1;
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn the_demo_needs_no_files_and_reports_a_small_error() {
    let folder = tempfile::tempdir().unwrap();
    let output = vergence().args(SMALL).current_dir(&folder).assert().success();
    let text = String::from_utf8_lossy(&output.get_output().stdout);
    assert!(number_after(&text, "disparity ") > 80.0 && number_after(&text, "mean error") < 0.4, "{text}");
    assert!((number_after(&text, "camera") - 1.0).abs() < 0.03, "{text}");
    for file in ["preview/000001.png", "map/000001.pgm", "lines/000001.png", "report.html"] {
        assert!(folder.path().join("vergence-demo").join(file).exists(), "{file}");
    }
    vergence().args(SMALL).current_dir(&folder).assert().success();
    vergence().args(SMALL).args(["--out", "vergence-demo"]).current_dir(&folder).assert().failure();
}

/// This also shows that the renderer gives the same bytes on this platform.
#[test]
fn the_samples_are_what_the_renderer_makes() {
    let folder = tempfile::tempdir().unwrap();
    let save = || {
        vergence()
            .args(["demo", "--frames", "1", "--size", "640x360", "--save-recording"])
            .arg(folder.path())
            .assert()
    };
    save().success();
    for file in ["masks/000000.png", "right/000000.jpg"] {
        let [made, kept] = [folder.path(), concat!(env!("CARGO_MANIFEST_DIR"), "/data/course").as_ref()]
            .map(|root| image::open(root.join(file)).unwrap());
        assert!(made == kept, "{file} differs; data/README.md says how to renew the samples");
    }
    save().failure();
}
