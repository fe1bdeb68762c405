//! Makes the weights of the built-in map's network, from rendered scenes alone:
//!
//!     cargo test --release --lib renew_the_network -- --ignored --nocapture
//!
//! They are 720 streets and lawns and 240 floors, in color and gray, with dappled shade, glare, tar seams, patches,
//! curbs, rails, snow, leaves and worn paint.

use fastrand::Rng;
use rayon::prelude::*;
use vergence_compute::simd::vectorized;
use vergence_render::Photograph;

use super::survey::Survey;
use super::{LearnSettings, Learner};
use crate::lines::ColorMap;
use crate::stages::lines::cues::CLARITY;
use crate::stages::lines::network::{
    self, INPUTS, Inputs, STEPS_PER_LOGIT, TOTAL_SHIFT, UNIT_SHIFT, UNITS, Unit,
};
use crate::stages::lines::scene::{Lanes, MOST_LANES};
use crate::{ImageView, PixelFormat, Size};

const PHOTOGRAPHS: u64 = 720;
const FLOORS: u64 = 240;
/// The most pixels that one photograph gives, of paint and of ground, so that near and wide lines do not outweigh the rest.
const PAINT_PIXELS: usize = 500;
const GROUND_PIXELS: usize = 2500;
const EPOCHS: usize = 12;
const BATCH: usize = 512;
const RATE: f32 = 0.008;
/// Weights decay, and inputs get this much noise, in their deviations, so that nothing rests on the renderer's fine print.
const DECAY: f32 = 0.015;
const JITTER: f32 = 0.3;
/// The places of some inputs.
const WIDTH: usize = 18;
const LEVELNESS: usize = 22;
const GREENNESS: usize = 26;
const WEAKER_EDGE: usize = 29;
/// The last unit is the output's bias.
const HIDDEN: usize = UNITS - 1;

struct Sample {
    inputs: Inputs,
    is_paint: bool,
    weight: f32,
}

/// What a pixel counts for. Thin lines have few pixels, and the fewest if they run level, as a far stop line does. A level
/// streak with a soft edge is sun on pavement more often in streets than in our scenes, which are full of paint.
fn importance(Sample { inputs, is_paint, .. }: &Sample) -> f32 {
    let is_level = inputs[LEVELNESS] >= 72 && inputs[GREENNESS] < 30;
    match (is_paint, is_level && inputs[WEAKER_EDGE] < 70, inputs[WIDTH] == 0) {
        (true, true, _) => 0.4,
        (false, true, _) => 2.5,
        (true, _, true) if is_level => 14.0,
        (true, _, true) => 3.0,
        (true, ..) if !is_level => 2.0,
        _ => 1.0,
    }
}

fn samples(Photograph { width, height, rgb, paint }: Photograph, seed: u64) -> Vec<Sample> {
    let (size, mut learner) = (Size::new(width, height), Learner::new(LearnSettings::default()).unwrap());
    learner.add(ImageView::new(&rgb, size, PixelFormat::Rgb8).unwrap(), None).unwrap();
    let mut dice = Rng::with_seed(seed);
    let mut found = [Vec::new(), Vec::new()];
    Survey::visit(&learner.images[0].0, &ColorMap::default(), |index, batch, lane| {
        found[usize::from(paint[index] != 0)].extend(batch.inputs(lane))
    });
    let mut samples = Vec::new();
    for (pixels, (is_paint, most)) in found.iter().zip([(false, GROUND_PIXELS), (true, PAINT_PIXELS)]) {
        // High and clear ridges on the ground are the ones that can be mistaken, so they are drawn more often.
        let interest = |inputs: &Inputs| {
            if is_paint { 1.0 } else { (f32::from(inputs[CLARITY]) / 16.0).clamp(1.0, 3.0).powi(2) }
        };
        let rate = most as f32 / pixels.iter().map(interest).sum::<f32>();
        for inputs in pixels {
            let chance = (rate * interest(inputs)).min(1.0);
            if dice.f32() < chance {
                samples.push(Sample { inputs: *inputs, is_paint, weight: chance.sqrt().recip() });
            }
        }
    }
    samples
}

/// For each input and then the bias, the units' weights; and last their gains, with the output's bias at the end.
type Weights = [[f32; UNITS]; INPUTS + 2];

/// The mean and the deviation of each input.
fn spreads(samples: &[Sample]) -> [(f32, f32); INPUTS] {
    std::array::from_fn(|input| {
        let mean = |power: i32| {
            samples.iter().map(|sample| f64::from(sample.inputs[input]).powi(power)).sum::<f64>()
                / samples.len() as f64
        };
        (mean(1) as f32, (mean(2) - mean(1).powi(2)).sqrt().max(8.0) as f32)
    })
}

/// Adds one sample's share of the slope of the logistic loss.
fn add_slope(weights: &Weights, inputs: &[f32; INPUTS], sample: &Sample, slope: &mut Weights) {
    let mut sums = weights[INPUTS];
    for (input, row) in inputs.iter().zip(weights) {
        (0..UNITS).for_each(|unit| sums[unit] += input * row[unit]);
    }
    sums[HIDDEN] = 1.0;
    let (sums, gains) = (sums.map(|sum| sum.max(0.0)), &weights[INPUTS + 1]);
    let log_odds: f32 = sums.iter().zip(gains).map(|(sum, gain)| sum * gain).sum();
    let error = sample.weight
        * importance(sample)
        * (1.0 / (1.0 + libm::expf(-log_odds)) - f32::from(u8::from(sample.is_paint)));
    let back: [f32; UNITS] =
        std::array::from_fn(|unit| if sums[unit] > 0.0 && unit < HIDDEN { error * gains[unit] } else { 0.0 });
    for (input, row) in inputs.iter().chain(&[1.0]).zip(slope.iter_mut()) {
        (0..UNITS).for_each(|unit| row[unit] += input * back[unit]);
    }
    (0..UNITS).for_each(|unit| slope[INPUTS + 1][unit] += error * sums[unit]);
}

/// Adam, with a rate that falls to nothing.
fn train(samples: &mut [Sample], epochs: usize) -> [Unit; UNITS] {
    let (spreads, mut dice, zeros) = (spreads(samples), Rng::with_seed(0), [[0.0; UNITS]; INPUTS + 2]);
    let mut weights: Weights = zeros.map(|row| row.map(|_: f32| 0.4 * (dice.f32() - 0.5)));
    let (mut momentum, mut power, mut step, steps) =
        (zeros, zeros, 0, epochs * samples.len().div_ceil(BATCH));
    for _ in 0..epochs {
        dice.shuffle(samples);
        for batch in samples.chunks(BATCH) {
            let mut slope = zeros;
            for sample in batch {
                let scaled = |input: usize| {
                    (f32::from(sample.inputs[input]) - spreads[input].0) / spreads[input].1
                        + 3.5 * JITTER * (dice.f32() - 0.5)
                };
                add_slope(&weights, &std::array::from_fn(scaled), sample, &mut slope);
            }
            step += 1;
            let rate = RATE * (step as f32 / 100.0).min(1.0 - step as f32 / steps as f32);
            let moments = momentum.as_flattened_mut().iter_mut().zip(power.as_flattened_mut());
            for ((weight, slope), (momentum, power)) in
                weights.as_flattened_mut().iter_mut().zip(slope.as_flattened()).zip(moments)
            {
                (*momentum, *power) = (0.9 * *momentum + 0.1 * slope, 0.99 * *power + 0.01 * slope * slope);
                *weight -= rate * (*momentum / (power.sqrt() + 1e-6) + DECAY * *weight);
            }
        }
    }
    std::array::from_fn(|unit| quantized(&weights, unit, &spreads))
}

/// A unit that takes the inputs as they come, with its largest weight at the end of a byte's range.
fn quantized(weights: &Weights, unit: usize, spreads: &[(f32, f32); INPUTS]) -> Unit {
    /// Keeps a unit with next to no weights from having a bias that overflows.
    const MOST_SCALE: f32 = 16_384.0;
    let is_bias = unit == HIDDEN;
    let own: [f32; INPUTS] =
        std::array::from_fn(|input| if is_bias { 0.0 } else { weights[input][unit] / spreads[input].1 });
    let scale = own.iter().fold(MOST_SCALE, |scale, weight| scale.min(127.0 / weight.abs()));
    let bytes = own.map(|weight| (weight * scale).round() as i8);
    let shift: f32 = bytes.iter().zip(spreads).map(|(&weight, (mean, _))| f32::from(weight) * mean).sum();
    let gain = weights[INPUTS + 1][unit] * (STEPS_PER_LOGIT << (UNIT_SHIFT + TOTAL_SHIFT)) as f32 / scale;
    Unit {
        weights: bytes,
        bias: (if is_bias { scale } else { weights[INPUTS][unit] * scale - shift }).round() as i32,
        gain: gain.round() as i32,
    }
}

fn draw(take: fn(u64) -> Photograph, seeds: std::ops::Range<u64>) -> Vec<Sample> {
    seeds.into_par_iter().flat_map_iter(|seed| samples(take(seed), seed)).collect()
}

/// In percent, with each sample at its weight.
fn f1(network: &network::Network, samples: &[Sample]) -> f32 {
    let mut counts = [0.0; 3];
    for sample in samples {
        let mut verdicts = [0; MOST_LANES];
        vectorized!(|simd| network
            .verdicts(&sample.inputs.map(|input| Lanes::splat(simd, input.into())))
            .store(&mut verdicts));
        counts[usize::from(sample.is_paint) + usize::from(verdicts[0] >= 0)] += sample.weight;
    }
    200.0 * counts[2] / (2.0 * counts[2] + counts[1])
}

#[test]
fn the_network_knows_scenes_that_it_has_not_seen_and_training_learns_them() {
    let mut samples = draw(Photograph::random, PHOTOGRAPHS..PHOTOGRAPHS + 9);
    let figures =
        [f1(&network::BUILT_IN, &samples), f1(&network::Network::new(train(&mut samples, 6)), &samples)];
    assert!(figures.iter().all(|&f1| f1 > 60.0), "{figures:?}");
}

#[test]
#[ignore = "takes minutes, and rewrites src/stages/lines/network.bin"]
fn renew_the_network() {
    let mut samples = draw(Photograph::random, 0..PHOTOGRAPHS);
    samples.extend(draw(Photograph::of_floor, 0..FLOORS));
    let units = train(&mut samples, EPOCHS);
    println!(
        "F1 on other scenes: {:.1}",
        f1(&network::Network::new(units), &draw(Photograph::random, PHOTOGRAPHS..PHOTOGRAPHS + 30))
    );
    std::fs::write(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src/stages/lines/network.bin"),
        bytemuck::bytes_of(&units),
    )
    .unwrap();
}
