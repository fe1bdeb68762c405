//! Threads whose panics become errors, and the signals between them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};

use crate::{Error, Result};

/// Locks a mutex whose contents stay valid when a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, and turns a panic into an error that names `what`.
pub(crate) fn guarded<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::Stopped(format!("{what} panicked: {}", text.unwrap_or("no message"))))
    })
}

/// Starts a thread called `vg-ROLE` (Linux shows 15 characters).
pub(crate) fn spawn<T: Send + 'static>(
    role: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    thread::Builder::new()
        .name(format!("vg-{role}"))
        .spawn(work)
        .map_err(|error| Error::Stopped(format!("cannot start the {role} thread: {error}")))
}

/// A flag that is raised once, and that threads can wait or `select!` on.
#[derive(Clone, Debug)]
pub(crate) struct Signal {
    lowered: Arc<Mutex<Option<Sender<()>>>>,
    raised: Receiver<()>,
}

impl Default for Signal {
    fn default() -> Self {
        let (sender, raised) = bounded(0);
        Self { lowered: Arc::new(Mutex::new(Some(sender))), raised }
    }
}

impl Signal {
    pub(crate) fn raise(&self) {
        lock(&self.lowered).take();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Sleeps for `duration`, or until the signal is raised. Returns whether it is.
    pub(crate) fn wait(&self, duration: Duration) -> bool {
        self.raised.recv_timeout(duration) == Err(RecvTimeoutError::Disconnected)
    }

    /// Becomes ready, by disconnecting, when the signal is raised.
    pub(super) fn receiver(&self) -> &Receiver<()> {
        &self.raised
    }
}

/// Wakes the owner thread, so that it looks for work again.
#[derive(Clone, Debug)]
pub(super) struct Bell(Sender<()>);

impl Bell {
    pub(super) fn new() -> (Self, Receiver<()>) {
        let (sender, receiver) = bounded(1);
        (Self(sender), receiver)
    }

    pub(super) fn ring(&self) {
        // If it is full, it has been rung already.
        self.0.try_send(()).ok();
    }
}

/// Rings a bell when dropped. As a struct's last field, it announces that the others are gone.
#[derive(Clone, Debug)]
pub(super) struct RingOnDrop(pub(super) Bell);

impl Drop for RingOnDrop {
    fn drop(&mut self) {
        self.0.ring();
    }
}

/// The error that ended a pipeline, for everyone who asks.
#[derive(Clone, Debug, Default)]
pub(super) struct Failure(Arc<OnceLock<Error>>);

impl Failure {
    /// Keeps the first error: later ones are its consequences.
    pub(super) fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.0.get_or_init(|| error);
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}
