//! A session before it has started.

use std::sync::{Arc, Mutex};

use vergence_compute::plan::History;
use vergence_recordings::pairing::Status;

use super::bell::Bell;
use super::hooks::{Guide, Script};
use super::navigator::Navigator;
use super::watcher::Assignment;
use super::{Running, Session, Watcher};
use crate::{Config, Engine, Outputs, Program, Result};

/// A configuration, and the hooks that go with it. Unlike a session, it can move to another thread.
pub(crate) struct Recipe {
    config: Config,
    watchers: Vec<Assignment>,
    script: Option<Script>,
    #[cfg(feature = "results")]
    tap: Option<super::hooks::Tap>,
    /// Where the poses come from, if not from the odometry.
    pub guide: Option<Guide>,
    /// Whether the watchers' changes are made. A replay brings those that were made at the time.
    steered: bool,
    separate: bool,
}

impl Recipe {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            watchers: Vec::new(),
            script: None,
            #[cfg(feature = "results")]
            tap: None,
            guide: None,
            steered: true,
            separate: false,
        }
    }

    /// The configuration that it will start with. Hooks add the outputs that they need.
    pub(crate) fn config_mut(&mut self) -> &mut Config {
        &mut self.config
    }

    /// Shows `watcher` every n-th frame, from the first on.
    pub(crate) fn watch(mut self, name: &'static str, every: u64, watcher: impl Watcher + 'static) -> Self {
        // The frame that it looks at must not be one that the consumer lacks.
        self.config.result_buffers += 1;
        self.watchers.push(Assignment { name, every, watcher: Box::new(watcher) });
        self
    }

    /// Ignores the changes that watchers advise.
    #[cfg(feature = "recordings")]
    pub(crate) fn unsteered(mut self) -> Self {
        self.steered = false;
        self
    }

    /// If the pairs are `separate` scenes, resets the engine before each.
    #[cfg(feature = "recordings")]
    pub(crate) fn scenes(mut self, separate: bool) -> Self {
        self.separate = separate;
        self
    }

    /// Takes changes from `script`, given each pair's index. An error fails that pair.
    #[cfg(any(test, feature = "recordings"))]
    pub(crate) fn replay(
        mut self,
        script: impl FnMut(u64, &Config) -> Result<Option<super::Cue>> + Send + 'static,
    ) -> Self {
        self.script = Some(Box::new(script));
        self
    }

    /// Gives `tap` each processed pair and then `None`. An error ends the session.
    #[cfg(feature = "results")]
    pub(crate) fn tap(
        mut self,
        tap: impl FnMut(Option<super::Taken>) -> Result<()> + Send + 'static,
    ) -> Self {
        self.tap = Some(Box::new(tap));
        self
    }

    /// Adds the watchers that the settings ask for.
    pub(crate) fn with_watchers_of_settings(self) -> Result<Self> {
        Ok(super::drift::attach(super::learning::attach(self)?))
    }

    pub(crate) fn program(&self) -> Result<Program> {
        Program::new(self.config.clone())
    }

    pub(crate) fn has_separate_scenes(&self) -> bool {
        self.separate
    }

    /// Whether a pair's results may depend on every pair before it.
    pub(crate) fn needs_every_pair(&self, program: &Program) -> bool {
        self.steered && self.watchers.iter().any(|assignment| assignment.watcher.steers())
            || program.plan().remembers(History::Whole)
            || self.config.outputs.intersects(Outputs::POSED)
    }

    /// If it is `in_step`, pairs wait for the watchers, so that every run gives the same bytes.
    pub(crate) fn start(
        self,
        program: Program,
        in_step: bool,
        status: Status,
        bell: Bell,
    ) -> Result<Session> {
        let session = self.start_engine(program, in_step, status, bell)?;
        Ok(Session {
            navigator: Navigator::of(&session.engine, session.engine.config().result_buffers)?,
            ..session
        })
    }

    /// As [`start`](Self::start), but leaves the pose and the local map to the caller.
    pub(super) fn start_engine(
        self,
        program: Program,
        in_step: bool,
        status: Status,
        bell: Bell,
    ) -> Result<Session> {
        let Self {
            watchers,
            script,
            #[cfg(feature = "results")]
            tap,
            guide,
            steered,
            separate,
            config,
        } = self;
        let engine = Engine::with_program(program)?;
        let start = |assignment: Assignment| assignment.start(in_step, steered, status.clone());
        Ok(Session {
            running: Arc::new(Mutex::new(Running::of(&engine))),
            engine,
            selected: config.outputs,
            flights: Default::default(),
            landed: Default::default(),
            collected: 0,
            fresh: true,
            state: Default::default(),
            sequence: 0,
            parked: Default::default(),
            separate,
            navigator: None,
            given: None,
            guide,
            watches: watchers.into_iter().map(start).collect::<Result<_>>()?,
            script,
            #[cfg(feature = "results")]
            tap,
            status,
            bell,
        })
    }
}
