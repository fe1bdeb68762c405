//! The engine on its thread: the frames in flight, changes between them, and the move to the CPU.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::control::Running;
use super::status::Status;
use super::threads::lock;
use crate::{Backend, Config, Engine, Error, Image, Outputs, Program, Result, Results};

pub(crate) type Images = Arc<(Image, Image)>;

/// A pair that the engine has taken.
pub(super) struct Flight<T> {
    /// Kept until the results are in, so that the CPU can redo what a failing GPU loses.
    pub(super) images: Images,
    time_ns: u64,
    pub(super) started: Instant,
    /// It is the first pair of its engine, which knows nothing of earlier frames.
    pub(super) restarted: bool,
    pub(super) tag: T,
}

/// Whether an error is the end of the pipeline, rather than of one frame or one change.
pub(super) fn is_fatal(error: &Error) -> bool {
    matches!(error, Error::Device(_) | Error::Stopped(_))
}

pub(super) struct Driver<T> {
    pub(super) engine: Engine,
    flights: VecDeque<Flight<T>>,
    /// The engine has taken no pair yet.
    fresh: bool,
    selected: Option<Outputs>,
    pub(super) running: Arc<Mutex<Running>>,
    status: Status,
}

impl<T> Driver<T> {
    pub(super) fn new(config: Config, status: Status) -> Result<Self> {
        let engine = Engine::with_program(Program::new(config)?)?;
        let running = Arc::new(Mutex::new(describe(&engine)));
        Ok(Self { engine, flights: VecDeque::new(), fresh: true, selected: None, running, status })
    }

    /// Only a GPU gains from having several pairs. On a CPU they would just wait for each other.
    pub(super) fn has_room(&self) -> bool {
        self.engine.has_room() && (self.flights.is_empty() || self.engine.backend() == Backend::Cuda)
    }

    pub(super) fn submit(&mut self, images: Images, time_ns: u64, tag: T) -> Result<(), (Error, T)> {
        let started = Instant::now();
        match self.surviving(|engine| engine.submit(images.0.view(), images.1.view(), time_ns)) {
            Ok(()) => {
                let restarted = std::mem::take(&mut self.fresh);
                self.flights.push_back(Flight { images, time_ns, started, restarted, tag });
                Ok(())
            }
            Err(error) => Err((error, tag)),
        }
    }

    /// Waits for the oldest pair in flight.
    pub(super) fn collect(&mut self) -> Result<Option<(Results, Flight<T>)>> {
        Ok(self.surviving(Engine::collect)?.zip(self.flights.pop_front()))
    }

    /// Nothing may be in flight, here and in the next two: a fault would redo it in the new way.
    pub(super) fn reconfigure(&mut self, program: &Program) -> Result<()> {
        self.surviving(|engine| engine.reconfigure(program.clone()))?;
        lock(&self.running).program = program.clone();
        Ok(())
    }

    pub(super) fn select(&mut self, outputs: Outputs) -> Result<()> {
        self.engine.select_outputs(outputs)?;
        self.selected = Some(outputs);
        Ok(())
    }

    /// Replaces the engine.
    pub(super) fn restart(&mut self, program: Program) -> Result<()> {
        let mut engine = Engine::with_program(program)?;
        self.selected.map_or(Ok(()), |outputs| engine.select_outputs(outputs))?;
        *lock(&self.running) = describe(&engine);
        (self.engine, self.fresh) = (engine, true);
        Ok(())
    }

    /// Does `work`. If the GPU faults under `auto`, moves to the CPU and does it there.
    fn surviving<R>(&mut self, work: impl Fn(&mut Engine) -> Result<R>) -> Result<R> {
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
        let mut config = self.engine.config().clone();
        config.settings.backend = Backend::Cpu;
        self.restart(Program::new(config)?)?;
        lock(&self.running).choice = format!("cpu, because the GPU failed: {fault}");
        self.status.count(|counts| counts.fallbacks += 1);
        self.status.notice(format!(
            "the GPU failed, so the CPU goes on with the same results, more slowly: {fault}"
        ));
        for flight in &mut self.flights {
            self.engine.submit(flight.images.0.view(), flight.images.1.view(), flight.time_ns)?;
            flight.restarted = std::mem::take(&mut self.fresh);
        }
        Ok(())
    }
}

fn describe(engine: &Engine) -> Running {
    Running {
        program: engine.program().clone(),
        backend: engine.backend(),
        choice: engine.backend_choice().into(),
    }
}
