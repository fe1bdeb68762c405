//! The CUDA backend. Uploads, graphs and downloads each have a stream, so successive frames overlap.
#![allow(unsafe_code)]

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::graph::Modules;
use super::{Executor, SLOTS};
use crate::cuda::{Card, Context, Event, Graph, Pinned, Pitched, Rows, Stream};
use crate::engine::pool::{Block, Lease};
use crate::engine::program::layout;
use crate::plan::{BufId, Gpu, Kernels, Plan};
use crate::{Error, ImageView, Outputs, Result, Size};

/// Which of a kernel's equivalent paths is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instructions {
    /// The newest that the card has.
    Native,
    /// Those that every supported card has.
    Plain,
}

/// The marks that order one frame in flight.
struct Slot {
    uploaded: Event,
    computed: Event,
    downloaded: Event,
}

/// Fields drop in order: the streams wait for their work before anything that it uses is freed.
pub(crate) struct CudaExecutor {
    upload: Stream,
    compute: Stream,
    download: Stream,
    graphs: HashMap<(usize, Outputs), Graph>,
    modules: Modules,
    /// For each buffer: nothing if unused, one per slot if it is copied in or out, and otherwise one.
    buffers: Vec<Vec<Pitched>>,
    slots: Vec<Slot>,
    in_flight: VecDeque<(usize, Lease)>,
    latest_slot: usize,
    kernels: Kernels,
    plan: Arc<Plan>,
    context: Arc<Context>,
}

fn lower(plan: &Plan, card: &Card) -> Kernels {
    Kernels::of(
        plan,
        Gpu { arch: card.arch, multiprocessors: card.multiprocessors, shared_bytes: card.shared_bytes },
    )
}

/// Each buffer's bytes per row and rows, and how many copies of it the device needs.
fn allocations<'a>(plan: &'a Plan, kernels: &'a Kernels) -> impl Iterator<Item = (Size, usize)> + 'a {
    kernels.buffers.iter().enumerate().map(|(index, spec)| {
        let id = BufId(index);
        let used = index >= plan.buffers.len() || plan.uses(id);
        let crosses = plan.inputs.contains(&id) || plan.exports.iter().any(|export| export.buffer == id);
        (spec.storage(), usize::from(used) * if crosses { SLOTS } else { 1 })
    })
}

/// The device memory that `plan` will take on `card`.
pub(crate) fn predicted_bytes(plan: &Plan, card: &Card) -> usize {
    allocations(plan, &lower(plan, card))
        .map(|(storage, copies)| copies * Pitched::predicted_bytes(storage))
        .sum()
}

impl CudaExecutor {
    /// Compiles, allocates and builds the graphs for `outputs`. Any failure is [`Error::Unavailable`].
    pub fn new(plan: Arc<Plan>, outputs: Outputs, gpu: usize, instructions: Instructions) -> Result<Self> {
        Self::build(plan, outputs, gpu, instructions).map_err(|error| Error::Unavailable(error.to_string()))
    }

    fn build(plan: Arc<Plan>, outputs: Outputs, gpu: usize, instructions: Instructions) -> Result<Self> {
        let context = Context::new(Card::choose(gpu)?)?;
        let (needed, (free, _)) = (predicted_bytes(&plan, &context.card), context.memory()?);
        if needed > free {
            return Err(Error::Unavailable(format!(
                "too little device memory: {} MiB are needed and {} has {} free; use smaller frames, fewer disparities or a faster preset",
                needed >> 20,
                context.card.name,
                free >> 20
            )));
        }
        let kernels = lower(&plan, &context.card);
        let mut modules = Modules::new(&context, instructions)?;
        modules.load(&kernels)?;
        let copies = |(storage, copies)| {
            (0..copies).map(|_| Pitched::new(&context, storage)).collect::<Result<Vec<_>>>()
        };
        let buffers = allocations(&plan, &kernels).map(copies).collect::<Result<_>>()?;
        let event = || Event::new(&context);
        let slot = |_| Ok(Slot { uploaded: event()?, computed: event()?, downloaded: event()? });
        let mut executor = Self {
            upload: Stream::new(&context)?,
            compute: Stream::new(&context)?,
            download: Stream::new(&context)?,
            graphs: HashMap::new(),
            modules,
            buffers,
            slots: (0..SLOTS).map(slot).collect::<Result<_>>()?,
            in_flight: VecDeque::with_capacity(SLOTS),
            latest_slot: 0,
            kernels,
            plan,
            context,
        };
        executor.buffers.iter().flatten().try_for_each(|buffer| executor.compute.zero(buffer))?;
        executor.load_tables(None)?;
        (0..SLOTS).try_for_each(|slot| executor.prepare(slot, outputs))?;
        executor.compute.synchronize()?;
        Ok(executor)
    }

    pub fn card(&self) -> &Card {
        &self.context.card
    }

    pub fn device_bytes(&self) -> usize {
        self.buffers.iter().flatten().map(Pitched::bytes).sum()
    }

    fn buffer(&self, id: BufId, slot: usize) -> &Pitched {
        let copies = &self.buffers[id.0];
        &copies[slot % copies.len()]
    }

    /// Uploads the tables that differ from those of `previous`.
    fn load_tables(&self, previous: Option<&Plan>) -> Result<()> {
        for (id, spec) in self.plan.used_buffers() {
            let Some(table) = &spec.table else { continue };
            let old = previous.and_then(|plan| plan.buffers[id.0].table.as_ref());
            if old.is_none_or(|old| old.bytes() != table.bytes()) {
                self.compute.write(self.buffer(id, 0), table.bytes())?;
            }
        }
        Ok(())
    }

    fn graph(&self, slot: usize, steps: &[bool]) -> Result<Graph> {
        let graph = self.modules.graph(&self.kernels, steps, |id| self.buffer(id, slot))?;
        self.compute.prepare(&graph).map(|()| graph)
    }

    /// Builds the graph for a slot and a set of outputs, unless it exists.
    fn prepare(&mut self, slot: usize, outputs: Outputs) -> Result<()> {
        if !self.graphs.contains_key(&(slot, outputs)) {
            let graph = self.graph(slot, &self.plan.needed_steps(outputs))?;
            self.graphs.insert((slot, outputs), graph);
        }
        Ok(())
    }

    /// Queues a copy of each of `images` into its input buffer.
    ///
    /// # Safety
    /// As for [`Stream::copy`], with the shapes of the plan's inputs.
    unsafe fn copy_in(&self, stream: &Stream, slot: usize, images: impl Iterator<Item = Rows>) -> Result<()> {
        for (id, rows) in self.plan.inputs.iter().zip(images).filter(|(id, _)| !self.buffers[id.0].is_empty())
        {
            let buffer = self.buffer(*id, slot);
            // SAFETY: the caller vouches for the source, and the buffer has its own shape.
            unsafe { stream.copy(rows, buffer.rows(), buffer.storage) }?;
        }
        Ok(())
    }

    /// Queues a whole frame.
    ///
    /// # Safety
    /// The images must live until the upload stream is idle, and `block` until the download stream is.
    unsafe fn enqueue(
        &self,
        slot: usize,
        images: &[ImageView<'_>],
        outputs: Outputs,
        block: &mut [u8],
    ) -> Result<()> {
        for (id, image) in self.plan.inputs.iter().zip(images) {
            assert_eq!(image.format().storage(image.size()), self.plan.buffers[id.0].storage());
        }
        let Slot { uploaded, computed, downloaded } = &self.slots[slot];
        let rows = images.iter().map(|image| Rows::host(image.bytes().as_ptr(), image.stride_bytes()));
        // SAFETY: the shapes were checked above, and the caller keeps the images alive.
        unsafe { self.copy_in(&self.upload, slot, rows) }?;
        self.upload.record(uploaded)?;
        self.compute.wait_for(uploaded)?;
        self.compute.launch(&self.graphs[&(slot, outputs)])?;
        self.compute.record(computed)?;
        self.download.wait_for(computed)?;
        for (export, place) in layout(&self.plan).filter(|(export, _)| export.outputs.intersects(outputs)) {
            let buffer = self.buffer(export.buffer, slot);
            let to = Rows::host(block[place].as_mut_ptr(), buffer.storage.width);
            // SAFETY: `place` has the length of the packed rows, and the caller keeps the block alive.
            unsafe { self.download.copy(buffer.rows(), to, buffer.storage) }?;
        }
        self.download.record(downloaded)
    }

    /// Queues a frame from and to device memory on the caller's stream. No other frame may be in flight.
    ///
    /// # Safety
    /// As for [`Engine::process_on_device`](crate::Engine::process_on_device).
    pub unsafe fn run_on(
        &mut self,
        stream: usize,
        images: [Rows; 2],
        outputs: Outputs,
        targets: impl Iterator<Item = (BufId, Rows)>,
    ) -> Result<()> {
        let slot = self.latest_slot;
        self.prepare(slot, outputs)?;
        let Slot { uploaded, computed, .. } = &self.slots[slot];
        // SAFETY: the caller vouches for the stream and for the memory on its side of each copy.
        unsafe {
            let stream = Stream::borrowed(&self.context, stream);
            self.compute.record(uploaded)?;
            stream.wait_for(uploaded)?;
            self.copy_in(&stream, slot, images.into_iter())?;
            stream.launch(&self.graphs[&(slot, outputs)])?;
            for (id, rows) in targets {
                let buffer = self.buffer(id, slot);
                stream.copy(buffer.rows(), rows, buffer.storage)?;
            }
            stream.record(computed)?;
        }
        // Later frames, and the final wait in `drop`, come after this one.
        self.upload.wait_for(computed)?;
        self.compute.wait_for(computed)
    }
}

impl Executor for CudaExecutor {
    fn start(&mut self, images: &[ImageView<'_>], outputs: Outputs, mut lease: Lease) -> Result<()> {
        let slot = (self.latest_slot + 1) % SLOTS;
        self.prepare(slot, outputs)?;
        // SAFETY: the wait below outlasts the upload. The lease stays in `in_flight` until its download
        // is done, or until `drop` has waited for the streams.
        let queued = unsafe { self.enqueue(slot, images, outputs, lease.as_mut()) };
        self.in_flight.push_back((slot, lease));
        self.latest_slot = slot;
        let uploaded = self.upload.synchronize();
        queued.and(uploaded)
    }

    fn finish(&mut self) -> Result<Lease> {
        self.slots[self.in_flight[0].0].downloaded.synchronize()?;
        Ok(self.in_flight.pop_front().expect("a frame was started").1)
    }

    fn adopt(&mut self, plan: Arc<Plan>) -> Result<()> {
        let kernels = lower(&plan, &self.context.card);
        if !allocations(&plan, &kernels).eq(allocations(&self.plan, &self.kernels)) {
            return Err(crate::engine::needs_new_buffers());
        }
        self.modules.load(&kernels)?;
        // Tables are written on the compute stream, so frames in flight still see the old ones.
        let previous = std::mem::replace(&mut self.plan, plan);
        self.kernels = kernels;
        self.graphs.clear();
        self.load_tables(Some(&previous))
    }

    fn host_block(&self, length: usize) -> Result<Block> {
        Pinned::new(&self.context, length)
            .map(Block::Pinned)
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    fn read(&mut self, id: BufId) -> Result<Vec<u8>> {
        self.compute.read(self.buffer(id, self.latest_slot))
    }

    fn time(&mut self, steps: &[bool], runs: usize) -> Result<Vec<f64>> {
        let graph = self.graph(self.latest_slot, steps)?;
        let marks: Vec<_> = (0..=runs).map(|_| Event::timed(&self.context)).collect::<Result<_>>()?;
        for mark in &marks {
            self.compute.launch(&graph)?;
            self.compute.record(mark)?;
        }
        self.compute.synchronize()?;
        marks.windows(2).map(|pair| pair[1].milliseconds_since(&pair[0])).collect()
    }

    fn as_cuda(&mut self) -> Option<&mut CudaExecutor> {
        Some(self)
    }
}
