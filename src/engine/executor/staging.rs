//! Frames in ordinary memory go through pinned buffers of ours. The driver would do the same, but on one
//! thread, which takes longer than all the stages of a frame.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cuda::{Context, Pinned, Rows};
use crate::plan::Plan;
use crate::{Error, ImageView, Result};

/// More threads than these gain nothing against the time that it takes to wake them.
const MOST_THREADS: usize = 4;
/// The least that is worth a thread.
const SHARE_BYTES: usize = 256 << 10;

pub(super) struct Staging {
    context: Arc<Context>,
    /// One for each input.
    buffers: Vec<Pinned>,
    pool: rayon::ThreadPool,
}

impl Staging {
    /// 0 threads means one per core.
    pub fn new(context: &Arc<Context>, plan: &Plan, threads: usize) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(if threads == 0 { cores() } else { threads }.min(MOST_THREADS))
            .thread_name(|index| format!("vergence-copy-{index}"))
            .build()
            .map_err(|cause| {
                Error::Unavailable(format!("cannot start the threads that copy frames: {cause}"))
            })?;
        let lengths = plan.inputs.iter().map(|id| plan.buffers[id.0].storage().pixels());
        let buffers = lengths.map(|length| Pinned::new(context, length)).collect::<Result<_>>()?;
        Ok(Self { context: context.clone(), buffers, pool })
    }

    /// The rows of `image` in pinned memory: its own if they lie there, or else a copy, which lasts until
    /// the next call for this input.
    pub fn pinned(&mut self, input: usize, image: ImageView<'_>) -> Result<Rows> {
        if Pinned::holds(&self.context, image.bytes())? {
            return Ok(Rows::host(image.bytes().as_ptr(), image.stride_bytes()));
        }
        let (buffer, row_bytes) = (self.buffers[input].as_mut(), image.format().storage(image.size()).width);
        if buffer.len() < 2 * SHARE_BYTES || self.pool.current_num_threads() == 1 {
            buffer
                .chunks_exact_mut(row_bytes)
                .zip(image.rows())
                .for_each(|(to, from)| to.copy_from_slice(from));
        } else {
            let rows =
                buffer.par_chunks_exact_mut(row_bytes).zip(image.bytes().par_chunks(image.stride_bytes()));
            let shares = rows.with_min_len(SHARE_BYTES.div_ceil(2 * row_bytes));
            self.pool.install(|| shares.for_each(|(to, from)| to.copy_from_slice(&from[..row_bytes])));
        }
        Ok(Rows::host(buffer.as_ptr(), row_bytes))
    }
}
