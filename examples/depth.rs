//! Turns one pair of images into depth.
//!
//! ```sh
//! cargo run --release --example depth -- data/course/{left/000000.jpg,right/000000.jpg,rig.toml}
//! ```

use std::error::Error;

use vergence::calibration::{self, Hints};
use vergence::{Config, Engine, Image, Output, Outputs};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [left, right, calibration @ ..] = &args[..] else {
        return Err("usage: depth LEFT RIGHT CALIBRATION...".into());
    };
    let left = Image::try_from(image::open(left)?)?;
    let right = Image::try_from(image::open(right)?)?;

    let mut config = Config::new(left.size(), left.format());
    // A file with several resolutions or cameras is read for these frames.
    let mut hints = Hints::default();
    (hints.frame_size, hints.color) = (Some(config.size), config.format.has_color());
    let calibration = calibration::load(calibration, &hints)?;
    config.rig = Some(calibration.rig);
    config.outputs = Outputs::of(&[Output::Depth]);
    let mut engine = Engine::new(config)?;
    println!("backend: {}", engine.backend_choice());
    for notice in calibration.notices.iter().chain(engine.program().notices()) {
        eprintln!("note: {notice}");
    }

    let results = engine.process(left.view(), right.view())?;
    for warning in results.warnings() {
        eprintln!("warning: {warning}");
    }
    let depth = results.depth().expect("it is among the outputs");
    let mut known: Vec<f32> = depth.iter().copied().filter(|meters| meters.is_finite()).collect();
    known.sort_by(f32::total_cmp);
    let median = known.get(known.len() / 2).ok_or("no pixel has a depth")?;
    println!("{}% of the pixels have a depth; the median is {median:.2} m", 100 * known.len() / depth.len());
    Ok(())
}
