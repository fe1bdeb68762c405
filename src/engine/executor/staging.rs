//! Frames in ordinary memory. The driver moves them to pinned memory on the calling thread, which takes
//! longer than all the stages. So while it does that for the first frame, our threads do it for the second.

use std::sync::Arc;

use rayon::prelude::*;

use crate::cuda::{Context, Pinned, Rows};
use crate::{Error, ImageView, Result};

/// With these, the copy ends before the driver's, although the threads have to wake first.
const MOST_THREADS: usize = 4;
/// A smaller frame is copied before a thread has woken.
const LEAST_BYTES: usize = 512 << 10;
const SHARE_BYTES: usize = 128 << 10;

pub(super) struct Staging {
    context: Arc<Context>,
    buffer: Pinned,
    pool: rayon::ThreadPool,
}

impl Staging {
    /// For frames of `length` bytes, if it pays. `threads` counts the caller's, and 0 means one per core.
    pub fn new(context: &Arc<Context>, length: usize, threads: usize) -> Result<Option<Self>> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let helpers = (if threads == 0 { cores() } else { threads } - 1).min(MOST_THREADS);
        if helpers == 0 || length < LEAST_BYTES {
            return Ok(None);
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(helpers)
            .thread_name(|index| format!("vergence-copy-{index}"))
            .build()
            .map_err(|cause| {
                Error::Unavailable(format!("cannot start the threads that copy frames: {cause}"))
            })?;
        Ok(Some(Self { context: context.clone(), buffer: Pinned::new(context, length)?, pool }))
    }

    /// Calls `meanwhile`, and returns the rows of `image` in pinned memory: its own if they lie there, or
    /// else a copy, which lasts until the next call.
    pub fn pinned(&mut self, image: ImageView<'_>, meanwhile: impl FnOnce() -> Result<()>) -> Result<Rows> {
        if Pinned::holds(&self.context, image.bytes())? {
            return meanwhile().map(|()| Rows::host(image.bytes().as_ptr(), image.stride_bytes()));
        }
        let (buffer, row_bytes) = (self.buffer.as_mut(), image.format().storage(image.size()).width);
        let rows = buffer.par_chunks_exact_mut(row_bytes).zip(image.bytes().par_chunks(image.stride_bytes()));
        let shares = rows.with_min_len(SHARE_BYTES.div_ceil(row_bytes));
        self.pool.in_place_scope(|scope| {
            scope.spawn(|_| shares.for_each(|(to, from)| to.copy_from_slice(&from[..row_bytes])));
            meanwhile()
        })?;
        Ok(Rows::host(buffer.as_ptr(), row_bytes))
    }
}
