//! Compares a backend with the reference, buffer by buffer.

use std::sync::Arc;

use super::executor::{CudaExecutor, Executor, HostExecutor, Instructions};
use crate::plan::Plan;
use crate::{ImageView, Outputs, Result};

/// A backend under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Candidate {
    Cpu { threads: usize },
    Cuda { gpu: usize, instructions: Instructions },
}

impl std::fmt::Display for Candidate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Cpu { .. } => "cpu",
            Self::Cuda { instructions: Instructions::Native, .. } => "cuda",
            Self::Cuda { instructions: Instructions::Plain, .. } => "cuda with plain instructions",
        })
    }
}

/// Runs `frames` through the reference and through each candidate. Returns, for each candidate, the
/// first place where it differs, in words.
pub(crate) fn differences(
    plan: &Arc<Plan>,
    outputs: Outputs,
    frames: &[&[ImageView<'_>]],
    candidates: &[Candidate],
) -> Result<Vec<Option<String>>> {
    let run = |executor: &mut dyn Executor| {
        frames.iter().try_for_each(|images| super::run_frame(executor, plan, outputs, images))
    };
    let mut reference = HostExecutor::new(plan.clone(), false, 0)?;
    run(&mut reference)?;
    let compare = |candidate: &Candidate| {
        let mut executor: Box<dyn Executor> = match *candidate {
            Candidate::Cpu { threads } => Box::new(HostExecutor::new(plan.clone(), true, threads)?),
            Candidate::Cuda { gpu, instructions } => {
                Box::new(CudaExecutor::new(plan.clone(), outputs, gpu, instructions, 0)?)
            }
        };
        run(&mut *executor)?;
        first_difference(plan, &mut reference, &mut *executor)
    };
    candidates.iter().map(compare).collect()
}

fn first_difference(
    plan: &Plan,
    reference: &mut dyn Executor,
    candidate: &mut dyn Executor,
) -> Result<Option<String>> {
    for (step, id) in plan.steps.iter().flat_map(|step| step.writes.iter().map(move |id| (step, *id))) {
        let (expected, found) = (reference.read(id)?, candidate.read(id)?);
        if expected == found {
            continue;
        }
        let spec = &plan.buffers[id.0];
        let pairs = expected.chunks(spec.element_bytes).zip(found.chunks(spec.element_bytes));
        let mut unequal = pairs.enumerate().filter(|(_, (expected, found))| expected != found);
        return Ok(unequal.next().map(|(index, (expected, found))| {
            format!(
                "stage {:?} differs in {} elements of {:?} ({}), first at ({}, {}): bytes {found:?} instead of {expected:?}",
                step.name,
                unequal.count() + 1,
                spec.name,
                spec.size,
                index % spec.size.width,
                index / spec.size.width,
            )
        }));
    }
    Ok(None)
}
