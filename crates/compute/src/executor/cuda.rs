//! The CUDA backend. Uploads, graphs and downloads each have a stream, so successive frames overlap.
//! Within a frame, the left image's stages run while the right one uploads, and the disparity downloads
//! while the map is made.
#![allow(unsafe_code)]

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use vergence_core::pool::{Block, Loan};
use vergence_core::{Error, ImageView, Result, Size};

use super::graph::{Gates, Modules};
use super::staging::{Staging, rows_of};
use super::{Executor, SLOTS};
use crate::cuda::{Card, Context, Event, Graph, Pinned, Pitched, Rows, Stream};
use crate::plan::Demand;
use crate::plan::{BufId, Export, Kernels, Plan};

/// Which of a kernel's equivalent paths is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instructions {
    /// The newest that the card has.
    Native,
    /// Those that every supported card has.
    Plain,
}

/// From this size on, a result's download takes much longer than its start.
const LARGE_BYTES: usize = 256 << 10;

/// Each has a stream for its downloads, so that none waits for another's results.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Hurried,
    Large,
    Small,
}

/// The marks that order one frame in flight.
struct Slot {
    /// For each input, the end of its upload.
    uploaded: Vec<Event>,
    /// For each export, the end of its last kernel.
    ready: Vec<Event>,
    /// The end of the arguments' upload.
    given: Event,
    computed: Event,
    /// The end of each [`Lane`]'s downloads.
    downloaded: [Event; 3],
}

impl Slot {
    fn new(context: &Arc<Context>, plan: &Plan) -> Result<Self> {
        let event = || Event::new(context);
        Ok(Self {
            uploaded: plan.inputs.iter().map(|_| event()).collect::<Result<_>>()?,
            ready: plan.exports.iter().map(|_| event()).collect::<Result<_>>()?,
            given: event()?,
            computed: event()?,
            downloaded: [event()?, event()?, event()?],
        })
    }
}

/// Fields drop in order: the streams wait for their work before anything that it uses is freed.
pub struct CudaExecutor {
    upload: Stream,
    compute: Stream,
    /// One for each [`Lane`].
    downloads: [Stream; 3],
    graphs: HashMap<(usize, Demand), Graph>,
    modules: Modules,
    staging: Option<Staging>,
    /// The value of each argument in use. It is uploaded with every frame.
    arguments: Vec<(BufId, Pinned)>,
    /// For each buffer: nothing if unused, one per slot if it is copied in or out, and otherwise one.
    buffers: Vec<Vec<Pitched>>,
    slots: Vec<Slot>,
    in_flight: VecDeque<(usize, Loan)>,
    latest_slot: usize,
    kernels: Kernels,
    plan: Arc<Plan>,
    context: Arc<Context>,
}

/// Each buffer's bytes per row and rows, and how many copies of it the device needs.
fn allocations<'a>(plan: &'a Plan, kernels: &'a Kernels) -> impl Iterator<Item = (Size, usize)> + 'a {
    kernels.buffers.iter().enumerate().map(|(index, spec)| {
        let id = BufId(index);
        let used = index >= plan.buffers.len() || plan.uses(id);
        let crosses = plan.inputs.contains(&id)
            || plan.arguments.contains(&id)
            || plan.exports.iter().any(|export| export.buffer == id);
        (spec.storage(), usize::from(used) * if crosses { SLOTS } else { 1 })
    })
}

/// The device memory that `plan` will take with these kernels.
pub fn predicted_bytes(plan: &Plan, kernels: &Kernels) -> usize {
    allocations(plan, kernels).map(|(storage, copies)| copies * Pitched::predicted_bytes(storage)).sum()
}

impl CudaExecutor {
    /// Compiles, allocates and builds the graphs for `demand`. Any failure is [`Error::Unavailable`].
    pub fn new(
        plan: Arc<Plan>,
        demand: Demand,
        gpu: usize,
        instructions: Instructions,
        threads: usize,
    ) -> Result<Self> {
        Self::build(plan, demand, gpu, instructions, threads)
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    fn build(
        plan: Arc<Plan>,
        demand: Demand,
        gpu: usize,
        instructions: Instructions,
        threads: usize,
    ) -> Result<Self> {
        let context = Context::new(Card::choose(gpu)?)?;
        let kernels = Kernels::of(&plan);
        let (needed, (free, _)) = (predicted_bytes(&plan, &kernels), context.memory()?);
        if needed > free {
            return Err(Error::Unavailable(format!(
                "too little device memory: {} MiB are needed and {} has {} free; use smaller frames, fewer disparities or a faster preset",
                needed >> 20,
                context.card.name,
                free >> 20
            )));
        }
        let mut modules = Modules::new(&context, instructions)?;
        modules.load(&kernels)?;
        let copies = |(storage, copies)| {
            (0..copies).map(|_| Pitched::new(&context, storage)).collect::<Result<Vec<_>>>()
        };
        let buffers = allocations(&plan, &kernels).map(copies).collect::<Result<_>>()?;
        let staging = match plan.inputs[..] {
            [left, right]
                if plan.uses(left)
                    && plan.uses(right)
                    && plan.buffers[left.0].storage() == plan.buffers[right.0].storage() =>
            {
                Staging::new(&context, plan.buffers[left.0].storage(), threads)?
            }
            _ => None,
        };
        let zeros = |id: &BufId| {
            let mut value = Pinned::new(&context, plan.buffers[id.0].storage().pixels())?;
            value.as_mut().fill(0);
            Ok((*id, value))
        };
        let arguments =
            plan.arguments.iter().filter(|id| plan.uses(**id)).map(zeros).collect::<Result<_>>()?;
        let mut executor = Self {
            upload: Stream::new(&context)?,
            compute: Stream::new(&context)?,
            downloads: [Stream::new(&context)?, Stream::new(&context)?, Stream::new(&context)?],
            graphs: HashMap::new(),
            modules,
            staging,
            arguments,
            buffers,
            slots: (0..SLOTS).map(|_| Slot::new(&context, &plan)).collect::<Result<_>>()?,
            in_flight: VecDeque::with_capacity(SLOTS),
            latest_slot: 0,
            kernels,
            plan,
            context,
        };
        executor.buffers.iter().flatten().try_for_each(|buffer| executor.compute.zero(buffer))?;
        executor.load_tables(None)?;
        (0..SLOTS).try_for_each(|slot| executor.prepare(slot, demand))?;
        executor.compute.synchronize()?;
        Ok(executor)
    }

    /// The card that it runs on.
    pub fn card(&self) -> &Card {
        &self.context.card
    }

    /// The device memory that its buffers take.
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

    fn graph(&self, slot: usize, steps: &[bool], gates: Gates<'_>) -> Result<Graph> {
        let graph =
            self.modules.graph(&self.plan, &self.kernels, steps, gates, |id| self.buffer(id, slot))?;
        self.compute.prepare(&graph).map(|()| graph)
    }

    fn lane(&self, export: &Export) -> Lane {
        let is_large = self.plan.buffers[export.buffer.0].storage().pixels() >= LARGE_BYTES;
        if export.is_hurried {
            Lane::Hurried
        } else if is_large {
            Lane::Large
        } else {
            Lane::Small
        }
    }

    /// Builds the graph for a slot and a set of outputs, unless it exists.
    fn prepare(&mut self, slot: usize, demand: Demand) -> Result<()> {
        if !self.graphs.contains_key(&(slot, demand)) {
            let Slot { uploaded, ready, .. } = &self.slots[slot];
            let departures =
                self.plan.exports.iter().zip(ready).filter(|(export, _)| export.demand.intersects(demand));
            let gates = Gates {
                arrivals: self.plan.inputs.iter().copied().zip(uploaded).collect(),
                departures: departures.map(|(export, event)| (export.buffer, event)).collect(),
                hurried: self
                    .plan
                    .exports
                    .iter()
                    .filter(|export| export.is_hurried)
                    .map(|export| export.buffer)
                    .collect(),
            };
            let graph = self.graph(slot, &self.plan.needed_steps(demand), gates)?;
            self.graphs.insert((slot, demand), graph);
        }
        Ok(())
    }

    /// Queues a copy of `rows` into an input's buffer, if a stage reads that, and marks its end.
    ///
    /// # Safety
    /// As for [`Stream::copy`], with the shape of that input.
    unsafe fn copy_in(&self, stream: &Stream, slot: usize, input: usize, rows: Rows) -> Result<()> {
        let Some(id) = self.plan.inputs.get(input).filter(|id| !self.buffers[id.0].is_empty()) else {
            return Ok(());
        };
        let buffer = self.buffer(*id, slot);
        // SAFETY: the caller vouches for the source, and the buffer has its own shape.
        unsafe { stream.copy(rows, buffer.rows(), buffer.storage) }?;
        stream.record(&self.slots[slot].uploaded[input])
    }

    /// # Safety
    /// No argument may be given until `stream` has run.
    unsafe fn copy_arguments(&self, stream: &Stream, slot: usize) -> Result<()> {
        self.arguments.iter().try_for_each(|(id, value)| {
            let buffer = self.buffer(*id, slot);
            // SAFETY: the value has the buffer's length, and lives longer than the streams.
            unsafe {
                stream.copy(
                    Rows::host(value.as_ref().as_ptr(), buffer.storage.width),
                    buffer.rows(),
                    buffer.storage,
                )
            }
        })
    }

    /// Queues a whole frame.
    ///
    /// # Safety
    /// The images must live, and no other frame may be queued, until the upload stream is idle. `block`
    /// must live until the download streams are.
    unsafe fn enqueue_frame(
        &mut self,
        slot: usize,
        images: &[ImageView<'_>],
        demand: Demand,
        block: &mut [u8],
    ) -> Result<()> {
        for (id, image) in self.plan.inputs.iter().zip(images) {
            assert_eq!(image.format().storage(image.size()), self.plan.buffers[id.0].storage());
        }
        if !self.arguments.is_empty() {
            // SAFETY: the caller waits for the upload stream.
            unsafe { self.copy_arguments(&self.upload, slot) }?;
            self.upload.record(&self.slots[slot].given)?;
            self.compute.wait_for(&self.slots[slot].given)?;
        }
        let mut staging = self.staging.take();
        // SAFETY: the shapes were checked above, and the caller keeps the images and the staged copy intact.
        let copy = |(input, rows)| unsafe { self.copy_in(&self.upload, slot, input, rows) };
        // SAFETY: the caller keeps the block alive.
        let mut the_rest = || unsafe { self.enqueue(slot, demand, block) };
        let queued = match (&mut staging, images.first_chunk()) {
            (Some(staging), Some(pair)) => staging.with_pinned(pair, copy, the_rest),
            _ => images.iter().map(rows_of).enumerate().try_for_each(copy).and_then(|()| the_rest()),
        };
        self.staging = staging;
        queued
    }

    /// Queues the stages and the downloads of a frame.
    ///
    /// # Safety
    /// `block` must live until the download streams are idle.
    unsafe fn enqueue(&self, slot: usize, demand: Demand, block: &mut [u8]) -> Result<()> {
        let Slot { ready, computed, downloaded, .. } = &self.slots[slot];
        self.compute.launch(&self.graphs[&(slot, demand)])?;
        self.compute.record(computed)?;
        for ((export, place), ready) in self.plan.layout().zip(ready) {
            if export.demand.intersects(demand) {
                let stream = &self.downloads[self.lane(export) as usize];
                stream.wait_for(ready)?;
                let buffer = self.buffer(export.buffer, slot);
                let to = Rows::host(block[place].as_mut_ptr(), buffer.storage.width);
                // SAFETY: `place` has the length of the packed rows, and the caller keeps the block alive.
                unsafe { stream.copy(buffer.rows(), to, buffer.storage) }?;
            }
        }
        self.downloads[Lane::Large as usize].wait_for(computed)?;
        self.downloads.iter().zip(downloaded).try_for_each(|(stream, event)| stream.record(event))
    }

    /// Queues a frame from and to device memory on the caller's stream. No other frame may be in flight.
    ///
    /// # Safety
    /// `stream` must be of the card's primary context, and each of the rows must have its buffer's shape and
    /// stay valid until the stream has run.
    pub unsafe fn run_on(
        &mut self,
        stream: usize,
        images: [Rows; 2],
        demand: Demand,
        targets: impl Iterator<Item = (BufId, Rows)>,
    ) -> Result<()> {
        let slot = self.latest_slot;
        self.prepare(slot, demand)?;
        let computed = &self.slots[slot].computed;
        // SAFETY: the caller vouches for the stream and for the memory on its side of each copy.
        unsafe {
            let stream = Stream::borrowed(&self.context, stream);
            self.compute.record(computed)?;
            stream.wait_for(computed)?;
            self.copy_arguments(&stream, slot)?;
            for (input, rows) in images.into_iter().enumerate() {
                self.copy_in(&stream, slot, input, rows)?;
            }
            stream.launch(&self.graphs[&(slot, demand)])?;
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
    fn start(&mut self, images: &[ImageView<'_>], demand: Demand, mut loan: Loan) -> Result<()> {
        let slot = (self.latest_slot + 1) % SLOTS;
        self.prepare(slot, demand)?;
        // SAFETY: the wait below outlasts the upload. The loan stays in `in_flight` until its download
        // is done, or until `drop` has waited for the streams.
        let queued = unsafe { self.enqueue_frame(slot, images, demand, loan.as_mut()) };
        self.in_flight.push_back((slot, loan));
        self.latest_slot = slot;
        let uploaded = self.upload.synchronize();
        queued.and(uploaded)
    }

    fn finish(&mut self) -> Result<Loan> {
        self.slots[self.in_flight[0].0].downloaded.iter().try_for_each(Event::synchronize)?;
        Ok(self.in_flight.pop_front().expect("a frame was started").1)
    }

    fn peek(&mut self) -> Result<Option<&[u8]>> {
        let (slot, loan) = &self.in_flight[0];
        self.slots[*slot].downloaded[Lane::Hurried as usize].synchronize().map(|()| Some(loan.as_ref()))
    }

    fn adopt(&mut self, plan: Arc<Plan>) -> Result<()> {
        let kernels = Kernels::of(&plan);
        if !allocations(&plan, &kernels).eq(allocations(&self.plan, &self.kernels)) {
            return Err(super::needs_new_buffers());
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
            .map(|pinned| Block::Pinned(Box::new(pinned)))
            .map_err(|error| Error::Unavailable(error.to_string()))
    }

    fn read(&mut self, id: BufId) -> Result<Vec<u8>> {
        self.compute.read(self.buffer(id, self.latest_slot))
    }

    fn write(&mut self, id: BufId, bytes: &[u8]) -> Result<()> {
        self.compute.write(self.buffer(id, 0), bytes)
    }

    fn give(&mut self, id: BufId, bytes: &[u8]) {
        let mut arguments = self.arguments.iter_mut();
        arguments
            .find(|(own, _)| *own == id)
            .expect("it is an argument in use")
            .1
            .as_mut()
            .copy_from_slice(bytes);
    }

    fn time(&mut self, steps: &[bool], runs: usize) -> Result<Vec<f64>> {
        let graph = self.graph(self.latest_slot, steps, Gates::default())?;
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
