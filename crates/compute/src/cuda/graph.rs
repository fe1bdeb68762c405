//! Loaded kernels, and graphs of their launches.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use vergence_core::Result;

use super::{Context, Event, Pitched, sys};

/// Compiled kernels on the device.
pub(crate) struct Module {
    context: Arc<Context>,
    handle: sys::CUmodule,
}

/// A kernel of a [`Module`].
pub(crate) struct Function<'a> {
    module: PhantomData<&'a Module>,
    handle: sys::CUfunction,
}

impl Module {
    /// Loads what [`Compiler`](super::Compiler) made.
    pub fn load(context: &Arc<Context>, cubin: &[u8]) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: a cubin states its own length, and ours come whole from NVRTC or a checksummed cache.
        context.call("cuModuleLoadData", || unsafe {
            sys::cuModuleLoadData(&mut handle, cubin.as_ptr().cast())
        })?;
        Ok(Self { context: context.clone(), handle })
    }

    pub fn function(&self, name: &str) -> Result<Function<'_>> {
        let (mut handle, c_name) = (ptr::null_mut(), CString::new(name).unwrap_or_default());
        // SAFETY: the module is live, and so are the local and the string.
        self.context.call(&format!("cuModuleGetFunction({name})"), || unsafe {
            sys::cuModuleGetFunction(&mut handle, self.handle, c_name.as_ptr())
        })?;
        Ok(Function { module: PhantomData, handle })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours alone.
        let _ = self.context.call("cuModuleUnload", || unsafe { sys::cuModuleUnload(self.handle) });
    }
}

/// A graph under construction. Nodes are numbered in the order in which they are added.
pub(crate) struct GraphBuilder {
    context: Arc<Context>,
    handle: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
}

impl GraphBuilder {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a live local.
        context.call("cuGraphCreate", || unsafe { sys::cuGraphCreate(&mut handle, 0) })?;
        Ok(Self { context: context.clone(), handle, nodes: Vec::new() })
    }

    fn add(
        &mut self,
        call: &str,
        after: &[usize],
        add: impl FnOnce(*mut sys::CUgraphNode, sys::CUgraph, *const sys::CUgraphNode, usize) -> sys::Status,
    ) -> Result<()> {
        let after: Vec<_> = after.iter().map(|index| self.nodes[*index]).collect();
        let first = if after.is_empty() { ptr::null() } else { after.as_ptr() };
        let mut node = ptr::null_mut();
        self.context.call(call, || add(&mut node, self.handle, first, after.len()))?;
        self.nodes.push(node);
        Ok(())
    }

    /// Adds a launch that waits for the nodes `after`.
    ///
    /// # Safety
    /// `args` must match the kernel's parameters in number and size.
    pub unsafe fn launch(
        &mut self,
        after: &[usize],
        function: &Function<'_>,
        [grid, block]: [[u32; 3]; 2],
        args: &[Vec<u8>],
    ) -> Result<()> {
        let mut args: Vec<*mut c_void> = args.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let params = sys::CUDA_KERNEL_NODE_PARAMS {
            func: function.handle,
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: 0,
            kernelParams: args.as_mut_ptr(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        };
        // SAFETY: the driver copies the arguments during the call, and the caller vouches for their sizes.
        self.add("cuGraphAddKernelNode", after, |node, graph, first, count| unsafe {
            sys::cuGraphAddKernelNode_v2(node, graph, first, count, &params)
        })
    }

    /// Lets the launch that was added last go ahead of those of a lower `rank`, which is 0 unless it is set.
    pub fn favor(&mut self, rank: u8) -> Result<()> {
        let (node, mut value) =
            (self.nodes[self.nodes.len() - 1], sys::CUlaunchAttributeValue { pad: [0; 64] });
        value.priority = -i32::from(rank);
        // SAFETY: the node is live, and the driver copies the value during the call.
        self.context.call("cuGraphKernelNodeSetAttribute", || unsafe {
            sys::cuGraphKernelNodeSetAttribute(
                node,
                sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY,
                &value,
            )
        })
    }

    /// Adds a node that sets every byte of `buffer`.
    pub fn fill(&mut self, after: &[usize], buffer: &Pitched, byte: u8) -> Result<()> {
        let params = sys::CUDA_MEMSET_NODE_PARAMS {
            dst: buffer.rows().address,
            pitch: buffer.bytes(),
            value: u32::from_ne_bytes([byte; 4]),
            elementSize: 4,
            width: buffer.bytes() / 4,
            height: 1,
        };
        let context = self.context.handle();
        // SAFETY: it covers exactly the allocation, and the driver copies `params` during the call.
        self.add("cuGraphAddMemsetNode", after, |node, graph, first, count| unsafe {
            sys::cuGraphAddMemsetNode(node, graph, first, count, &params, context)
        })
    }

    /// Adds a node that waits for the mark that `event` has when the graph is launched.
    pub fn wait_for(&mut self, after: &[usize], event: &Event) -> Result<()> {
        // SAFETY: the graph, its nodes and the event are live.
        self.add("cuGraphAddEventWaitNode", after, |node, graph, first, count| unsafe {
            sys::cuGraphAddEventWaitNode(node, graph, first, count, event.handle())
        })
    }

    /// Adds a node that marks `event`, for streams to wait on once the graph is launched.
    pub fn record(&mut self, after: &[usize], event: &Event) -> Result<()> {
        // SAFETY: the graph, its nodes and the event are live.
        self.add("cuGraphAddEventRecordNode", after, |node, graph, first, count| unsafe {
            sys::cuGraphAddEventRecordNode(node, graph, first, count, event.handle())
        })
    }

    pub fn finish(self) -> Result<Graph> {
        let (mut handle, flags) =
            (ptr::null_mut(), sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
        // SAFETY: the graph is live, and the pointer is to a live local.
        self.context.call("cuGraphInstantiate", || unsafe {
            sys::cuGraphInstantiateWithFlags(&mut handle, self.handle, flags.0.into())
        })?;
        Ok(Graph { context: self.context.clone(), handle })
    }
}

impl Drop for GraphBuilder {
    fn drop(&mut self) {
        // SAFETY: the graph is ours alone, and what was instantiated from it does not need it.
        let _ = self.context.call("cuGraphDestroy", || unsafe { sys::cuGraphDestroy(self.handle) });
    }
}

/// A graph that is ready to launch. Drop it before its modules, buffers and events.
pub(crate) struct Graph {
    context: Arc<Context>,
    handle: sys::CUgraphExec,
}

impl Graph {
    pub(super) fn handle(&self) -> sys::CUgraphExec {
        self.handle
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours alone, and the driver lets launches in flight finish.
        let _ = self.context.call("cuGraphExecDestroy", || unsafe { sys::cuGraphExecDestroy(self.handle) });
    }
}
