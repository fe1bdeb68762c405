//! Endurance and faults on a real card: `cargo test --test it pipeline::gpu -- --ignored --test-threads 1`.
//! They read the card's free memory, so nothing else may use it meanwhile.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::{CudaContext, CudaFunction, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::*;

const MIB: i64 = 1 << 20;
const DISTINCT_PAIRS: u64 = 16;
const IN_CHILD: &str = "VERGENCE_TEST_CHILD";

/// The host program's kernel: adds one to the word at an address.
const INCREMENT: &str = "
    .version 6.0
    .target sm_50
    .address_size 64
    .entry increment(.param .u64 word) {
        .reg .u64 address;
        ld.param.u64 address, [word];
        red.global.add.u32 [address], 1;
        ret;
    }";

/// A program with CUDA work of its own, in the primary context that it shares with us.
struct Host {
    context: Arc<CudaContext>,
    increment: CudaFunction,
}

impl Host {
    fn new() -> Self {
        let context = CudaContext::new(0).unwrap();
        let increment =
            context.load_module(Ptx::from_src(INCREMENT)).unwrap().load_function("increment").unwrap();
        Self { context, increment }
    }

    fn increment(&self, address: u64) -> Result<(), cudarc::driver::DriverError> {
        let stream = self.context.default_stream();
        let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the kernel takes one address. A wrong one faults the context, not host memory.
        unsafe { stream.launch_builder(&self.increment).arg(&address).launch(one_thread) }?;
        stream.synchronize()
    }

    /// Resident host memory and used device memory, in bytes.
    fn memory(&self) -> [i64; 2] {
        self.context.bind_to_thread().unwrap();
        let (free, total) = cudarc::driver::result::mem_get_info().unwrap();
        [resident_bytes(), (total - free) as i64]
    }

    fn assert_flat(&self, what: &str, before: [i64; 2]) {
        let after = self.memory();
        let [host, device] = [0, 1].map(|kind| after[kind] - before[kind]);
        println!("{what}: host memory grew by {} KiB, device memory by {} KiB", host / 1024, device / 1024);
        assert!(host < 4 * MIB && device <= 0);
    }
}

fn resident_bytes() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    resident.trim().trim_end_matches(" kB").parse::<i64>().unwrap() * 1024
}

/// Sends `count` pairs through at full speed, checks each result, and calls `after` with its number.
fn stream(pipeline: &Pipeline, expected: &[Vec<u32>], count: u64, mut after: impl FnMut(u64)) {
    let (submitter, replies) = pipeline.channel(Overload::Block);
    thread::scope(|scope| {
        let replies = replies;
        scope.spawn(move || (0..count).for_each(|number| submit(&submitter, number % DISTINCT_PAIRS)));
        for number in 0..count {
            assert!(receive(&replies) == expected[(number % DISTINCT_PAIRS) as usize], "pair {number}");
            after(number);
        }
    });
}

/// The default matcher, which has the most buffers.
fn sgm(backend: Backend) -> Config {
    let mut config = config(backend);
    config.settings.matcher = Matcher::Sgm;
    config
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn memory_is_flat_over_100_000_frames() {
    let (host, expected) = (Host::new(), expected(sgm(Backend::Cpu), DISTINCT_PAIRS));
    let pipeline = Pipeline::start(sgm(Backend::Cuda)).unwrap();
    stream(&pipeline, &expected, 1000, |_| {});
    let before = host.memory();
    stream(&pipeline, &expected, 100_000, |_| {});
    host.assert_flat("100,000 frames", before);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn memory_is_flat_over_200_starts_and_stops() {
    let (host, expected) = (Host::new(), expected(sgm(Backend::Cpu), DISTINCT_PAIRS));
    let cycle = |_| stream(&Pipeline::start(sgm(Backend::Cuda)).unwrap(), &expected, 5, |_| {});
    // The allocator's arenas fill up as threads come and go. A leak would go on after that.
    for _ in 0..3 {
        (0..100).for_each(cycle);
        println!("host memory: {} KiB", resident_bytes() / 1024);
    }
    let before = host.memory();
    (0..200).for_each(cycle);
    host.assert_flat("200 starts and stops", before);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn two_pipelines_leave_the_host_programs_work_intact() {
    let host = Host::new();
    let host_stream = host.context.default_stream();
    let mut words: Vec<u32> = (0..1 << 20).collect();
    let on_device = host_stream.clone_htod(&words).unwrap();
    let (address, done) = (on_device.device_ptr(&host_stream).0, AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                host.increment(address).unwrap();
                words[0] += 1;
            }
        });
        let pipelines = [sgm, config].map(|config| {
            scope.spawn(move || {
                let expected = expected(config(Backend::Cpu), DISTINCT_PAIRS);
                (0..3).for_each(|_| {
                    stream(&Pipeline::start(config(Backend::Cuda)).unwrap(), &expected, 1000, |_| {})
                });
            })
        });
        let outcomes = pipelines.map(|pipeline| pipeline.join());
        done.store(true, Ordering::SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    host.increment(address).unwrap();
    words[0] += 1;
    println!("the host program made {} launches meanwhile", words[0]);
    assert!(host_stream.clone_dtoh(&on_device).unwrap() == words);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_illegal_access_ends_in_the_cpu_fallback() {
    // The fault poisons its process for good, so it gets one of its own.
    if std::env::var_os(IN_CHILD).is_none() {
        let name = "pipeline::gpu::an_illegal_access_ends_in_the_cpu_fallback";
        let mut child = assert_cmd::Command::new(std::env::current_exe().unwrap());
        let passed =
            child.args([name, "--exact", "--ignored", "--nocapture"]).env(IN_CHILD, "1").assert().success();
        let printed = String::from_utf8_lossy(&passed.get_output().stdout);
        println!("{}", printed.lines().find(|line| line.contains("because the GPU failed")).unwrap());
        return;
    }
    let (host, expected) = (Host::new(), expected(sgm(Backend::Cpu), DISTINCT_PAIRS));
    let [pipeline, strict] =
        [Backend::Auto, Backend::Cuda].map(|backend| Pipeline::start(sgm(backend)).unwrap());
    assert_eq!(pipeline.backend(), Backend::Cuda);
    stream(&pipeline, &expected, 400, |number| assert!(number != 200 || host.increment(8).is_err()));
    println!("{}", pipeline.backend_choice());
    assert_eq!(pipeline.backend(), Backend::Cpu);
    let statistics = pipeline.finish().unwrap();
    assert_eq!((statistics.processed, statistics.fallbacks), (400, 1));

    let (submitter, replies) = strict.channel(Overload::Block);
    submit(&submitter, 0);
    assert!(matches!(replies.recv(), Err(Error::Device(_))));
    assert_eq!(Pipeline::start(sgm(Backend::Auto)).unwrap().backend(), Backend::Cpu);
}

#[test]
#[ignore = "takes a minute"]
fn the_cpu_that_stands_in_for_it_has_flat_memory_too() {
    let expected = expected(config(Backend::Cpu), DISTINCT_PAIRS);
    let cycle = |count| stream(&Pipeline::start(config(Backend::Cpu)).unwrap(), &expected, count, |_| {});
    (0..10).for_each(|_| cycle(100));
    let (before, mut most) = (resident_bytes(), 0);
    stream(&Pipeline::start(config(Backend::Cpu)).unwrap(), &expected, 100_000, |number| {
        if number % 1000 == 0 {
            most = most.max(resident_bytes());
        }
    });
    (0..200).for_each(|_| cycle(5));
    let growth = most.max(resident_bytes()) - before;
    println!("100,000 frames, then 200 starts and stops: host memory grew by {} KiB", growth / 1024);
    assert!(growth < 4 * MIB);
}
