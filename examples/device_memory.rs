//! Matches a rectified pair that is in device memory, on the caller's stream, and times that. It needs a GPU.
//!
//! ```sh
//! cargo run --release --example device_memory -- LEFT RIGHT [RUNS]
//! ```
#![allow(unsafe_code)]

use std::error::Error;
use std::num::NonZeroUsize;
use std::time::Instant;

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use vergence::{Backend, Config, DeviceBuffer, Engine, Image, Output};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (left, right, runs) = match &args[..] {
        [left, right] => (left, right, 1000),
        [left, right, runs] => (left, right, runs.parse::<NonZeroUsize>()?.get()),
        _ => return Err("usage: device_memory LEFT RIGHT [RUNS]".into()),
    };
    let left = Image::try_from(image::open(left)?)?;
    let right = Image::try_from(image::open(right)?)?;
    let mut config = Config::new(left.size(), left.format());
    config.settings.backend = Backend::Cuda;
    let mut engine = Engine::new(config)?;
    let from_host = engine.process(left.view(), right.view())?;

    // The program's own stream and memory, in the card's primary context.
    let stream = CudaContext::new(0)?.new_stream()?;
    let (size, pixel_bytes) = engine.output_layout(Output::Disparity).expect("it is the default output");
    let frames = [stream.clone_htod(left.bytes())?, stream.clone_htod(right.bytes())?];
    let mut disparity = stream.alloc_zeros::<f32>(size.pixels())?;

    let frame_pitch_bytes = left.view().stride_bytes();
    let [left, right] =
        frames.each_ref().map(|frame| DeviceBuffer::new(frame.device_ptr(&stream).0, frame_pitch_bytes));
    let target = DeviceBuffer::new(disparity.device_ptr_mut(&stream).0, size.width * pixel_bytes);

    let mut times = Vec::with_capacity(runs);
    for _ in 0..runs {
        let started = Instant::now();
        // SAFETY: `process` above accepted frames of this size, the target has the output's layout, and
        // all three outlive the wait below.
        unsafe {
            engine.process_on_device(left, right, &[(Output::Disparity, target)], stream.cu_stream().addr())
        }?;
        stream.synchronize()?;
        times.push(started.elapsed());
    }

    let on_host = stream.clone_dtoh(&disparity)?;
    stream.synchronize()?;
    assert!(on_host.iter().eq(from_host.disparity().expect("it is the default output")));
    times.sort();
    println!("{:.1} µs is the median of {runs} runs", times[runs / 2].as_secs_f64() * 1e6);
    Ok(())
}
