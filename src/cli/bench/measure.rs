//! The measurements of `bench`.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use vergence_compute::cuda::{Card, Context};
use vergence_compute::executor::{Executor, predicted_bytes};
use vergence_compute::plan::{Kernels, Plan, Step};

use super::Sample;
use super::player::Player;
use crate::engine::order::{LINES, MATCHER};
use crate::pipeline::Status;
use crate::session::Recipe;
use crate::session::bell::Bell;
use crate::{Backend, Matcher, Outputs, Preset, Program, Result, Size};

pub(super) const FORMAT_VERSION: u32 = 1;

/// The time to spend on one stage's figure, and on one figure for whole frames.
const STAGE_BUDGET_MS: f64 = 20.0;
const FRAME_BUDGET_MS: f64 = 400.0;
const RUNS: std::ops::RangeInclusive<usize> = 9..=2000;

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub version: u32,
    pub backend: Backend,
    /// The backend in words, with the card's name.
    pub device: String,
    pub size: Size,
    pub matcher: Matcher,
    pub preset: Preset,
    pub disparities: usize,
    pub outputs: Outputs,
    pub stages: Vec<StageTime>,
    /// Gray pair to finished disparity, on the device.
    pub matcher_ms: f64,
    /// Rectified image to line mask, on the device.
    pub lines_ms: Option<f64>,
    /// All stages, on the device. Independent ones overlap on a GPU.
    pub compute_ms: f64,
    /// Turning the line mask into polylines, which the consumer's thread does on request.
    pub polylines_ms: Option<f64>,
    /// Host to host with one frame in flight, from the engine's own frames, which are pinned on CUDA.
    pub latency_ms: Latency,
    /// The same from ordinary memory.
    pub pageable_latency_ms: Latency,
    /// With frames overlapping.
    pub frames_per_second: f64,
    pub device_bytes: usize,
    pub predicted_device_bytes: usize,
    /// What the driver takes to start and make its context.
    pub context_ms: f64,
    /// From there to the first result.
    pub first_result_ms: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StageTime {
    pub name: String,
    pub median_ms: f64,
    pub pixels_per_second: f64,
    /// The stage's inputs and outputs, each counted once, over its time.
    pub gigabytes_per_second: f64,
    /// That rate as a share of the card's peak.
    pub bandwidth_share: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Latency {
    pub median: f64,
    pub p99: f64,
}

impl Latency {
    fn of(mut times_ms: Vec<f64>) -> Self {
        times_ms.sort_by(f64::total_cmp);
        let at = |percent: usize| times_ms[(times_ms.len() * percent).div_ceil(100) - 1];
        Self { median: at(50), p99: at(99) }
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e3)
}

/// Takes each run's time from `measure(runs)`, after a trial that warms up and says how many runs fit.
fn repeat(
    runs: Option<usize>,
    budget_ms: f64,
    mut measure: impl FnMut(usize) -> Result<Vec<f64>>,
) -> Result<Latency> {
    let trial_ms = Latency::of(measure(2)?).median;
    let fitting = ((budget_ms / trial_ms) as usize).clamp(*RUNS.start(), *RUNS.end());
    measure(runs.unwrap_or(fitting)).map(Latency::of)
}

pub(super) fn all(sample: &Sample, runs: Option<usize>) -> Result<Report> {
    let (config, settings) = (&sample.config, &sample.config.settings);
    let may_use_gpu = matches!(settings.backend, Backend::Auto | Backend::Cuda);
    let (context, context_ms) =
        timed(|| may_use_gpu.then(|| Card::choose(settings.gpu).and_then(Context::new).ok()).flatten());
    let (program, program_ms) = timed(|| Program::new(config.clone()));
    let program = program?;
    let plan = program.plan().clone();
    let mut predicted_device_bytes =
        context.as_ref().map_or(0, |_| predicted_bytes(&plan, &Kernels::of(&plan)));
    if predicted_device_bytes > 0 {
        eprintln!("predicted device memory: {:.1} MiB", super::table::mebibytes(predicted_device_bytes));
    }
    let (session, engine_ms) = timed(|| -> Result<_> {
        let mut session = Recipe::new(config.clone()).start(
            program,
            true,
            Status::new(Default::default()),
            Bell::new().0,
        )?;
        session.process(sample.pairs[0][0].view(), sample.pairs[0][1].view(), 0)?;
        Ok(session)
    });
    let mut player = Player::new(session?, &sample.pairs)?;
    let mut latency = |is_pinned| {
        let mut one = || {
            let (results, milliseconds) = timed(|| player.process(is_pinned));
            results.map(|_| milliseconds)
        };
        repeat(runs, FRAME_BUDGET_MS, |runs| (0..runs).map(|_| one()).collect())
    };
    let (latency_ms, pageable_latency_ms) = (latency(true)?, latency(false)?);
    let period_ms = repeat(runs, FRAME_BUDGET_MS, |runs| Ok(vec![player.period_ms(runs)?]))?.median;

    let results = player.process(true)?;
    let tracing = |runs| Ok((0..runs).map(|_| timed(|| results.lines()).1).collect());
    let polylines_ms = results
        .lines()
        .map(|_| repeat(runs, STAGE_BUDGET_MS, tracing))
        .transpose()?
        .map(|times| times.median);

    let session = &mut player.session;
    let cuda = session.engine_mut().executor().as_cuda();
    let peak = cuda.map(|cuda| cuda.card().bandwidth_bytes_per_s()).transpose()?.filter(|peak| *peak > 0.0);
    let mut parts = Parts { runs, peak, pixels: config.size.pixels(), ..Parts::default() };
    parts.add(&plan, session.engine_mut().executor())?;
    if let Some(mapper) = session.mapper() {
        predicted_device_bytes +=
            context.as_ref().map_or(0, |_| predicted_bytes(&mapper.plan, &Kernels::of(&mapper.plan)));
        parts.add(&mapper.plan, &mut *mapper.executor)?;
    }
    let Parts { stages, matcher_ms, lines_ms, compute_ms, device_bytes, .. } = parts;
    Ok(Report {
        version: FORMAT_VERSION,
        backend: session.backend(),
        device: session.backend_choice(),
        size: config.size,
        matcher: settings.matcher,
        preset: settings.preset,
        disparities: settings.disparities,
        outputs: config.outputs,
        stages,
        matcher_ms,
        lines_ms: (lines_ms > 0.0).then_some(lines_ms),
        compute_ms,
        polylines_ms,
        latency_ms,
        pageable_latency_ms,
        frames_per_second: 1e3 / period_ms,
        device_bytes,
        predicted_device_bytes,
        context_ms,
        first_result_ms: program_ms + engine_ms,
    })
}

/// The stages of the engine and of the local map, each timed on the latest frame.
#[derive(Default)]
struct Parts {
    runs: Option<usize>,
    /// The card's bandwidth.
    peak: Option<f64>,
    pixels: usize,
    stages: Vec<StageTime>,
    matcher_ms: f64,
    lines_ms: f64,
    compute_ms: f64,
    device_bytes: usize,
}

impl Parts {
    fn add(&mut self, plan: &Plan, executor: &mut dyn Executor) -> Result<()> {
        self.device_bytes += executor.as_cuda().map_or(0, |cuda| cuda.device_bytes());
        let mut median_ms = |budget_ms, chosen: &dyn Fn(&Step) -> bool| -> Result<f64> {
            let steps: Vec<bool> = plan.steps.iter().map(chosen).collect();
            if !steps.contains(&true) {
                return Ok(0.0);
            }
            Ok(repeat(self.runs, budget_ms, |runs| executor.time(&steps, runs))?.median)
        };
        for step in &plan.steps {
            let median_ms = median_ms(STAGE_BUDGET_MS, &|other| std::ptr::eq(other, step))?;
            let per_second = |amount: usize| amount as f64 * 1e3 / median_ms.max(f64::EPSILON);
            let buffers = step.reads.iter().chain(&step.writes).map(|id| &plan.buffers[id.0]);
            let rate = per_second(buffers.map(|spec| spec.storage().pixels()).sum());
            self.stages.push(StageTime {
                name: step.name.into(),
                median_ms,
                pixels_per_second: per_second(self.pixels),
                gigabytes_per_second: rate / 1e9,
                bandwidth_share: self.peak.map(|peak| rate / peak),
            });
        }
        self.matcher_ms += median_ms(FRAME_BUDGET_MS, &|step| step.part == Some(MATCHER))?;
        self.lines_ms += median_ms(STAGE_BUDGET_MS, &|step| step.part == Some(LINES))?;
        self.compute_ms += median_ms(FRAME_BUDGET_MS / 4.0, &|_| true)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_rank() {
        let Latency { median, p99 } = Latency::of((1..=200).rev().map(f64::from).collect());
        assert_eq!((median, p99), (100.0, 198.0));
        assert_eq!(Latency::of(vec![3.0]).p99, 3.0);
    }
}
