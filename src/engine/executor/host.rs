//! The reference and CPU backends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::{Executor, SLOTS};
use crate::engine::pool::{Block, Lease};
use crate::engine::program::layout;
use crate::plan::{BufId, Memory, Plan, Worker};
use crate::{Error, ImageView, Outputs, Result};

pub(crate) struct HostExecutor {
    threads: rayon::ThreadPool,
    stages: Stages,
    tuned: bool,
    /// The outputs of the latest frame, and the steps that they need.
    selected: (Outputs, Vec<bool>),
    finished: VecDeque<Lease>,
}

struct Stages {
    plan: Arc<Plan>,
    memory: Memory,
    /// For each step, its tuned code if it has any and it is wanted.
    workers: Vec<Option<Worker>>,
}

impl Stages {
    fn run(&mut self, chosen: &[bool]) {
        for ((step, worker), _) in
            self.plan.steps.iter().zip(&mut self.workers).zip(chosen).filter(|(_, on)| **on)
        {
            match worker {
                Some(worker) => worker(&self.memory),
                None => step.stage.reference(&self.memory),
            }
        }
    }
}

impl HostExecutor {
    /// Runs each stage's tuned code if `tuned`, and otherwise its reference. 0 threads means one per core.
    pub fn new(plan: Arc<Plan>, tuned: bool, threads: usize) -> Result<Self> {
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("vergence-cpu-{index}"))
            .build()
            .map_err(|cause| {
                Error::Unavailable(format!("cannot start the CPU's threads: {cause}; ask for fewer"))
            })?;
        let stages = Stages { memory: Memory::new(&plan), plan: plan.clone(), workers: Vec::new() };
        let mut executor = Self {
            threads,
            stages,
            tuned,
            selected: Default::default(),
            finished: VecDeque::with_capacity(SLOTS),
        };
        executor.hire(plan);
        Ok(executor)
    }

    fn hire(&mut self, plan: Arc<Plan>) {
        let (stages, tuned) = (&mut self.stages, self.tuned);
        // The old workers go first, so that their scratch memory is never held twice.
        stages.workers.clear();
        // Inside the pool, a worker can size its scratch memory by the number of threads.
        stages.workers = self
            .threads
            .install(|| plan.steps.iter().map(|step| tuned.then(|| step.stage.cpu()).flatten()).collect());
        self.selected.1 = plan.needed_steps(self.selected.0);
        stages.plan = plan;
    }
}

impl Executor for HostExecutor {
    fn start(&mut self, images: &[ImageView<'_>], outputs: Outputs, mut lease: Lease) -> Result<()> {
        if self.selected.0 != outputs {
            self.selected = (outputs, self.stages.plan.needed_steps(outputs));
        }
        let Stages { plan, memory, .. } = &self.stages;
        for (id, image) in plan.inputs.iter().zip(images).filter(|(id, _)| plan.uses(**id)) {
            let row_bytes = plan.buffers[id.0].storage().width;
            for (to, from) in memory.bytes_mut(*id).chunks_exact_mut(row_bytes).zip(image.rows()) {
                to.copy_from_slice(from);
            }
        }
        self.threads.install(|| self.stages.run(&self.selected.1));
        for (export, place) in
            layout(&self.stages.plan).filter(|(export, _)| export.outputs.intersects(outputs))
        {
            lease.as_mut()[place].copy_from_slice(&self.stages.memory.bytes(export.buffer));
        }
        self.finished.push_back(lease);
        Ok(())
    }

    fn finish(&mut self) -> Result<Lease> {
        Ok(self.finished.pop_front().expect("a frame was started"))
    }

    fn adopt(&mut self, plan: Arc<Plan>) -> Result<()> {
        self.stages.memory.load_tables(&plan);
        self.hire(plan);
        Ok(())
    }

    fn host_block(&self, length: usize) -> Result<Block> {
        Ok(Block::on_heap(length))
    }

    fn read(&mut self, id: BufId) -> Result<Vec<u8>> {
        Ok(self.stages.memory.bytes(id).to_vec())
    }

    fn time(&mut self, steps: &[bool], runs: usize) -> Result<Vec<f64>> {
        let stages = &mut self.stages;
        let mut timed_run = || {
            let start = Instant::now();
            stages.run(steps);
            start.elapsed().as_secs_f64() * 1e3
        };
        Ok(self.threads.install(|| (0..runs).map(|_| timed_run()).collect()))
    }
}
