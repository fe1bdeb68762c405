//! Frames in ordinary memory go through pinned buffers of ours. The driver would do the same on one
//! thread, which takes longer than all the stages of a frame.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use vergence_core::{Error, ImageView, Result, Size};

use crate::cuda::{Context, Pinned, Rows};
use crate::simd::copy_past_cache;

/// With the caller's.
const MOST_THREADS: usize = 8;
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
        let threads = if threads == 0 { cores() } else { threads }.min(MOST_THREADS);
        if threads == 1 || storage.pixels() < LEAST_BYTES {
            return Ok(None);
        }
        let helpers = rayon::ThreadPoolBuilder::new()
            .num_threads(threads - 1)
            .thread_name(|index| format!("vergence-copy-{index}"))
            .build()
            .map_err(|cause| {
                Error::Unavailable(format!("cannot start the threads that copy frames: {cause}"))
            })?;
        let buffer = || Pinned::new(context, storage.pixels());
        Ok(Some(Self { context: context.clone(), buffers: [buffer()?, buffer()?], storage, helpers }))
    }

    /// Calls `upload` with each frame's index and its rows in pinned memory: its own if they lie there, or
    /// else a copy, which lasts until the next call. `then` follows at once, without waiting for late helpers.
    pub(crate) fn with_pinned(
        &mut self,
        pair: &[ImageView<'_>; 2],
        upload: impl Fn((usize, Rows)) -> Result<()>,
        then: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if Pinned::holds(&self.context, pair[0].bytes())? {
            return pair.iter().map(rows_of).enumerate().try_for_each(upload).and_then(|()| then());
        }
        let (row_bytes, band_rows) = (self.storage.width, BAND_BYTES.div_ceil(self.storage.width));
        let staged = self.buffers.each_mut().map(|buffer| Rows::host(buffer.as_mut().as_ptr(), row_bytes));
        let rows_left = [(); 2].map(|()| AtomicUsize::new(self.storage.height));
        let bands =
            Mutex::new(self.buffers.iter_mut().zip(pair).enumerate().flat_map(|(side, (buffer, image))| {
                let from = image.bytes().chunks(band_rows.saturating_mul(image.stride_bytes()));
                buffer
                    .as_mut()
                    .chunks_mut(band_rows * row_bytes)
                    .zip(from)
                    .map(move |(to, from)| (side, to, from))
            }));
        let copy_band = || {
            let (side, to, from) = bands.lock().unwrap_or_else(PoisonError::into_inner).next()?;
            let rows = from.chunks(pair[side].stride_bytes()).map(|row| &row[..row_bytes]);
            copy_past_cache(to.chunks_exact_mut(row_bytes).zip(rows));
            rows_left[side].fetch_sub(to.len() / row_bytes, Ordering::Release);
            Some(())
        };
        // The caller neither waits for the helpers to wake nor falls asleep itself: each takes longer than a band.
        self.helpers.in_place_scope(|scope| {
            // On a busy machine, the first helper that wakes ends the others' empty jobs too.
            for _ in 0..self.helpers.current_num_threads() {
                scope.spawn(|_| while copy_band().is_some() {});
            }
            staged.into_iter().enumerate().try_for_each(|(side, rows)| {
                while rows_left[side].load(Ordering::Acquire) > 0 {
                    copy_band().unwrap_or_else(std::thread::yield_now);
                }
                upload((side, rows))
            })?;
            then()
        })
    }
}
