//! The backends: each runs any plan.

mod cuda;
mod graph;
mod host;
mod room;
mod staging;
mod threads;
pub mod trace;

use std::sync::Arc;

pub use cuda::{CudaExecutor, Instructions, predicted_bytes};
pub use graph::unit;
pub use host::HostExecutor;
use vergence_core::pool::{Block, Loan, Pool};
use vergence_core::{Error, ImageView, Result};

use crate::plan::{BufId, Demand, Plan};

/// How many frames can be in flight: one uploading, one computing and one downloading.
pub const SLOTS: usize = 3;

/// Runs a plan, frame by frame.
pub trait Executor {
    /// Starts a frame, with one image for each input of the plan, and returns once it has read them.
    /// The exports that serve `demand` go to `loan`. At most [`SLOTS`] frames may be unfinished.
    fn start(&mut self, images: &[ImageView<'_>], demand: Demand, loan: Loan) -> Result<()>;

    /// Waits for the oldest unfinished frame, of which there must be one.
    fn finish(&mut self) -> Result<Loan>;

    /// Waits for the [hurried](Plan::hurry) exports of the oldest unfinished frame, and gives its block, of which
    /// only those may be read. `None` if the host would gain nothing by that.
    fn peek(&mut self) -> Result<Option<&[u8]>> {
        Ok(None)
    }

    /// Switches to a plan with the same buffers, from the next frame on.
    fn adopt(&mut self, plan: Arc<Plan>) -> Result<()>;

    /// Host memory that this backend copies to and from quickly.
    fn host_block(&self, length: usize) -> Result<Block>;

    /// A buffer as the latest frame left it, without padding.
    fn read(&mut self, id: BufId) -> Result<Vec<u8>>;

    /// Sets a carried buffer, from the next frame on.
    fn write(&mut self, id: BufId, bytes: &[u8]) -> Result<()>;

    /// Sets an [argument](Plan::argument), from the next frame on. It does not wait for earlier frames.
    fn give(&mut self, id: BufId, bytes: &[u8]);

    /// Runs the chosen steps again and again on the latest frame, and returns each run's milliseconds.
    fn time(&mut self, steps: &[bool], runs: usize) -> Result<Vec<f64>>;

    /// Itself, if it runs on a GPU.
    fn as_cuda(&mut self) -> Option<&mut CudaExecutor> {
        None
    }
}

/// Runs one frame and waits for it. Its buffers can then be [read](Executor::read).
pub fn run_frame(
    executor: &mut dyn Executor,
    plan: &Plan,
    demand: Demand,
    images: &[ImageView<'_>],
) -> Result<()> {
    let pool = Pool::new(1, || executor.host_block(plan.result_bytes()))?;
    executor.start(images, demand, pool.take().ok_or(Error::Busy)?)?;
    executor.finish().map(drop)
}

/// The refusal of a change that cannot be made between two frames.
pub fn needs_new_buffers() -> Error {
    Error::Settings(
        "this change needs other buffers, so it cannot be made while running; start a new engine".into(),
    )
}
