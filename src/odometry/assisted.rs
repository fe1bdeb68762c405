//! An odometer whose keyframes are made on a thread of their own, while the rest of the frame goes on.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crossbeam_channel::{Sender, bounded};
use vergence_core::camera::Geometry;
use vergence_core::threads::{lock, spawn};

use super::Odometry;
use super::odometer::Odometer;
use crate::stages::tracking::Feature;

/// Its poses do not depend on the thread: a frame that finds the last keyframe undone makes it itself.
pub(super) struct Assisted {
    odometer: Arc<Mutex<Odometer>>,
    /// It starts with the first frame, so that a saved state has none.
    assistant: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Assisted {
    pub fn new(odometer: Odometer) -> Self {
        Self { odometer: Arc::new(Mutex::new(odometer)), assistant: None }
    }

    /// As [`Odometer::advance`]. It starts anew if the frames have another number of cells.
    pub fn advance(&mut self, features: &[Feature], geometry: &Geometry, time_ns: u64) -> Odometry {
        if self.assistant.is_none() {
            let (odometer, (call, calls)) = (self.odometer.clone(), bounded(1));
            let thread = spawn("keyframes", move || calls.iter().for_each(|()| lock(&odometer).catch_up()));
            self.assistant = thread.ok().map(|thread| (call, thread));
        }
        let mut odometer = lock(&self.odometer);
        if odometer.cells() != features.len() {
            *odometer = Odometer::new(features.len());
        }
        let (odometry, is_due) = (odometer.advance(features, geometry, time_ns), odometer.is_behind());
        drop(odometer);
        if let Some((call, _)) = self.assistant.as_ref().filter(|_| is_due) {
            call.try_send(()).ok();
        }
        odometry
    }
}

impl Clone for Assisted {
    fn clone(&self) -> Self {
        Self::new(lock(&self.odometer).clone())
    }
}

impl Drop for Assisted {
    fn drop(&mut self) {
        if let Some((call, thread)) = self.assistant.take() {
            drop(call);
            thread.join().ok();
        }
    }
}
