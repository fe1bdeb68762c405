//! Starts a job on one clip.

use std::collections::VecDeque;
use std::sync::Arc;

use vergence_calibration::formats::native;
use vergence_recordings::files::Remarks;
use vergence_recordings::live::conceal;
use vergence_recordings::recording::Clip;

use super::feed::Feed;
use super::notes::Notes;
use super::{Job, Observer, kinds, writers};
use crate::pipeline::Status;
use crate::playback::robot_file::Seat;
use crate::playback::{self, Convoy, Miss, Playing, Tape, journal};
use crate::results::folder::Existing;
use crate::results::kind::Kind;
use crate::results::summary::{Chosen, Counts, Origin, Progress, Summary};
use crate::results::view;
use crate::session::Recipe;
use crate::{Config, Error, Recording, Result, Settings, Warning};

/// The results that the engine has in flight, beside those that the writers hold.
const RESULTS_IN_FLIGHT: usize = 4;

/// One clip, and what is written of it.
pub(super) struct Writing {
    pub feed: Feed,
    pub kinds: Arc<[Kind]>,
    pub expected: Option<u64>,
    pub writer_threads: usize,
    pub timed: bool,
    pub live: bool,
}

impl Writing {
    /// Starts on the next clip. A benchmark's scenes that cannot be read go to `misses`.
    pub fn next(
        job: &mut Job,
        notes: &Notes,
        observer: &mut dyn Observer,
        misses: &mut VecDeque<Miss>,
    ) -> Result<Option<Self>> {
        if let Some((seat, others)) = job.robot.take() {
            return Self::of_robot(job, seat, others, notes, observer).map(Some);
        }
        let Job { recording, settings, write, existing, report, view, record, .. } = job;
        playback::start_next(recording, misses, |clip: Clip, recording: &Recording| {
            let (expected, timed, live) = (clip.pairs.expected(), clip.timed, clip.pairs.is_live());
            let writer_threads = writers::thread_count(clip.size, expected);
            let (config, kinds) =
                configure(&clip, settings.clone(), (write, *report, *existing), writer_threads, notes)?;
            let playing = Playing::start(clip, config, recording, |mut recipe, status| {
                if let Some(address) = *view {
                    recipe = serve(recipe, address, status, observer)?;
                }
                let Some(path) = record else { return Ok(recipe) };
                if recording.has_scenes() {
                    let problem = "a recording holds one rig, and the input has several; give one scene";
                    return Err(Error::Settings(problem.into()));
                }
                let tape = Tape::create(
                    path,
                    recipe.config_mut(),
                    &recording.paths,
                    *existing == Existing::Overwrite,
                )?;
                Ok(journal::noting::record(recipe, tape, status.clone()))
            })?;
            Ok(Self { feed: Feed::Clip(Box::new(playing)), kinds, expected, writer_threads, timed, live }
                .announced(notes))
        })
    }

    fn of_robot(
        job: &mut Job,
        seat: Seat,
        mut others: Vec<(Recording, Seat)>,
        notes: &Notes,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        if job.record.is_some()
            || job.write.contains(&Kind::Mcap)
            || job.recording.pairing.selection.shard.is_some()
        {
            let problem = "a robot's run cannot be sharded, recorded or written as MCAP; leave that out, or run one rig alone";
            return Err(Error::Settings(problem.into()));
        }
        let mut clips = vec![(job.recording.only_clip()?, seat)];
        for (recording, seat) in &mut others {
            notes.tell(std::mem::take(&mut recording.remarks));
            clips.push((recording.only_clip()?, seat.clone()));
        }
        let expected = clips.iter().map(|(clip, _)| clip.pairs.expected()).sum();
        let (timed, live) =
            (clips.iter().all(|(clip, _)| clip.timed), clips.iter().any(|(clip, _)| clip.pairs.is_live()));
        let (writer_threads, mut kinds, mut rigs) =
            (writers::thread_count(clips[0].0.size, expected), Arc::default(), Vec::new());
        for (clip, seat) in clips {
            let config;
            (config, kinds) = configure(
                &clip,
                seat.apply(job.settings.clone()),
                (&job.write, job.report, job.existing),
                writer_threads,
                notes,
            )?;
            let recipe = match job.view.filter(|_| rigs.is_empty()) {
                Some(address) => serve(Recipe::new(config), address, clip.pairs.status(), observer)?,
                None => Recipe::new(config),
            };
            rigs.push((clip, recipe));
        }
        Ok(Self {
            feed: Feed::Robot(Box::new(Convoy::start(rigs)?)),
            kinds,
            expected,
            writer_threads,
            timed,
            live,
        }
        .announced(notes))
    }

    fn announced(self, notes: &Notes) -> Self {
        self.feed
            .programs()
            .iter()
            .flat_map(|program| program.notices())
            .for_each(|notice| notes.notice(notice.clone()));
        self
    }

    pub fn summary(&self, job: &Job) -> Summary {
        let (program, (backend, backend_choice)) = (self.feed.programs().remove(0), self.feed.backend());
        let (config, input) = (program.config(), &job.recording);
        let absolute = |path: &std::path::PathBuf| {
            path.canonicalize().unwrap_or_else(|_| path.clone()).display().to_string()
        };
        let selection = &input.pairing.selection;
        Summary {
            version: Summary::VERSION,
            vergence: env!("CARGO_PKG_VERSION"),
            status: Progress::Running,
            error: None,
            counts: Counts::default(),
            warnings: Vec::new(),
            notices: Vec::new(),
            backend,
            backend_choice,
            command: std::env::args_os().map(|word| conceal(&word.to_string_lossy())).collect(),
            input: Origin {
                kind: input.kind.into(),
                paths: input.paths.iter().map(absolute).map(|path| conceal(&path)).collect(),
                views: input.views.clone(),
                tolerance_ns: input.pairing.tolerance_ns,
                size: config.size,
                format: config.format,
            },
            selection: Chosen {
                start: selection.start,
                every: selection.every,
                count: selection.count,
                shard: selection.shard,
            },
            write: self.kinds.to_vec(),
            geometry: program.geometry().copied(),
            rig: config.rig.as_ref().filter(|_| !input.has_scenes()).map(native::write),
            color_map: None,
            settings: config.settings.clone(),
        }
    }
}

/// The configuration for a clip, and the kinds that can be written of it. From now on `notes` get its notices.
fn configure(
    clip: &Clip,
    settings: Settings,
    (write, report, existing): (&[Kind], bool, Existing),
    writer_threads: usize,
    notes: &Notes,
) -> Result<(Config, Arc<[Kind]>)> {
    let mut remarks = Remarks::default();
    let mut config = Config::of(clip, settings, &mut remarks)?;
    let kinds = kinds::choose(write, report, &mut config, &mut remarks);
    notes.tell(remarks);
    let kinds = kinds?.into();
    config.result_buffers = writer_threads + RESULTS_IN_FLIGHT;
    if clip.pairs.is_live() && existing == Existing::Resume {
        return Err(Error::Settings("a run on cameras cannot be resumed; choose another ‹out›".into()));
    }
    let listener = notes.clone();
    clip.pairs.status().on_notice(move |text| listener.warn(Warning::new("pipeline", text), None));
    Ok((config, kinds))
}

fn serve(
    recipe: Recipe,
    address: std::net::SocketAddr,
    status: &Status,
    observer: &mut dyn Observer,
) -> Result<Recipe> {
    let (recipe, served) = view::attach(recipe, address, status.clone())?;
    observer.serves(served);
    if !served.ip().is_loopback() {
        status.notice(format!("anyone who can reach {served} sees the live page; it has no password"));
    }
    Ok(recipe)
}
