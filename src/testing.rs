//! What the unit tests share.

use std::sync::Arc;

use vergence_compute::executor::{Executor, Instructions};
use vergence_compute::parity::{Candidate, Expected};
use vergence_compute::plan::{Buf, Element, Export, Plan};
use vergence_core::image::Plane;

use crate::{Backend, Output, Outputs, Settings, Size};

include!("../tests/support/skipped.rs");

const ANY: Outputs = Outputs::of(&[Output::Disparity]);

/// The default, after `edit`.
pub fn with<T: Default>(edit: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    edit(&mut value);
    value
}

/// A plane of seeded random bytes.
pub fn noise<T: Element>(size: Size, seed: u64) -> Plane<T> {
    let mut plane = Plane::new(size);
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(plane.as_mut_slice()));
    plane
}

/// Makes `plane` an input of a stage under test.
pub fn given<T: Element>(plan: &mut Plan, plane: Plane<T>) -> Buf<T> {
    plan.table("given", plane.size(), || Arc::new(plane))
}

/// The CPU, and both instruction sets of CUDA if there is a driver or its stand-in.
pub fn candidates() -> Vec<Candidate> {
    let mut candidates = vec![Candidate::Cpu { threads: 3 }];
    match vergence_compute::cuda::cards() {
        Ok(_) => candidates.extend(
            [Instructions::Native, Instructions::Plain]
                .map(|instructions| Candidate::Cuda { gpu: 0, instructions }),
        ),
        Err(error) => skipped(&format!("its CUDA part, because {error}")),
    }
    candidates
}

/// The buffers of a plan that has run.
pub struct Finished(Box<dyn Executor>);

impl Finished {
    pub fn get<T: Element>(&mut self, buffer: Buf<T>) -> Plane<T> {
        Plane::from_vec(buffer.size, bytemuck::pod_collect_to_vec(&self.0.read(buffer.id).unwrap()))
    }
}

/// Makes every stage of `plan` needed, whatever it exports.
fn keep_all(mut plan: Plan) -> Arc<Plan> {
    plan.exports.clear();
    for buffer in plan.steps.iter().flat_map(|step| step.writes.clone()).collect::<Vec<_>>() {
        plan.exports.push(Export { name: "", demand: ANY.demand(), buffer, is_hurried: false });
    }
    Arc::new(plan)
}

fn run_on(backend: Backend, plan: Arc<Plan>) -> Finished {
    let settings = Settings::from_toml(&format!("backend = '{backend}'")).unwrap();
    Finished(crate::engine::run_once(plan, ANY, &[], &settings).unwrap())
}

/// Runs every stage of `plan`, whose inputs are [`given`], on the CPU backend.
pub fn run(plan: Plan) -> Finished {
    run_on(Backend::Cpu, keep_all(plan))
}

/// Runs every stage of `plan` on every backend, and asserts that all give the reference's bytes.
pub fn run_everywhere(plan: Plan) -> Finished {
    let plan = keep_all(plan);
    let mut expected = Expected::of(&plan, ANY.demand(), &[&[]]).unwrap();
    for candidate in candidates() {
        let difference = expected.difference(candidate).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(difference, None, "{candidate:?}");
    }
    run_on(Backend::Cpu, plan.clone())
}
