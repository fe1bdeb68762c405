//! Matches left and right frames by their times. It knows no threads and no clock.

use std::collections::VecDeque;

/// The frame period is the median of this many intervals, so that a lost frame does not stretch it.
const INTERVALS: usize = 9;
/// A longer step back in time is a clock that was reset, not a frame that is late.
pub(super) const CLOCK_RESET_NS: u64 = 1_000_000_000;

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

pub(super) fn is_clock_reset(latest_ns: Option<u64>, time_ns: u64) -> bool {
    latest_ns > Some(time_ns.saturating_add(CLOCK_RESET_NS))
}

/// What became of one or two frames.
#[derive(Debug, PartialEq)]
pub(super) enum Outcome<T> {
    /// Left and right.
    Paired(T, T),
    /// A frame, and how far it was from the other camera's next one, if there was any.
    Unpaired(T, Option<u64>),
}

struct Camera<T> {
    /// Ordered by time.
    waiting: VecDeque<(u64, T)>,
    latest_ns: Option<u64>,
    intervals_ns: VecDeque<u64>,
}

impl<T> Camera<T> {
    fn new() -> Self {
        Self { waiting: VecDeque::new(), latest_ns: None, intervals_ns: VecDeque::new() }
    }

    fn push(&mut self, time_ns: u64, frame: T) {
        if let Some(latest_ns) = self.latest_ns.filter(|&latest_ns| time_ns > latest_ns) {
            if self.intervals_ns.len() == INTERVALS {
                self.intervals_ns.pop_front();
            }
            self.intervals_ns.push_back(time_ns - latest_ns);
        }
        self.latest_ns = self.latest_ns.max(Some(time_ns));
        let place = self.waiting.partition_point(|&(other_ns, _)| other_ns <= time_ns);
        self.waiting.insert(place, (time_ns, frame));
    }

    fn period_ns(&self) -> Option<u64> {
        let mut sorted = Vec::from(self.intervals_ns.clone());
        sorted.sort_unstable();
        sorted.get(sorted.len() / 2).copied()
    }

    fn time_ns(&self, place: usize) -> Option<u64> {
        self.waiting.get(place).map(|&(time_ns, _)| time_ns)
    }

    fn pop(&mut self) -> Option<T> {
        self.waiting.pop_front().map(|(_, frame)| frame)
    }
}

/// Pairs each frame with the other camera's nearest one, if that is within the tolerance and
/// within half a frame period: farther than that, its true partner was lost.
pub(super) struct Pairer<T> {
    cameras: [Camera<T>; 2],
    tolerance_ns: u64,
    /// How many frames of one camera wait for the other.
    capacity: usize,
}

impl<T> Pairer<T> {
    pub(super) fn new(tolerance_ns: u64, capacity: usize) -> Self {
        Self { cameras: [Camera::new(), Camera::new()], tolerance_ns, capacity }
    }

    /// Takes a frame of camera [`LEFT`] or [`RIGHT`], and returns what that settles.
    pub(super) fn push(&mut self, camera: usize, time_ns: u64, frame: T) -> Vec<Outcome<T>> {
        let mut outcomes = Vec::new();
        if is_clock_reset(self.cameras[camera].latest_ns, time_ns) {
            outcomes = self.flush();
            self.cameras.iter_mut().for_each(|camera| camera.latest_ns = None);
        }
        self.cameras[camera].push(time_ns, frame);
        outcomes.extend(std::iter::from_fn(|| self.settle_oldest(false)));
        if self.cameras[camera].waiting.len() > self.capacity {
            outcomes.extend(self.cameras[camera].pop().map(|frame| Outcome::Unpaired(frame, None)));
        }
        outcomes
    }

    /// Settles every waiting frame, because no more will come.
    pub(super) fn flush(&mut self) -> Vec<Outcome<T>> {
        let mut outcomes: Vec<_> = std::iter::from_fn(|| self.settle_oldest(true)).collect();
        for camera in &mut self.cameras {
            outcomes.extend(camera.waiting.drain(..).map(|(_, frame)| Outcome::Unpaired(frame, None)));
        }
        outcomes
    }

    /// Decides on the oldest frame, unless one that is still to come could change the decision.
    fn settle_oldest(&mut self, ended: bool) -> Option<Outcome<T>> {
        let times_ns = [self.cameras[LEFT].time_ns(0)?, self.cameras[RIGHT].time_ns(0)?];
        let (early, late) = if times_ns[LEFT] <= times_ns[RIGHT] { (LEFT, RIGHT) } else { (RIGHT, LEFT) };
        let gap_ns = times_ns[late] - times_ns[early];
        // A camera that loses many frames seems slower than it is, so the faster one counts.
        let period_ns = self.cameras.iter().filter_map(Camera::period_ns).min();
        let next_gap_ns = self.cameras[early].time_ns(1).map(|next_ns| next_ns.abs_diff(times_ns[late]));

        if gap_ns > self.tolerance_ns
            || period_ns.is_some_and(|period_ns| gap_ns > period_ns / 2)
            || next_gap_ns.is_some_and(|next_gap_ns| next_gap_ns < gap_ns)
        {
            return Some(Outcome::Unpaired(self.cameras[early].pop()?, Some(gap_ns)));
        }
        if gap_ns > 0 && period_ns.is_none() && !ended {
            return None;
        }
        Some(Outcome::Paired(self.cameras[LEFT].pop()?, self.cameras[RIGHT].pop()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Pushes frames, given in milliseconds, in this order. Returns the pairs and the unpaired.
    fn run(frames: &[(usize, u64)]) -> (Vec<(u64, u64)>, Vec<u64>) {
        let mut pairer = Pairer::new(10 * MS, 4);
        let mut outcomes: Vec<_> =
            frames.iter().flat_map(|&(camera, ms)| pairer.push(camera, ms * MS, ms)).collect();
        outcomes.extend(pairer.flush());
        let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Outcome::Paired(left, right) => pairs.push((left, right)),
                Outcome::Unpaired(frame, _) => unpaired.push(frame),
            }
        }
        (pairs, unpaired)
    }

    fn in_time_order(left: &[u64], right: &[u64]) -> Vec<(usize, u64)> {
        let left = left.iter().map(|&ms| (LEFT, ms));
        let mut frames: Vec<_> = left.chain(right.iter().map(|&ms| (RIGHT, ms))).collect();
        frames.sort_by_key(|&(_, ms)| ms);
        frames
    }

    #[test]
    fn a_lost_frame_does_not_shift_later_pairs() {
        let (pairs, unpaired) = run(&in_time_order(&[0, 50, 100, 150], &[2, 102, 152]));
        assert_eq!(pairs, [(0, 2), (100, 102), (150, 152)]);
        assert_eq!(unpaired, [50]);
    }

    #[test]
    fn a_camera_faster_than_the_tolerance_never_pairs_neighbors() {
        let (pairs, unpaired) = run(&in_time_order(&[1, 6, 11, 16, 26], &[5, 10, 20, 25]));
        assert_eq!(pairs, [(6, 5), (11, 10), (26, 25)]);
        assert_eq!(unpaired, [1, 16, 20]);
    }

    #[test]
    fn a_camera_that_loses_most_frames_does_not_loosen_the_rule() {
        let (pairs, _) = run(&in_time_order(&[0, 6, 12, 18, 24, 30, 42], &[0, 18, 36]));
        assert_eq!(pairs, [(0, 0), (18, 18)]);
    }

    #[test]
    fn a_steady_pair_comes_out_with_its_second_frame() {
        let mut pairer = Pairer::new(10 * MS, 4);
        for (camera, ms) in in_time_order(&[0, 50], &[2]) {
            pairer.push(camera, ms * MS, ms);
        }
        assert_eq!(pairer.push(RIGHT, 52 * MS, 52), [Outcome::Paired(50, 52)]);
    }

    #[test]
    fn a_silent_camera_holds_only_a_few_frames_of_the_other() {
        let mut pairer = Pairer::new(10 * MS, 4);
        let released: usize = (0..100).map(|n| pairer.push(LEFT, n * 50 * MS, n).len()).sum();
        assert_eq!(released, 96);
    }

    #[test]
    fn pairing_goes_on_after_the_clock_is_reset() {
        let mut frames = in_time_order(&[9000, 9050, 9100, 9150, 9200, 9250], &[9000]);
        frames.extend(in_time_order(&[0, 50], &[0, 50]));
        assert_eq!(run(&frames).0, [(9000, 9000), (0, 0), (50, 50)]);
    }
}
