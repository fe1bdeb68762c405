//! An engine, and all that keeps it right over a sequence of pairs.

pub(crate) mod bell;
mod drift;
mod fallback;
mod flow;
mod hooks;
mod learning;
mod lease;
mod navigator;
mod recipe;
mod robot;
#[cfg(test)]
mod tests;
mod watcher;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bell::Bell;
pub(crate) use fallback::{Running, is_fatal};
use flow::Flight;
pub(crate) use flow::Job;
use hooks::Script;
#[cfg(feature = "results")]
pub(crate) use hooks::Taken;
pub(crate) use hooks::{Cue, Guide, Images};
pub use lease::Lease;
use navigator::{Navigator, Recollection};
pub(crate) use recipe::Recipe;
pub use robot::Robot;
use vergence_core::camera::Pose;
use vergence_core::threads::lock;
use vergence_recordings::pairing::Status;
use vergence_recordings::pairing::clock::Clock;
#[cfg(test)]
pub(crate) use watcher::LAG_FRAMES;
use watcher::Watch;
pub(crate) use watcher::{Advice, Watcher};

use crate::{Backend, Config, Engine, ImageView, Outputs, Program, Result, Results, State};

/// An [`Engine`] that looks after itself. Under [`Backend::Auto`] it goes on with the CPU when the GPU fails,
/// it corrects drift and learns colors where the settings ask for that, and it keeps the pose and the local map.
///
/// ```
/// use vergence::{Config, ImageView, PixelFormat, Session, Size};
///
/// let (size, format) = (Size::new(64, 48), PixelFormat::Gray8);
/// let mut session = Session::new(Config::new(size, format))?;
/// let blank = vec![0; size.pixels()];
/// let frame = ImageView::new(&blank, size, format)?;
/// assert_eq!(session.process(frame, frame, 1_000)?.time_ns(), 1_000);
/// # Ok::<(), vergence::Error>(())
/// ```
///
/// It stays on the thread that made it. A [`Pipeline`](crate::pipeline::Pipeline) gives it one of its own.
pub struct Session {
    engine: Engine,
    selected: Outputs,
    /// The pairs that the engine has.
    flights: VecDeque<Flight>,
    /// Results that had to be waited for early, each with the time that the engine took.
    landed: VecDeque<(Lease, Duration)>,
    /// How many pairs the engine has given back, but for those of a lead-in.
    collected: u64,
    /// The engine has taken no pair yet.
    fresh: bool,
    /// The engine's state as the latest results showed it. The next engine starts from it.
    state: State,
    /// Which of several sequences the engine is in, and the states of the others.
    sequence: u64,
    parked: HashMap<u64, State>,
    /// Whether each pair is a scene of its own.
    separate: bool,
    /// It is there if any output takes a pose, unless a robot has it.
    navigator: Option<Navigator>,
    /// The next pair's pose, and where to look one up.
    given: Option<Pose>,
    guide: Option<Guide>,
    watches: Vec<Watch>,
    script: Option<Script>,
    #[cfg(feature = "results")]
    tap: Option<hooks::Tap>,
    running: Arc<Mutex<Running>>,
    status: Status,
    /// Rung when a result's buffer comes back.
    bell: Bell,
}

impl Session {
    /// Checks `config`, starts a backend and allocates all that it will need. It [logs](crate::log) which
    /// backend that is, and what it assumed.
    ///
    /// Corrections and learned colors take effect at fixed pairs, so that a sequence always gives the same
    /// bytes. With [`live`](crate::Settings::live) no pair waits for them instead.
    pub fn new(mut config: Config) -> Result<Self> {
        // One settings file may serve several engines, of which only some find lines.
        if config.settings.lines.learn_frames > 0 && !learning::has_use(&config) {
            tracing::warn!("lines.learn_frames has no effect, since neither lines nor a map is asked for");
            config.settings.lines.learn_frames = 0;
        }
        let in_step = !config.settings.live;
        let recipe = Recipe::new(config).with_watchers_of_settings()?;
        let program = recipe.program()?;
        let session = recipe.start(program, in_step, Status::new(Clock::Real), Bell::new().0)?;
        session.log();
        Ok(session)
    }

    /// Processes a pair that was captured at `time_ns`, and waits for it.
    pub fn process(&mut self, left: ImageView<'_>, right: ImageView<'_>, time_ns: u64) -> Result<Lease> {
        let results = self.compute([left, right], time_ns, None)?;
        let given = self.given.take();
        self.hand_over(results, Some(self.collected), given)
    }

    /// Gives the next pair this pose, in place of the odometry's. It takes points from the rectified left optical
    /// frame to any frame that stays fixed. Results are still told from the first frame's.
    pub fn give_pose(&mut self, pose: Pose) {
        self.given = Some(pose);
    }

    fn log(&self) {
        lock(&self.running).log();
    }

    /// The engine's part of [`process`](Self::process). A robot gives its navigator, and the rig's index.
    fn compute(
        &mut self,
        [left, right]: [ImageView<'_>; 2],
        time_ns: u64,
        shared: Option<(&mut Navigator, usize)>,
    ) -> Result<Results> {
        if !self.engine.has_room() {
            self.watches.iter_mut().try_for_each(Watch::catch_up)?;
        }
        self.prepare(self.collected)?;
        let (outputs, mut own) = (self.selected, self.navigator.take());
        let mut navigator = shared.or(own.as_mut().map(|own| (own, 0)));
        let results = self.surviving(|engine| {
            engine.select_outputs(outputs)?;
            engine.submit(left, right, time_ns)?;
            navigator.as_mut().map_or(Ok(()), |(navigator, rig)| navigator.foresee(*rig, engine))?;
            engine.collect()
        });
        self.navigator = own;
        self.fresh &= results.is_err();
        Ok(results?.expect("a pair was submitted"))
    }

    /// Changes parameters, the calibration or the color map, from the next pair on.
    ///
    /// # Errors
    ///
    /// If the result is invalid or needs other buffers. The session then goes on as it was.
    pub fn reconfigure(&mut self, edit: impl FnOnce(&mut Config)) -> Result<()> {
        self.adopt(&self.program().edited(edit)?)
    }

    /// Computes only `outputs`, a part of the configured ones, from the next pair on.
    pub fn select_outputs(&mut self, outputs: Outputs) -> Result<()> {
        self.engine.select_outputs(outputs)?;
        self.selected = outputs;
        Ok(())
    }

    /// Forgets all earlier pairs. Call it between separate scenes.
    pub fn reset(&mut self) -> Result<()> {
        self.parked.clear();
        self.restore(&State::default())
    }

    /// What it remembers of the pairs so far.
    pub fn save(&mut self) -> Result<State> {
        self.land_all()?;
        Ok(State { beside: self.recollect(), ..self.surviving(Engine::save)? })
    }

    fn recollect(&self) -> Option<Arc<dyn std::any::Any + Send + Sync>> {
        self.navigator.as_ref().map(|navigator| Arc::new(navigator.save()) as _)
    }

    /// Goes on from `state`, which may come from another session for the same rig, on any backend.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        self.land_all()?;
        self.state.buffers.clone_from(&state.buffers);
        self.surviving(|engine| engine.restore(state))?;
        let Some(navigator) = &mut self.navigator else { return Ok(()) };
        let recollection = state.beside.as_ref().and_then(|beside| beside.downcast_ref());
        navigator.restore(self.engine.program(), recollection.unwrap_or(&Recollection::default()))
    }

    /// What it runs now: the configuration, the rectified geometry and any notices.
    pub fn program(&self) -> &Program {
        self.engine.program()
    }

    /// The backend that runs now.
    pub fn backend(&self) -> Backend {
        self.engine.backend()
    }

    /// Which backend that is and why, in words.
    pub fn backend_choice(&self) -> String {
        lock(&self.running).choice.clone()
    }

    /// Its engine, for [pairs in device memory](Engine::process_on_device). Those pass the session by.
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// What runs its local map, for benchmarks.
    #[cfg(feature = "cli")]
    pub(crate) fn mapper(&mut self) -> Option<&mut crate::mapping::Mapper> {
        self.navigator.as_mut()?.mapper.as_mut()
    }

    /// Switches to `program`, after the pairs in flight: a GPU fault would redo them in the new way.
    pub(crate) fn adopt(&mut self, program: &Program) -> Result<()> {
        self.land_all()?;
        let before = self.program().clone();
        self.surviving(|engine| engine.reconfigure(program.clone()))?;
        self.note_program(&before);
        Ok(())
    }

    /// Keeps each `sequence`'s state apart. The following pairs belong to this one.
    pub(crate) fn turn_to(&mut self, sequence: u64) -> Result<()> {
        if sequence == self.sequence || self.program().plan().state().next().is_none() {
            return Ok(());
        }
        self.land_all()?;
        let state = State { beside: self.recollect(), ..std::mem::take(&mut self.state) };
        self.parked.insert(std::mem::replace(&mut self.sequence, sequence), state);
        let state = self.parked.remove(&sequence).unwrap_or_default();
        self.restore(&state)
    }

    /// Drops the parked states of the sequences that have ended.
    pub(crate) fn retain_sequences(&mut self, goes_on: impl Fn(u64) -> bool) {
        self.parked.retain(|&sequence, _| goes_on(sequence));
    }

    /// Whether the opening pairs have left all that will ever be kept of them.
    pub(crate) fn is_settled(&self) -> bool {
        self.state.buffers.is_settled(self.program().plan())
    }

    /// For other threads to see what it runs.
    pub(crate) fn running(&self) -> Arc<Mutex<Running>> {
        self.running.clone()
    }

    /// Tells the tap of the end.
    pub(crate) fn finish(&mut self) -> Result<()> {
        #[cfg(feature = "results")]
        self.tap.as_mut().map_or(Ok(()), |tap| tap(None))?;
        Ok(())
    }

    /// Waits for the watchers, and reports a panic that nobody has heard of yet.
    pub(crate) fn close(mut self) -> Result<()> {
        self.watches.iter_mut().try_for_each(Watch::catch_up)
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("engine", &self.engine).finish_non_exhaustive()
    }
}
