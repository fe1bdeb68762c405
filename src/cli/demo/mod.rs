//! `vergence demo`.

mod drive;
mod score;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use drive::Drive;
use score::Score;

use super::options::EngineOptions;
use super::print;
use super::run::execute;
use crate::results::{Existing, Job, Kind, names};
use crate::{Output, Recording, Size};

const OWN_FOLDER: &str = "vergence-demo";
const EXAMPLES: &str = "Examples:
  vergence demo
  vergence demo --frames 60 --preset fast --out results
  vergence demo --save-recording course && vergence run course --write map,preview --out results";

/// Render a drive, run the pipeline on it, and compare the results with the truth
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The folder for the results [default: vergence-demo, replaced each time]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace what an earlier run left in DIR
    #[arg(long)]
    overwrite: bool,
    /// How many pairs to render
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    frames: u64,
    /// The size of each image
    #[arg(long, value_name = "WxH", default_value = "960x540")]
    size: Size,
    /// Only save the raw images, their line masks and the calibration, as input for other commands
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    save_recording: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineOptions,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.engine.settings()?;
    let drive = Arc::new(Drive::new(args.size.check()?, args.frames)?);
    if let Some(folder) = &args.save_recording {
        drive.save(folder, args.overwrite)?;
        return print(format!("the recording is in {}", folder.display()));
    }
    let out = args.out.as_deref().unwrap_or(Path::new(OWN_FOLDER));
    let mut score = Score::new(&drive, &settings)?;
    let recording = Recording::of_sources("a rendered drive", vec![drive.source()], drive.rig.clone());
    let outputs =
        [Output::Disparity, Output::Depth, Output::Lines, Output::Map, Output::Trajectory, Output::LocalMap];
    let job = Job {
        settings,
        write: outputs.into_iter().map(Kind::Of).chain([Kind::Preview, Kind::Route]).collect(),
        existing: if args.overwrite || args.out.is_none() { Existing::Overwrite } else { Existing::Refuse },
        ..Job::new(recording, out)?
    };
    execute(job, |frame, results| score.add(frame, results))?;
    let route: Vec<_> =
        names::once_for(Kind::Route).iter().map(|name| out.join(name).display().to_string()).collect();
    print(format!(
        "pictures: {}\nroute: {}\n\n{score}",
        out.join(Kind::Preview.to_string()).display(),
        route.join(", ")
    ))
}
