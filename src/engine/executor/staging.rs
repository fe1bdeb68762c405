//! Frames in ordinary memory go through pinned buffers of ours. The driver would do the same on one
//! thread, which takes longer than all the stages of a frame.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::cuda::{Context, Pinned, Rows};
use crate::{Error, ImageView, Result, Size};

/// With the caller's. Half as many are no faster than the driver, which uploads while it copies.
const THREADS: usize = 8;
/// A smaller frame is copied before a thread has woken.
const LEAST_BYTES: usize = 512 << 10;
const BAND_BYTES: usize = 64 << 10;

pub(super) struct Staging {
    context: Arc<Context>,
    buffers: [Pinned; 2],
    storage: Size,
    helpers: rayon::ThreadPool,
}

pub(super) fn rows_of(image: &ImageView<'_>) -> Rows {
    Rows::host(image.bytes().as_ptr(), image.stride_bytes())
}

impl Staging {
    /// For pairs of frames of this many bytes and rows, if it pays. 0 threads means one per core.
    pub fn new(context: &Arc<Context>, storage: Size, threads: usize) -> Result<Option<Self>> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if threads == 0 { cores() } else { threads };
        if threads < THREADS || storage.pixels() < LEAST_BYTES {
            return Ok(None);
        }
        let helpers = rayon::ThreadPoolBuilder::new()
            .num_threads(THREADS - 1)
            .thread_name(|index| format!("vergence-copy-{index}"))
            .build()
            .map_err(|cause| {
                Error::Unavailable(format!("cannot start the threads that copy frames: {cause}"))
            })?;
        let buffer = || Pinned::new(context, storage.pixels());
        Ok(Some(Self { context: context.clone(), buffers: [buffer()?, buffer()?], storage, helpers }))
    }

    /// Calls `upload` with the pair's rows in pinned memory: their own if they lie there, or else a copy,
    /// which lasts until the next call.
    pub fn with_pinned(
        &mut self,
        pair: &[ImageView<'_>; 2],
        upload: impl FnOnce([Rows; 2]) -> Result<()>,
    ) -> Result<()> {
        if Pinned::holds(&self.context, pair[0].bytes())? {
            return upload(pair.each_ref().map(rows_of));
        }
        let (row_bytes, band_rows) = (self.storage.width, BAND_BYTES.div_ceil(self.storage.width));
        let staged = self.buffers.each_mut().map(|buffer| Rows::host(buffer.as_mut().as_ptr(), row_bytes));
        let bands = Mutex::new(self.buffers.iter_mut().zip(pair).flat_map(|(buffer, image)| {
            let (bands, stride) = (buffer.as_mut().chunks_mut(band_rows * row_bytes), image.stride_bytes());
            bands
                .zip(image.bytes().chunks(band_rows.saturating_mul(stride)))
                .map(move |(to, from)| (to, from, stride))
        }));
        let rows_left = AtomicUsize::new(2 * self.storage.height);
        let next = || bands.lock().unwrap_or_else(PoisonError::into_inner).next();
        let copy = || {
            while let Some((to, from, stride)) = next() {
                for (to, from) in to.chunks_exact_mut(row_bytes).zip(from.chunks(stride)) {
                    to.copy_from_slice(&from[..row_bytes]);
                }
                rows_left.fetch_sub(to.len() / row_bytes, Ordering::Release);
            }
        };
        // The caller neither waits for the helpers to wake nor falls asleep itself: each takes longer than a band.
        self.helpers.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| copy());
            copy();
            while rows_left.load(Ordering::Acquire) > 0 {
                std::thread::yield_now();
            }
            upload(staged)
        })
    }
}
