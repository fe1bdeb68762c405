//! The driver's functions. cudarc supplies their argument types, but cannot make the calls: it prefers
//! `libcuda.so`, which may be the toolkit's stub, and its statuses are an enum that newer drivers outgrow.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fmt;
use std::sync::LazyLock;

pub(super) use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY2D, CUDA_MEMSET_NODE_PARAMS, CUcontext, CUdevice, CUdevice_attribute,
    CUdeviceptr, CUevent, CUevent_flags, CUfunction, CUgraph, CUgraphExec, CUgraphInstantiate_flags,
    CUgraphNode, CUlaunchAttributeID, CUlaunchAttributeValue, CUmemorytype, CUmodule, CUpointer_attribute,
    CUstream, CUstream_flags,
};
use libloading::Library;

/// The name that every driver installs, and then the developers' link.
pub(super) const NAMES: [&str; 2] = ["libcuda.so.1", "libcuda.so"];

/// A `CUresult`, of any driver.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Status(c_uint);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub(crate) const OUT_OF_MEMORY: Self = Self(2);
    pub(crate) const NOT_INITIALIZED: Self = Self(3);
    pub(crate) const STUB_LIBRARY: Self = Self(34);
    pub(crate) const NO_DEVICE: Self = Self(100);
    const NOT_FOUND: Self = Self(500);
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = std::ptr::null();
        // SAFETY: the pointer is to a live local.
        if unsafe { cuGetErrorName(*self, &mut name) } != Self::SUCCESS || name.is_null() {
            return write!(f, "status {}", self.0);
        }
        // SAFETY: the driver's names are static strings that end in a zero.
        write!(f, "{} (status {})", unsafe { CStr::from_ptr(name) }.to_string_lossy(), self.0)
    }
}

static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| {
    // SAFETY: the driver's initializers have no preconditions.
    NAMES.iter().find_map(|name| unsafe { Library::new(*name) }.ok()).map(Driver::of)
});

pub(super) fn is_present() -> bool {
    DRIVER.is_some()
}

/// Declares functions of `cuda.h`. One that the driver lacks fails when it is called, so that an old
/// driver can still tell its version.
macro_rules! functions {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Driver {
            $($name: Option<unsafe extern "C" fn($($kind),*) -> Status>,)*
            _library: Library,
        }

        impl Driver {
            fn of(library: Library) -> Self {
                Self {
                    // SAFETY: the signatures are those of cuda.h, and the library stays loaded.
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol),)*
                    _library: library,
                }
            }
        }

        $(
            #[allow(non_snake_case)]
            pub(super) unsafe fn $name($($argument: $kind),*) -> Status {
                let function = DRIVER.as_ref().and_then(|driver| driver.$name);
                // SAFETY: the caller keeps to what cuda.h asks of the arguments.
                function.map_or(Status::NOT_FOUND, |function| unsafe { function($($argument),*) })
            }
        )*
    };
}

functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorName(status: Status, name: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, which: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAllocPitch_v2(start: *mut CUdeviceptr, pitch: *mut usize, width: usize, rows: usize, access: c_uint);
    cuMemFree_v2(start: CUdeviceptr);
    cuMemHostAlloc(start: *mut *mut c_void, length: usize, flags: c_uint);
    cuMemFreeHost(start: *mut c_void);
    cuPointerGetAttributes(
        count: c_uint, which: *mut CUpointer_attribute, answers: *mut *mut c_void, pointer: CUdeviceptr
    );
    cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    cuMemsetD8Async(start: CUdeviceptr, byte: u8, length: usize, stream: CUstream);

    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuStreamSynchronize(stream: CUstream);
    cuStreamDestroy_v2(stream: CUstream);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuEventDestroy_v2(event: CUevent);

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleUnload(module: CUmodule);

    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        params: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphAddMemsetNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        params: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext
    );
    cuGraphAddEventWaitNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, event: CUevent
    );
    cuGraphAddEventRecordNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, event: CUevent
    );
    cuGraphKernelNodeSetAttribute(node: CUgraphNode, which: CUlaunchAttributeID, value: *const CUlaunchAttributeValue);
    cuGraphDestroy(graph: CUgraph);
    cuGraphInstantiateWithFlags(ready: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphUpload(ready: CUgraphExec, stream: CUstream);
    cuGraphLaunch(ready: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(ready: CUgraphExec);
}
