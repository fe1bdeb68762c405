//! Replacing the engine, as when the GPU fails.

use vergence_core::threads::lock;

use super::Session;
use crate::{Backend, Engine, Error, Program, Result, State};

/// Whether an error is the end of a session, rather than of one frame or one change.
pub(crate) fn is_fatal(error: &Error) -> bool {
    matches!(error, Error::Device(_) | Error::Stopped(_))
}

/// What a session is running.
#[derive(Clone)]
pub(crate) struct Running {
    pub program: Program,
    pub backend: Backend,
    pub choice: String,
}

impl Running {
    pub(super) fn of(engine: &Engine) -> Self {
        Self {
            program: engine.program().clone(),
            backend: engine.backend(),
            choice: engine.backend_choice().into(),
        }
    }

    pub(crate) fn log(&self) {
        tracing::info!("backend: {}", self.choice);
        self.program.notices().iter().for_each(|notice| tracing::warn!("{notice}"));
    }
}

impl Session {
    /// Does `work`. If the GPU faults under `auto`, moves to the CPU and does it there.
    pub(super) fn surviving<R>(&mut self, mut work: impl FnMut(&mut Engine) -> Result<R>) -> Result<R> {
        match work(&mut self.engine) {
            Err(Error::Device(fault)) if self.engine.config().settings.backend == Backend::Auto => {
                self.fall_back(&fault).map_err(|error| {
                    Error::Device(format!("{fault}; the CPU could not take over: {error}"))
                })?;
                work(&mut self.engine)
            }
            other => other,
        }
    }

    fn fall_back(&mut self, fault: &str) -> Result<()> {
        self.restart(self.program().edited(|config| config.settings.backend = Backend::Cpu)?)?;
        lock(&self.running).choice = format!("cpu, because the GPU failed: {fault}");
        self.status.count(|counts| counts.fallbacks += 1);
        self.status.notice(format!(
            "the GPU failed, so the CPU goes on with the same results, more slowly: {fault}"
        ));
        for flight in &mut self.flights {
            flight.submit_to(&mut self.engine)?;
            flight.restarted = std::mem::take(&mut self.fresh);
        }
        Ok(())
    }

    /// Goes on with a new engine, from the state that the latest results showed.
    pub(super) fn restart(&mut self, program: Program) -> Result<()> {
        let before = std::mem::replace(&mut self.engine, Engine::with_program(program)?).program().clone();
        (*lock(&self.running), self.fresh) = (Running::of(&self.engine), true);
        self.note_program(&before);
        self.engine.restore(&self.state)
    }

    /// Shows other threads the engine's new program. Nothing that was remembered holds for another rig.
    pub(super) fn note_program(&mut self, before: &Program) {
        lock(&self.running).program = self.program().clone();
        if !self.program().has_rig_of(before) {
            self.state = State::default();
            self.parked.clear();
        }
    }
}
