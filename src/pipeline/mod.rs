//! A [`Session`] on a thread of its own, fed by cameras, recordings or your threads.
//!
//! ```text
//! reader ─┐
//!         ├─ pair, select ─ decoders ─┐
//! reader ─┘                           ├─► owner thread ─► Replies, one for each
//!                         Submitter ──┘
//! ```
//!
//! Every queue is bounded. With a recording a full queue blocks; with cameras the newest pair
//! replaces the waiting one, on the way in and on the way out, and the drop is counted.
//!
//! ```no_run
//! use vergence::Config;
//! use vergence::pipeline::{PairOptions, Pairs, Pipeline};
//! use vergence::source::{CameraMode, Side, open_camera};
//!
//! let left = open_camera("/dev/video0", Side::Left, CameraMode::default())?;
//! let right = open_camera("/dev/video2", Side::Right, CameraMode::default())?;
//! let mut pairs = Pairs::open(vec![left, right], PairOptions::default())?;
//! let (first, _) = pairs.peek()?.expect("cameras do not end");
//! let config = Config::new(first.size(), first.format());
//! let (pipeline, replies) = Pipeline::run(config, pairs)?;
//! while let Some(reply) = replies.recv()? {
//!     match reply.results {
//!         Ok(results) => println!("{:?} after {:?}", results.disparity(), reply.latency),
//!         Err(error) => eprintln!("{error}"),
//!     }
//! }
//! pipeline.finish()?;
//! # Ok::<(), vergence::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | add a camera of your own | [`Source`](crate::source::Source): `name` and `read`, and for a live one `is_live` and `reopen` |
//! | send frames from several threads | [`Pipeline::start`], and `channel` for each; each gets its own replies in order |
//! | change parameters, the calibration or the color map | [`Pipeline::reconfigure`]; a change that needs other buffers is refused |
//! | not wait on a stalled camera | [`Replies::recv_timeout`] |
//! | watch counts and notices | [`Pipeline::status`] |
//! | drain and join | [`Pipeline::finish`] |
//!
//! A result holds one of `Config::result_buffers` until it is dropped. While a program holds all of them, the queues
//! count as full.

mod builder;
mod channel;
mod control;
mod owner;
#[cfg(test)]
mod tests;

use std::fmt;
use std::thread::JoinHandle;

pub use channel::{Replies, Reply, Submitter};
use control::{Control, Request};
use vergence_core::threads::{Signal, lock};
pub use vergence_recordings::pairing::{
    Layout, Overload, Pair, PairOptions, Pairs, Selection, Statistics, Status, Stopper,
};

pub use crate::session::Lease;
use crate::session::{Recipe, Session};
use crate::{Backend, Config, Outputs, Program, Result};

/// Owns the thread that owns the engine. All its methods can be called from any thread.
///
/// ```
/// use vergence::pipeline::{Overload, Pipeline};
/// use vergence::{Config, Image, PixelFormat, Size};
///
/// let (size, format) = (Size::new(64, 48), PixelFormat::Gray8);
/// let pipeline = Pipeline::start(Config::new(size, format))?;
/// let (submitter, replies) = pipeline.channel(Overload::Block);
/// let frame = Image::new(vec![0; size.pixels()], size, format)?;
/// std::thread::spawn(move || submitter.submit(frame.clone(), frame, 0));
/// while let Some(reply) = replies.recv()? {
///     assert_eq!(reply.results?.disparity().unwrap().dim(), (48, 64));
/// }
/// assert_eq!(pipeline.finish()?.processed, 1);
/// # Ok::<(), vergence::Error>(())
/// ```
///
/// Dropping it stops and joins its threads without processing what is queued.
pub struct Pipeline {
    control: Control,
    sources: Stopper,
    abandoned: Signal,
    /// The owner thread first.
    threads: Vec<JoinHandle<()>>,
}

impl Pipeline {
    fn new(control: Control, abandoned: Signal, owner: JoinHandle<()>) -> Self {
        Self { control, sources: Stopper(Signal::default()), abandoned, threads: vec![owner] }
    }

    /// Builds an engine on a new thread, and waits until it is ready for [channels](Self::channel).
    ///
    /// # Errors
    ///
    /// Those of [`Engine::new`](crate::Engine::new).
    pub fn start(config: Config) -> Result<Self> {
        Self::start_with(Recipe::new(config))
    }

    /// As [`start`](Self::start), and feeds it `pairs`.
    ///
    /// # Errors
    ///
    /// Also if a stage that remembers all earlier frames would get only a shard of them.
    pub fn run(config: Config, pairs: Pairs) -> Result<(Self, Replies)> {
        Self::run_with(Recipe::new(config), pairs)
    }

    /// Opens a way in, and a way back that carries only its own replies. Channels take turns, and
    /// each is a sequence of its own: what the engine [remembers](crate::State) of one does not reach another.
    ///
    /// They share the [result buffers](Config::result_buffers): while consumers hold all of those,
    /// every queue counts as full.
    pub fn channel(&self, overload: Overload) -> (Submitter, Replies) {
        let (submitter, channel, replies) = self.control.shared.channel(overload);
        self.control.send(Request::Open(channel));
        (submitter, replies)
    }

    /// Changes the configuration between two frames, and returns when that is done.
    ///
    /// The new tables are built on the calling thread. If another change gets in first, `edit` is
    /// called again on top of it.
    ///
    /// # Errors
    ///
    /// If the result is invalid or needs other buffers. The pipeline then goes on as it was.
    pub fn reconfigure(&self, edit: impl Fn(&mut Config)) -> Result<()> {
        self.control.reconfigure(&edit)
    }

    /// Computes only `outputs` from the next pair on.
    ///
    /// # Errors
    ///
    /// If they are not among the configured ones.
    pub fn select_outputs(&self, outputs: Outputs) -> Result<()> {
        self.control.ask(move |session| session.select_outputs(outputs))
    }

    /// Has the engine [forget](crate::Engine::reset) the pairs that it has taken so far, from every channel.
    ///
    /// # Errors
    ///
    /// If the pipeline has stopped.
    pub fn reset(&self) -> Result<()> {
        self.control.ask(Session::reset)
    }

    /// What it runs now: the configuration, the rectified geometry and any notices.
    pub fn program(&self) -> Program {
        lock(&self.control.running).program.clone()
    }

    /// The backend that runs now. Under [`Backend::Auto`], a GPU fault changes it to the CPU.
    pub fn backend(&self) -> Backend {
        lock(&self.control.running).backend
    }

    /// Which backend that is and why, in words.
    pub fn backend_choice(&self) -> String {
        lock(&self.control.running).choice.clone()
    }

    /// Logs the backend and the program's notices.
    #[cfg(feature = "recordings")]
    pub(crate) fn log(&self) {
        lock(&self.control.running).log();
    }

    /// Counts, latency and notices.
    pub fn status(&self) -> &Status {
        &self.control.shared.status
    }

    /// A way to end the sources of [`run`](Self::run) early, as on Ctrl-C.
    pub fn stopper(&self) -> Stopper {
        self.sources.clone()
    }

    /// Accepts no more pairs, processes those that are queued, and joins every thread.
    ///
    /// If consumers keep every result buffer for two seconds, the rest is dropped and counted.
    /// Replies can still be received afterward.
    ///
    /// # Errors
    ///
    /// What ended the pipeline early, as from [`Replies::recv`].
    pub fn finish(mut self) -> Result<Statistics> {
        self.close();
        self.control.shared.failure.check()?;
        Ok(self.status().statistics())
    }

    fn close(&mut self) {
        self.sources.stop();
        self.control.shared.closed.raise();
        self.control.shared.bell.ring();
        for thread in self.threads.drain(..) {
            // Each thread catches its own panics and notes them as the failure.
            thread.join().ok();
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.abandoned.raise();
        self.close();
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("status", self.status()).finish_non_exhaustive()
    }
}
