//! From a driver's timestamps to the pipeline's clock.
//!
//! Stamps that are flagged as monotonic need not be: a Jetson's CSI cameras count from before the kernel
//! started, tens of seconds ahead.

use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use vergence_core::threads::lock;

use super::BUFFERS;
use crate::pairing::now_ns;

/// How old a frame may seem for a clock to pass as its own. It seems younger than nothing where the frame
/// that the clock was measured by came late.
const AGES_NS: Range<i64> = -250_000_000..1_000_000_000;

/// What to add to the stamps of each clock that is known, the monotonic one first. All cameras share
/// them, so that the differences between their times stay exactly the driver's.
static OFFSETS_NS: LazyLock<Mutex<Vec<u64>>> = LazyLock::new(|| {
    let monotonic = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    Mutex::new(vec![now_ns().wrapping_sub(monotonic.as_nanos() as u64)])
});

/// When a frame was taken.
#[derive(Debug, PartialEq)]
pub(super) enum Time {
    Stamped(u64),
    /// The camera has no usable stamps.
    Unstamped,
    /// Its stamp fits no known clock. The frame is not to be used, since it might be paired wrongly.
    InDoubt,
}

/// One camera's clock.
#[derive(Default)]
pub struct Clock {
    /// Its offset, and the time of the latest frame that was stamped by it.
    settled: Option<(u64, u64)>,
    previous_stamp_ns: u64,
    /// How many frames in a row were in doubt.
    doubted: u32,
}

impl Clock {
    pub(crate) fn time_of(&mut self, stamp: Duration) -> Time {
        self.time_among(&mut lock(&OFFSETS_NS), stamp.as_nanos() as u64, now_ns())
    }

    fn time_among(&mut self, offsets: &mut Vec<u64>, stamp_ns: u64, now_ns: u64) -> Time {
        let time = |offset: u64| stamp_ns.wrapping_add(offset);
        let age = |offset: u64| now_ns.wrapping_sub(time(offset)) as i64;
        let moves = std::mem::replace(&mut self.previous_stamp_ns, stamp_ns) != stamp_ns;
        // A frame may have waited for any time, so age alone never unsettles a clock.
        let own =
            self.settled.filter(|&(offset, latest)| time(offset) > latest && age(offset) >= AGES_NS.start);
        let known = || offsets.iter().copied().find(|&offset| AGES_NS.contains(&age(offset)));
        let offset = match own.map(|(offset, _)| offset).or_else(known).filter(|_| moves) {
            Some(offset) => offset,
            // Only after those that may have waited in the driver's buffers does a frame's arrival tell its time.
            None if self.doubted < BUFFERS => {
                self.doubted += 1;
                return Time::InDoubt;
            }
            None if !moves => return Time::Unstamped,
            None => {
                offsets.push(now_ns.wrapping_sub(stamp_ns));
                now_ns.wrapping_sub(stamp_ns)
            }
        };
        (self.settled, self.doubted) = (Some((offset, time(offset))), 0);
        Time::Stamped(time(offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// What becomes of frames 100 ms apart that arrive 7 ms late, in ms from when each was taken.
    fn errors_ms(offsets: &mut Vec<u64>, stamp_ms: impl Fn(u64) -> u64) -> Vec<Option<u64>> {
        let mut clock = Clock::default();
        let error = |taken: u64| match clock.time_among(offsets, stamp_ms(taken) * MS, (taken + 7) * MS) {
            Time::Stamped(time_ns) => Some(time_ns / MS - taken),
            Time::Unstamped => Some(7),
            Time::InDoubt => None,
        };
        (0..8).map(|frame| 50_000 + 100 * frame).map(error).collect()
    }

    #[test]
    fn cameras_on_another_clock_keep_their_difference() {
        for ahead_ms in [29_000, -29_000, 600] {
            let mut offsets = vec![0];
            let left = errors_ms(&mut offsets, |taken| taken.strict_add_signed(ahead_ms));
            assert_eq!(left, [[None; 4], [Some(7); 4]].concat());
            assert_eq!(errors_ms(&mut offsets, |taken| taken.strict_add_signed(ahead_ms + 2)), [Some(9); 8]);
            assert_eq!(errors_ms(&mut offsets, |taken| taken), [Some(0); 8]);
        }
    }

    #[test]
    fn a_wild_stamp_costs_one_frame() {
        for wild_ms in [1, 900_000] {
            let errors = errors_ms(&mut vec![0], |taken| if taken == 50_300 { wild_ms } else { taken });
            assert_eq!(errors, [&[Some(0); 3][..], &[None], &[Some(0); 4]].concat());
        }
    }

    #[test]
    fn stamps_that_stand_still_give_way_to_arrival() {
        assert_eq!(errors_ms(&mut vec![0], |_| 50_000)[5..], [Some(7); 3]);
    }

    #[test]
    fn a_frame_that_waited_keeps_its_time() {
        let (mut clock, mut offsets) = (Clock::default(), vec![0]);
        clock.time_among(&mut offsets, 100 * MS, 100 * MS);
        assert_eq!(clock.time_among(&mut offsets, 200 * MS, 9000 * MS), Time::Stamped(200 * MS));
    }
}
