//! Streams, events, and the copies that they order.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use vergence_core::{Result, Size};

use super::sys::{self, CUmemorytype};
use super::{Context, Graph, Pitched, Rows};

/// A queue of work on the device.
pub(crate) struct Stream {
    context: Arc<Context>,
    handle: sys::CUstream,
    owned: bool,
}

impl Stream {
    /// A stream that does not synchronize with the host program's default stream.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (mut handle, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a live local.
        context.call("cuStreamCreate", || unsafe { sys::cuStreamCreate(&mut handle, flags) })?;
        Ok(Self { context: context.clone(), handle, owned: true })
    }

    /// The host program's stream.
    ///
    /// # Safety
    /// `handle` must be a stream of `context` that outlives the result.
    pub unsafe fn borrowed(context: &Arc<Context>, handle: usize) -> Self {
        Self { context: context.clone(), handle: ptr::with_exposed_provenance_mut(handle), owned: false }
    }

    /// Queues a copy of `storage.height` rows of `storage.width` bytes.
    ///
    /// # Safety
    /// Both sides must hold those rows and stay untouched by the host until the copy is done.
    pub unsafe fn copy(&self, from: Rows, to: Rows, storage: Size) -> Result<()> {
        let kind = |rows: Rows| {
            if rows.on_host { CUmemorytype::CU_MEMORYTYPE_HOST } else { CUmemorytype::CU_MEMORYTYPE_DEVICE }
        };
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: kind(from),
            srcHost: ptr::with_exposed_provenance(from.address as usize),
            srcDevice: from.address,
            srcArray: ptr::null_mut(),
            srcPitch: from.pitch_bytes,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: kind(to),
            dstHost: ptr::with_exposed_provenance_mut(to.address as usize),
            dstDevice: to.address,
            dstArray: ptr::null_mut(),
            dstPitch: to.pitch_bytes,
            WidthInBytes: storage.width,
            Height: storage.height,
        };
        // SAFETY: the caller vouches for the memory.
        self.context.call("cuMemcpy2DAsync", || unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.handle) })
    }

    /// Copies packed rows to the device, and waits.
    pub fn write(&self, to: &Pitched, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), to.storage.pixels());
        // SAFETY: the length was checked, and the borrow outlasts the wait below.
        unsafe { self.copy(Rows::host(bytes.as_ptr(), to.storage.width), to.rows(), to.storage) }?;
        self.synchronize()
    }

    /// Copies a buffer to the host without its padding, and waits.
    pub fn read(&self, from: &Pitched) -> Result<Vec<u8>> {
        let mut bytes = vec![0; from.storage.pixels()];
        // SAFETY: the vector has that length, and outlasts the wait below.
        unsafe { self.copy(from.rows(), Rows::host(bytes.as_mut_ptr(), from.storage.width), from.storage) }?;
        self.synchronize().map(|()| bytes)
    }

    pub fn zero(&self, buffer: &Pitched) -> Result<()> {
        // SAFETY: it covers exactly the allocation, whose `drop` waits for queued work.
        self.context.call("cuMemsetD8Async", || unsafe {
            sys::cuMemsetD8Async(buffer.rows().address, 0, buffer.bytes(), self.handle)
        })
    }

    /// Queues one run of `graph`.
    pub fn launch(&self, graph: &Graph) -> Result<()> {
        // SAFETY: both handles are live. Kernels touch device memory only, and a fault there is reported.
        self.context.call("cuGraphLaunch", || unsafe { sys::cuGraphLaunch(graph.handle(), self.handle) })
    }

    /// Does the setup that would otherwise slow a graph's first launch.
    pub fn prepare(&self, graph: &Graph) -> Result<()> {
        // SAFETY: both handles are live.
        self.context.call("cuGraphUpload", || unsafe { sys::cuGraphUpload(graph.handle(), self.handle) })
    }

    /// Marks this point of the queue.
    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are live.
        self.context.call("cuEventRecord", || unsafe { sys::cuEventRecord(event.handle, self.handle) })
    }

    /// Holds later work back until `event`'s last mark is reached.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are live.
        self.context
            .call("cuStreamWaitEvent", || unsafe { sys::cuStreamWaitEvent(self.handle, event.handle, 0) })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        self.context.call("cuStreamSynchronize", || unsafe { sys::cuStreamSynchronize(self.handle) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            let _ = self.synchronize();
            // SAFETY: the stream is ours alone.
            let _ = self.context.call("cuStreamDestroy", || unsafe { sys::cuStreamDestroy_v2(self.handle) });
        }
    }
}

/// A mark in a stream.
pub(crate) struct Event {
    context: Arc<Context>,
    handle: sys::CUevent,
}

impl Event {
    /// An event for ordering only, which is cheaper than one that keeps time.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    pub fn timed(context: &Arc<Context>) -> Result<Self> {
        Self::with_flags(context, sys::CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn with_flags(context: &Arc<Context>, flags: sys::CUevent_flags) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a live local.
        context.call("cuEventCreate", || unsafe { sys::cuEventCreate(&mut handle, flags as u32) })?;
        Ok(Self { context: context.clone(), handle })
    }

    pub(super) fn handle(&self) -> sys::CUevent {
        self.handle
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        self.context.call("cuEventSynchronize", || unsafe { sys::cuEventSynchronize(self.handle) })
    }

    pub(crate) fn milliseconds_since(&self, start: &Self) -> Result<f64> {
        let mut elapsed = 0.0;
        // SAFETY: both handles are live, and the pointer is to a live local.
        self.context.call("cuEventElapsedTime", || unsafe {
            sys::cuEventElapsedTime(&mut elapsed, start.handle, self.handle)
        })?;
        Ok(elapsed.into())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours alone.
        let _ = self.context.call("cuEventDestroy", || unsafe { sys::cuEventDestroy_v2(self.handle) });
    }
}
