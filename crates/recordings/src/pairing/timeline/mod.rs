//! Puts the frames of a recording's cameras on one line of time, whatever their stamps do.
//!
//! A stamp is believed if its neighbors bear it out, and a wild one costs its frame. Where the stamps
//! tell nothing, or one camera's clock leaves the other's, the time of logging places the frames.

mod evidence;
mod lane;
#[cfg(test)]
mod tests;

use lane::Lane;
use vergence_core::source::{Side, Witness};

/// Where a frame belongs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// On the line that both cameras share.
    pub line_ns: u64,
    /// Its stamp, or what that should have been.
    pub time_ns: u64,
    /// Whether the time of logging put it there.
    pub by_log: bool,
}

impl Place {
    pub(crate) fn as_stamped(time_ns: u64) -> Self {
        Self { line_ns: time_ns, time_ns, by_log: false }
    }

    /// Where a clock was set and no log tells when, the line is a guess, so the stamps must agree too.
    pub(crate) fn can_pair(self, other: Self, tolerance_ns: u64) -> bool {
        self.by_log || other.by_log || self.time_ns.abs_diff(other.time_ns) <= tolerance_ns
    }
}

pub(super) struct Timeline<T> {
    /// Left, right, and frames of both views.
    lanes: [Lane<T>; 3],
}

impl<T> Timeline<T> {
    pub(super) fn new() -> Self {
        Self { lanes: std::array::from_fn(|_| Lane::new()) }
    }

    /// Takes a frame, and returns those of its camera that are judged now. One with no place is wild.
    pub(super) fn push(
        &mut self,
        side: Side,
        time_ns: u64,
        witness: Witness,
        frame: T,
    ) -> Vec<(Option<Place>, T)> {
        let (lane, _) = self.lanes(side);
        let log = match witness {
            Witness::Paired => return vec![(Some(lane.place_next(time_ns)), frame)],
            Witness::None if side == Side::Both => return vec![(Some(Place::as_stamped(time_ns)), frame)],
            Witness::None => None,
            Witness::Logged(log_ns) => Some(log_ns.into()),
        };
        lane.push(time_ns.into(), log, frame);
        self.release(side, false)
    }

    /// Judges the rest of a camera's frames, because no more will come.
    pub(super) fn flush(&mut self, side: Side) -> Vec<(Option<Place>, T)> {
        self.release(side, true)
    }

    /// What is new to say of a camera. Each continues a sentence that starts with its name.
    pub(super) fn take_notices(&mut self, side: Side) -> Vec<String> {
        std::mem::take(&mut self.lanes(side).0.notices)
    }

    fn release(&mut self, side: Side, ended: bool) -> Vec<(Option<Place>, T)> {
        let (lane, other) = self.lanes(side);
        std::iter::from_fn(|| lane.judge_next(other, ended)).collect()
    }

    /// A side's lane, and the one that it is paired with. For both views that is one without frames.
    fn lanes(&mut self, side: Side) -> (&mut Lane<T>, &mut Lane<T>) {
        let [left, right, both] = &mut self.lanes;
        match side {
            Side::Left => (left, right),
            Side::Right => (right, left),
            Side::Both => (both, left),
        }
    }
}
