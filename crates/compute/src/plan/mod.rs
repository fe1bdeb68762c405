//! The work of one frame, described once for every backend: typed buffers, and stages in order.

mod buffer;
mod export;
mod launch;
mod memory;
mod state;

use std::sync::Arc;

pub use buffer::{Buf, BufId, Element};
pub(crate) use buffer::{Spec, Table};
pub use export::{Demand, Export, Port};
pub(crate) use launch::{Arg, Command};
pub use launch::{KernelFile, Kernels, Launch, constants};
pub use memory::Memory;
pub use state::{History, State};
use vergence_core::Size;
use vergence_core::image::Plane;

/// A stage's tuned CPU code, with the scratch memory that it owns. It runs inside the engine's
/// rayon pool and does not allocate.
pub type Worker = Box<dyn FnMut(&Memory) + Send>;

/// One step of a frame. All three versions give the same bytes, and write every element of every
/// buffer that the stage declares as written.
pub trait Stage: Send + Sync + 'static {
    /// The plain scalar version, which is the specification. It runs inside the engine's rayon pool,
    /// so a stage that works pixel by pixel gets its threads from [`Plane::par_fill_with`].
    fn reference(&self, memory: &Memory);

    /// Declares the kernel launches.
    fn cuda(&self, kernels: &mut Kernels);

    /// The tuned CPU version. With `None` the reference runs, and then must not allocate.
    fn cpu(&self) -> Option<Worker> {
        None
    }

    /// The host memory that the tuned version or the reference takes for itself, where that is large.
    fn host_scratch_bytes(&self, _tuned: bool) -> usize {
        0
    }
}

/// A stage with its place in the plan.
pub struct Step {
    /// The stage's name in benchmarks, traces and self-tests.
    pub name: &'static str,
    /// What it does.
    pub stage: Box<dyn Stage>,
    /// The buffers that it reads.
    pub reads: Vec<BufId>,
    /// Those that it writes.
    pub writes: Vec<BufId>,
    /// The [part](Plan::part) that it belongs to.
    pub part: Option<&'static str>,
}

/// Buffers, the steps that fill them, and which of them leave the engine.
#[derive(Default)]
pub struct Plan {
    /// All that were declared, by their ids.
    pub buffers: Vec<Spec>,
    /// The buffers that each frame's images are copied into.
    pub inputs: Vec<BufId>,
    /// The buffers that hold each frame's [arguments](Self::argument).
    pub arguments: Vec<BufId>,
    /// The stages, in order.
    pub steps: Vec<Step>,
    /// What leaves with the results.
    pub exports: Vec<Export>,
    part: Option<&'static str>,
}

impl Plan {
    /// A buffer for a stage to write. What must outlive a frame is [`carried`](Self::carried) instead.
    pub fn buffer<T: Element>(&mut self, name: &'static str, size: Size) -> Buf<T> {
        Spec::push(&mut self.buffers, name, size, None)
    }

    /// A buffer that receives an image.
    pub fn input(&mut self, name: &'static str, size: Size) -> Buf<u8> {
        let buffer = self.buffer(name, size);
        self.inputs.push(buffer.id);
        buffer
    }

    /// A constant. `contents` runs once, and only if a needed stage reads the table.
    pub fn table<T: Element>(
        &mut self,
        name: &'static str,
        size: Size,
        contents: impl FnOnce() -> Arc<Plane<T>> + Send + 'static,
    ) -> Buf<T> {
        Spec::push(&mut self.buffers, name, size, Some(Table::new(size, contents)))
    }

    /// Appends a stage. A buffer that it carries from frame to frame is both read and written.
    pub fn push(&mut self, name: &'static str, stage: impl Stage, reads: &[BufId], writes: &[BufId]) {
        self.steps.push(Step {
            name,
            stage: Box::new(stage),
            reads: reads.to_vec(),
            writes: writes.to_vec(),
            part: self.part,
        });
    }

    /// Counts the stages that `add` appends as one part, which benchmarks time as a whole.
    pub fn part<R>(&mut self, name: &'static str, add: impl FnOnce(&mut Self) -> R) -> R {
        self.part = Some(name);
        let result = add(self);
        self.part = None;
        result
    }

    /// Hands `buffer` to the results whenever one of the port's outputs is asked for. It must not
    /// be a carried one, since each frame in flight has its own copy.
    pub fn export<T: Element>(&mut self, port: Port<T>, buffer: Buf<T>) {
        self.exports.push(Export {
            name: port.name,
            demand: port.demand,
            buffer: buffer.id,
            is_hurried: false,
        });
    }

    /// For each step, whether `demand` depend on it.
    pub(crate) fn needed_steps(&self, demand: Demand) -> Vec<bool> {
        let mut wanted = vec![false; self.buffers.len()];
        for export in self.exports.iter().filter(|export| export.demand.intersects(demand)) {
            wanted[export.buffer.0] = true;
        }
        let mut needed = vec![false; self.steps.len()];
        for (index, step) in self.steps.iter().enumerate().rev() {
            needed[index] = step.writes.iter().any(|id| wanted[id.0]);
            if needed[index] {
                step.reads.iter().for_each(|id| wanted[id.0] = true);
            }
        }
        needed
    }

    /// Drops every step and export that neither `demand` nor the state needs, and computes the remaining tables.
    pub fn prune(&mut self, demand: Demand) {
        let mut needed = self.needed_steps(demand).into_iter();
        self.steps.retain(|_| needed.next() == Some(true));
        let carried: Vec<_> = self
            .steps
            .iter()
            .flat_map(|step| &step.writes)
            .map(|id| &self.buffers[id.0])
            .filter(|spec| spec.history.is_some())
            .map(|spec| spec.name)
            .collect();
        self.exports.retain(|export| export.demand.intersects(demand) || carried.contains(&export.name));
        for (_, spec) in self.used_buffers() {
            spec.table.as_ref().map(Table::bytes);
        }
    }

    /// Whether a step or an export touches the buffer. The others are never allocated.
    pub fn uses(&self, id: BufId) -> bool {
        self.steps.iter().any(|step| step.reads.contains(&id) || step.writes.contains(&id))
            || self.exports.iter().any(|export| export.buffer == id)
    }

    /// The buffers that must be allocated.
    pub(crate) fn used_buffers(&self) -> impl Iterator<Item = (BufId, &Spec)> {
        self.buffers
            .iter()
            .enumerate()
            .map(|(index, spec)| (BufId(index), spec))
            .filter(|(id, _)| self.uses(*id))
    }

    /// Whether `other` can run in this plan's buffers.
    pub fn has_buffers_of(&self, other: &Self) -> bool {
        fn shapes(plan: &Plan) -> impl Iterator<Item = impl PartialEq> {
            plan.used_buffers().map(|(id, spec)| (id, spec.name, spec.storage()))
        }
        shapes(self).eq(shapes(other)) && self.exports == other.exports
    }
}
