//! Feeds a pipeline from one thread, and reads the ground map on another.
//!
//! ```sh
//! cargo run --release --example pipeline -- data/course/{left,right,rig.toml}
//! ```

use std::path::{Path, PathBuf};

use vergence::calibration::{self, Hints};
use vergence::pipeline::{Overload, Pipeline};
use vergence::{Config, Image, Output, Outputs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PERIOD_NS: u64 = 100_000_000;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [left, right, calibration @ ..] = &args[..] else {
        return Err("usage: pipeline LEFT_FOLDER RIGHT_FOLDER CALIBRATION...".into());
    };
    let (left, right) = (files_in(left)?, PathBuf::from(right));
    let first = read(left.first().ok_or("the left folder is empty")?)?;

    let mut config = Config::new(first.size(), first.format());
    // A file with several resolutions or cameras is read for these frames.
    let mut hints = Hints::default();
    (hints.frame_size, hints.color) = (Some(config.size), config.format.has_color());
    let calibration = calibration::load(calibration, &hints)?;
    config.rig = Some(calibration.rig);
    config.outputs = Outputs::of(&[Output::Map]);
    let pipeline = Pipeline::start(config)?;
    for notice in calibration.notices.iter().chain(pipeline.program().notices()) {
        eprintln!("note: {notice}");
    }

    // Files can wait for the engine. With cameras, `Overload::Newest` keeps the latency low.
    let (submitter, replies) = pipeline.channel(Overload::Block);
    let feeder = std::thread::spawn(move || -> Result<()> {
        for (index, left) in (0..).zip(&left) {
            // By name, since in order one missing file would shift every later pair.
            let right = right.join(left.file_name().unwrap_or_default());
            submitter.submit(read(left)?, read(&right)?, index * PERIOD_NS)?;
        }
        Ok(())
    });

    // The replies end when the submitter is dropped.
    while let Some(reply) = replies.recv()? {
        let results = reply.results?;
        let map = results.map().expect("it is among the outputs");
        let Some(ground) = map.ground() else {
            println!("pair {}: no ground is seen", reply.index);
            continue;
        };
        let ahead = map.cell_at([3.0, 0.0]);
        println!(
            "pair {}: {:.2} m above the ground, and 3 m ahead is {ahead:?}",
            reply.index, ground.height_m
        );
    }
    feeder.join().expect("the feeder does not panic")?;
    println!("{} pairs were processed", pipeline.finish()?.processed);
    Ok(())
}

fn files_in(folder: &str) -> Result<Vec<PathBuf>> {
    let mut files = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn read(path: &Path) -> Result<Image> {
    Ok(image::open(path).map_err(|cause| format!("{}: {cause}", path.display()))?.try_into()?)
}
