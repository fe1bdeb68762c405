//! The engine: one backend running the order of stages, on the thread that made it.

mod device;
pub mod ops;
pub(crate) mod order;
mod program;
mod results;
mod settings;
mod state;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

pub use device::DeviceBuffer;
pub use program::{Config, Program};
use results::Label;
pub use results::Results;
pub(crate) use results::{Bearings, Foresight};
pub use settings::{Backend, Matcher, Settings};
pub use state::State;
use vergence_compute::executor::{
    CudaExecutor, Executor, HostExecutor, Instructions, SLOTS, needs_new_buffers, run_frame, trace,
};
use vergence_compute::plan::Plan;
use vergence_core::ImagePool;
use vergence_core::pool::Pool;

use crate::{Error, ImageView, Output, Outputs, Result};

const MAX_POOLED_IMAGES: usize = 256;

/// Turns pairs of frames into [`Results`]. Every buffer is made in [`new`](Self::new).
///
/// It takes its pairs for one rig's sequence: it keeps the floor that it saw first, and warns of a camera
/// that freezes. [`reset`](Self::reset) it between separate scenes.
///
/// ```
/// use vergence::{Config, Engine, ImageView, PixelFormat, Size};
///
/// let (size, format) = (Size::new(64, 48), PixelFormat::Gray8);
/// let mut engine = Engine::new(Config::new(size, format))?;
/// let blank = vec![0; size.pixels()];
/// let frame = ImageView::new(&blank, size, format)?;
/// let results = engine.process(frame, frame)?;
/// assert_eq!(results.disparity().unwrap().dim(), (48, 64));
/// # Ok::<(), vergence::Error>(())
/// ```
///
/// An engine stays on the thread that made it. To feed one from other threads, use a
/// [`Pipeline`](crate::pipeline::Pipeline).
///
/// ```compile_fail,E0277
/// use vergence::{Config, Engine, PixelFormat, Size};
///
/// let engine = Engine::new(Config::new(Size::new(64, 48), PixelFormat::Gray8)).unwrap();
/// std::thread::spawn(move || engine.backend());
/// ```
pub struct Engine {
    executor: Box<dyn Executor>,
    backend: Backend,
    choice: String,
    program: Program,
    selected: Outputs,
    results: Pool,
    pending: VecDeque<Label>,
    next_sequence: u64,
    fault: Option<Error>,
}

impl Engine {
    /// Checks `config`, starts a backend and allocates all that it will need. Settings that only a
    /// [`Session`](crate::Session) acts on are named in the [program's notices](Program::notices).
    pub fn new(config: Config) -> Result<Self> {
        if let Some(output) = config.outputs.among(Outputs::POSED).iter().next() {
            return Err(Error::Settings(format!(
                "a bare engine has no pose, which {output} takes; use a session"
            )));
        }
        let unheeded = config.settings.needing_a_session();
        Self::with_program(Program::noting(config, unheeded)?)
    }

    pub(crate) fn with_program(program: Program) -> Result<Self> {
        let config = program.config();
        let result_bytes = program.plan().result_bytes();
        let ((executor, results), backend, choice) = choose(&config.settings, |backend| {
            let executor =
                executor_for(backend, program.plan().clone(), config.outputs.with_state(), &config.settings)?;
            let results = Pool::new(config.result_buffers, || executor.host_block(result_bytes))?;
            Ok((executor, results))
        })?;
        let (selected, pending) = (config.outputs, VecDeque::with_capacity(SLOTS));
        let mut engine = Self {
            executor,
            backend,
            choice,
            program,
            selected,
            results,
            pending,
            next_sequence: 0,
            fault: None,
        };
        if let Some(cuda) = engine.executor.as_cuda() {
            engine.choice = format!("cuda, on {}", cuda.card().name);
        }
        Ok(engine)
    }

    /// The backend that runs; never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Which backend was taken and why, in words.
    pub fn backend_choice(&self) -> &str {
        &self.choice
    }

    /// What it runs: the configuration, the rectified geometry and any notices.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        self.program.config()
    }

    /// Processes one pair and waits for it. No submitted pair may be uncollected.
    pub fn process(&mut self, left: ImageView<'_>, right: ImageView<'_>) -> Result<Results> {
        if !self.pending.is_empty() {
            return self.check_health().and(Err(Error::Busy));
        }
        self.submit(left, right, 0)?;
        self.collect()?.ok_or(Error::Busy)
    }

    /// Starts on a pair that was captured at `time_ns`, and returns once its pixels have been read.
    /// On CUDA up to three pairs overlap. Without [room](Self::has_room) it fails with [`Error::Busy`].
    pub fn submit(&mut self, left: ImageView<'_>, right: ImageView<'_>, time_ns: u64) -> Result<()> {
        self.check_health()?;
        let Config { size, format, .. } = *self.config();
        for (side, image) in [("left", left), ("right", right)] {
            if (image.size(), image.format()) != (size, format) {
                return Err(Error::Frame(format!(
                    "the {side} frame is a {image:?}, but {size} {format:?} is expected; all frames of a run must be alike"
                )));
            }
        }
        let loan = self.has_room().then(|| self.results.take()).flatten().ok_or(Error::Busy)?;
        // The pose and the local map need every frame, whoever reads them.
        let outputs = self.selected.with_state().and(self.config().outputs.among(Outputs::POSED));
        let started = trace::named("submit", || self.executor.start(&[left, right], outputs.demand(), loan));
        self.watch(started)?;
        let sequence = self.next_sequence;
        self.pending.push_back(Label { program: self.program.clone(), outputs, sequence, time_ns });
        self.next_sequence += 1;
        Ok(())
    }

    /// Waits for the oldest submitted pair, or returns `None` if there is none.
    pub fn collect(&mut self) -> Result<Option<Results>> {
        self.check_health()?;
        let Some(label) = self.pending.pop_front() else { return Ok(None) };
        let finished = trace::named("collect", || self.executor.finish());
        Ok(Some(Results::new(label, self.watch(finished)?)))
    }

    /// Shows the oldest submitted pair's tracks to `look`, if a GPU has them long before the rest.
    pub(crate) fn foresee(&mut self, look: impl FnOnce(Foresight<'_>)) -> Result<()> {
        self.check_health()?;
        let Some(label) = self.pending.front() else { return Ok(()) };
        let peeked =
            self.executor.peek().map(|block| block.and_then(|block| label.foresight(block)).map(look));
        self.watch(peeked).map(drop)
    }

    /// Whether [`submit`](Self::submit) would take another pair now.
    pub fn has_room(&self) -> bool {
        self.pending.len() < SLOTS && self.results.has_free()
    }

    /// How many pairs are submitted and not yet collected.
    pub fn in_flight(&self) -> usize {
        self.pending.len()
    }

    /// Computes only `outputs`, a part of the configured ones, from the next pair on. What the engine
    /// [remembers](crate::State) is kept up to date all the same.
    pub fn select_outputs(&mut self, outputs: Outputs) -> Result<()> {
        if let Some(output) = outputs.iter().find(|output| !self.config().outputs.contains(*output)) {
            return Err(not_configured(output));
        }
        self.selected = outputs;
        Ok(())
    }

    /// Changes parameters, the calibration or the color map, from the next pair on. A change that needs
    /// other buffers is refused and leaves the engine as it was. The backend stays the same. Another
    /// calibration also [resets](Self::reset) it.
    pub fn reconfigure(&mut self, program: Program) -> Result<()> {
        self.check_health()?;
        let fixed = |config: &Config| {
            let settings = &config.settings;
            (
                config.size,
                config.format,
                config.outputs,
                config.result_buffers,
                settings.gpu,
                settings.threads,
            )
        };
        // Scratch memory differs between backends. These decide it, so all backends refuse alike.
        let matching = |settings: &Settings| (settings.matcher, settings.preset, settings.disparities);
        if fixed(program.config()) != fixed(self.config())
            || matching(&program.config().settings) != matching(&self.config().settings)
            || !program.plan().has_buffers_of(self.program.plan())
        {
            return Err(needs_new_buffers());
        }
        let adopted = self.executor.adopt(program.plan().clone());
        self.watch(adopted)?;
        let before = std::mem::replace(&mut self.program, program);
        if self.program.has_rig_of(&before) { Ok(()) } else { self.reset() }
    }

    /// Allocates `count` frames for capture threads to fill. Call it before the first pair.
    pub fn image_pool(&self, count: usize) -> Result<ImagePool> {
        vergence_core::error::check_range("the number of pooled images", count, 1..=MAX_POOLED_IMAGES)?;
        let Config { size, format, .. } = *self.config();
        let pool = Pool::new(count, || self.executor.host_block(format.storage(size).pixels()))?;
        Ok(ImagePool::new(pool, size, format))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn executor(&mut self) -> &mut dyn Executor {
        &mut *self.executor
    }

    fn check_health(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Remembers a GPU fault, after which no result could be trusted.
    fn watch<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Err(fault @ Error::Device(_)) = &result {
            self.fault = Some(fault.clone());
        }
        result
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("backend", &self.backend)
            .field("config", self.config())
            .finish_non_exhaustive()
    }
}

/// Calls `start` with the backend that `settings` ask for, and under `auto` falls back to the CPU.
/// Returns what it made, the backend, and the reason for it in words.
fn choose<T>(settings: &Settings, start: impl Fn(Backend) -> Result<T>) -> Result<(T, Backend, String)> {
    let (backend, why) = match settings.backend {
        Backend::Auto => match start(Backend::Cuda) {
            Ok(started) => return Ok((started, Backend::Cuda, "cuda".into())),
            Err(error) => (Backend::Cpu, format!("because {error}")),
        },
        backend => (backend, "as asked".into()),
    };
    Ok((start(backend)?, backend, format!("{backend}, {why}")))
}

pub(crate) fn executor_for(
    backend: Backend,
    plan: Arc<Plan>,
    outputs: Outputs,
    settings: &Settings,
) -> Result<Box<dyn Executor>> {
    Ok(match backend {
        Backend::Cuda => Box::new(CudaExecutor::new(
            plan,
            outputs.demand(),
            settings.gpu,
            Instructions::Native,
            settings.thread_count()?,
        )?),
        _ => Box::new(HostExecutor::new(plan, backend != Backend::Reference, settings.thread_count()?)?),
    })
}

/// Runs the part of `plan` that `outputs` need once, and returns the executor for its buffers to be read.
pub(crate) fn run_once(
    plan: Arc<Plan>,
    outputs: Outputs,
    images: &[ImageView<'_>],
    settings: &Settings,
) -> Result<Box<dyn Executor>> {
    let (mut executor, ..) =
        choose(settings, |backend| executor_for(backend, plan.clone(), outputs, settings))?;
    run_frame(&mut *executor, &plan, outputs.demand(), images)?;
    Ok(executor)
}

fn not_configured(output: Output) -> Error {
    Error::Settings(format!("the engine was made without the {output:?} output; add it to the configuration"))
}
