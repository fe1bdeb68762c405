//! Whole frames and start-up, on whichever backend `auto` takes. `vergence bench` times single stages.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vergence::camera::{Camera, Lens, Pose, Rig};
use vergence::{Config, Engine, Image, Matcher, Output, Outputs, PixelFormat, Preset, Program, Size};
use vergence_render::{Course, Scene, Sensor, StereoCamera};

const SIZE: Size = Size::new(640, 480);
const FOCAL_PX: f64 = 400.0;
const BASELINE_M: f64 = 0.12;

fn pair() -> [Image; 2] {
    let camera = StereoCamera::new(SIZE.width, SIZE.height, FOCAL_PX as f32, BASELINE_M as f32);
    let pictures = camera.pictures(&Scene::new(&Course::demo()), &Course::demo_pose(0.0), &Sensor::default());
    pictures.map(|pixels| Image::new(pixels, SIZE, PixelFormat::Rgb8).unwrap())
}

fn config() -> Config {
    let mut config = Config::new(SIZE, PixelFormat::Rgb8);
    config.rig = Some(Rig::ideal(SIZE, FOCAL_PX, BASELINE_M).unwrap());
    config.settings.disparities = 64;
    config
}

fn frames(criterion: &mut Criterion) {
    let [left, right] = pair();
    let mut group = criterion.benchmark_group("frame");
    group.throughput(Throughput::Elements(SIZE.pixels() as u64)).sample_size(20);
    let mut time = |name: String, config| {
        let mut engine = Engine::new(config).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| engine.process(left.view(), right.view()).unwrap())
        });
    };
    for matcher in [Matcher::Ssd, Matcher::Sgm, Matcher::Learned] {
        for preset in [Preset::Fast, Preset::Balanced, Preset::Accurate] {
            let mut config = config();
            (config.settings.matcher, config.settings.preset) = (matcher, preset);
            time(format!("{matcher:?} {preset:?}"), config);
        }
    }
    for output in [Output::Cloud, Output::Lines, Output::Map] {
        let mut config = config();
        config.outputs = Outputs::of(&[output]);
        time(format!("{output:?}"), config);
    }
}

fn start_up(criterion: &mut Criterion) {
    let lens = Lens::radial_tangential(&[-0.28, 0.07, 0.0, 0.0]).unwrap();
    let camera = || Camera::new([FOCAL_PX; 2], [319.5, 239.5], lens).unwrap();
    let right_from_left = Pose::from_rotation_vector([0.01, 0.0, 0.0], [-BASELINE_M, 0.0, 0.0]);
    let mut config = config();
    config.rig = Some(Rig::new(Some(SIZE), camera(), camera(), right_from_left).unwrap());
    criterion.bench_function("rectification maps", |bencher| {
        bencher.iter(|| Program::new(black_box(config.clone())).unwrap())
    });
}

criterion_group!(benches, frames, start_up);
criterion_main!(benches);
