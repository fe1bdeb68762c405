//! A pair's way through a session, while others overlap it.

use std::time::{Duration, Instant};

use vergence_core::camera::Pose;

use super::{Cue, Images, Lease, Session, is_fatal};
use crate::{Backend, Engine, Outputs, Program, Result, Results};

/// A pair for the engine.
pub(crate) struct Job {
    /// Kept until the results are in, so that the CPU can redo what a failing GPU loses.
    pub images: Images,
    pub time_ns: u64,
    #[cfg(feature = "results")]
    pub skew_ns: i64,
    /// Its number, which its results get.
    pub index: u64,
    /// Set for a pair of a lead-in, which only the engine sees: what to compute of it.
    pub unseen: Option<Outputs>,
}

/// A job that the engine has taken.
pub(super) struct Flight {
    job: Job,
    outputs: Outputs,
    started: Instant,
    /// It is the first pair of its engine.
    pub restarted: bool,
}

impl Flight {
    pub fn submit_to(&self, engine: &mut Engine) -> Result<()> {
        engine.select_outputs(self.outputs)?;
        engine.submit(self.job.images.0.view(), self.job.images.1.view(), self.job.time_ns)
    }
}

impl Session {
    /// Only a GPU gains from having several pairs. On a CPU they would just wait for each other.
    pub(crate) fn has_room(&self) -> bool {
        self.engine.has_room() && (self.flights.is_empty() || self.backend() == Backend::Cuda)
    }

    /// How many pairs it has taken.
    pub(crate) fn taken(&self) -> u64 {
        self.collected + self.flights.len() as u64
    }

    pub(crate) fn selected(&self) -> Outputs {
        self.selected
    }

    pub(crate) fn submit(&mut self, job: Job) -> Result<()> {
        self.prepare(job.index)?;
        let outputs = job.unseen.unwrap_or(self.selected);
        let mut flight = Flight { job, outputs, started: Instant::now(), restarted: false };
        self.surviving(|engine| flight.submit_to(engine))?;
        flight.restarted = std::mem::take(&mut self.fresh);
        self.flights.push_back(flight);
        Ok(())
    }

    /// Waits for the oldest pair that was submitted, and says how long the engine had it.
    pub(crate) fn collect(&mut self) -> Result<(Lease, Duration)> {
        if self.landed.is_empty() {
            self.land()?;
        }
        Ok(self.landed.pop_front().expect("a pair was submitted"))
    }

    pub(super) fn land_all(&mut self) -> Result<()> {
        while !self.flights.is_empty() {
            self.land()?;
        }
        Ok(())
    }

    fn land(&mut self) -> Result<()> {
        if let (Some(navigator), Some(Flight { job: Job { unseen: None, .. }, .. })) =
            (&mut self.navigator, self.flights.front())
        {
            // The engine keeps a fault, and gives it again below.
            let _ = navigator.foresee(0, &mut self.engine);
        }
        let results = self.surviving(Engine::collect)?;
        let Some((results, flight)) = results.zip(self.flights.pop_front()) else { return Ok(()) };
        let Job { time_ns, index, unseen, .. } = flight.job;
        let engine_time = flight.started.elapsed();
        #[cfg(feature = "results")]
        if let (Some(tap), None) = (&mut self.tap, unseen) {
            let (program, restarted) = (results.program().clone(), flight.restarted);
            let Job { images, skew_ns, .. } = flight.job;
            tap(Some(super::Taken { time_ns, skew_ns, images, program, restarted }))
                .map_err(|error| crate::Error::Stopped(error.to_string()))?;
        }
        let given = self.guide.as_ref().and_then(|guide| guide(index, time_ns));
        let lease = self.hand_over(results, unseen.is_none().then_some(index), given)?;
        self.landed.push_back((lease, engine_time));
        Ok(())
    }

    /// Notes the state that came with `results`. With an `index` they count: they get a pose, which may be
    /// `given`, and the watchers see them.
    pub(super) fn hand_over(
        &mut self,
        mut results: Results,
        index: Option<u64>,
        given: Option<Pose>,
    ) -> Result<Lease> {
        match self.navigator.as_mut().filter(|_| index.is_some()) {
            Some(navigator) => {
                navigator.advance(0, &mut results, given, |results| results.update(&mut self.state))?
            }
            None => results.update(&mut self.state),
        }
        index.inspect(|&index| results.renumber(index));
        let lease = Lease::new(results, self.bell.clone());
        if index.is_some() {
            self.watches.iter_mut().for_each(|watch| watch.offer(self.collected, &lease));
            self.collected += 1;
        }
        Ok(lease)
    }

    /// Makes the changes that are due before the pair at `index`.
    pub(super) fn prepare(&mut self, index: u64) -> Result<()> {
        if self.separate {
            self.reset()?;
        }
        for watch in 0..self.watches.len() {
            let number = self.taken();
            let Some(proposal) = self.watches[watch].due_before(number)? else { continue };
            match proposal.on_top_of(self.program()).and_then(|program| self.adopt(&program)) {
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    let name = self.watches[watch].name;
                    self.status.notice(format!("the change from {name} was not applied: {error}"));
                }
                Ok(()) => {}
            }
        }
        let Some(script) = &mut self.script else { return Ok(()) };
        let Some(Cue { config, restart }) = script(index, self.engine.config())? else { return Ok(()) };
        let program = Program::new(config)?;
        self.land_all()?;
        if !restart {
            match self.adopt(&program) {
                Err(error) if !is_fatal(&error) => {}
                adopted => return adopted,
            }
        }
        self.restart(program)
    }
}
