//! The CPU backend allocates nothing once it has started.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use vergence::camera::Rig;
use vergence::{Backend, Config, Engine, ImageView, Matcher, Output, Outputs, PixelFormat, Preset, Size};

use crate::faults::alone;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: each call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations of `frames` frames with every output, on all threads.
fn allocations(matcher: Matcher, preset: Preset, frames: usize) -> usize {
    use Output::*;
    let (size, format) = (Size::new(64, 24), PixelFormat::Bgr8);
    let mut config = Config::new(size, format);
    config.rig = Some(Rig::ideal(size, 60.0, 0.1).unwrap());
    config.outputs =
        Outputs::of(&[Disparity, Reason, Confidence, Depth, DepthSigma, Cloud, Left, Right, Lines, Map]);
    let settings = &mut config.settings;
    (settings.backend, settings.threads, settings.disparities) = (Backend::Cpu, Some(3), 16);
    (settings.matcher, settings.preset, settings.filter.fill, settings.temporal.enabled) =
        (matcher, preset, true, true);
    let mut engine = Engine::new(config).unwrap();

    let mut texture = vec![0; 3 * (size.pixels() + 8)];
    fastrand::Rng::with_seed(1).fill(&mut texture);
    let view =
        |shift: usize| ImageView::new(&texture[3 * shift..][..3 * size.pixels()], size, format).unwrap();
    // Threads set up their own state when they first run or wait.
    drop(engine.process(view(0), view(0)).unwrap());
    let before = ALLOCATIONS.load(Ordering::Relaxed);
    for frame in 0..frames {
        drop(engine.process(view(0), view(frame % 8)).unwrap());
    }
    ALLOCATIONS.load(Ordering::Relaxed) - before
}

#[test]
fn frames_allocate_nothing() {
    alone(&[], || {
        for matcher in [Matcher::Ssd, Matcher::Sgm, Matcher::Learned] {
            for preset in [Preset::Fast, Preset::Balanced, Preset::Accurate] {
                assert_eq!(allocations(matcher, preset, 8), 0, "{matcher:?} {preset:?}");
            }
        }
        // A queue that grows in blocks shows only in a long run.
        assert_eq!(allocations(Matcher::Sgm, Preset::Fast, 140), 0);
    });
}
