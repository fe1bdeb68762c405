//! Whether a frame's stamp can be believed, to judge by the frames of its camera before and after it.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

/// No transport holds one camera's frames up for longer, so a greater difference is one between clocks.
pub(super) const LONGEST_DELAY_NS: i128 = 1_000_000_000;
/// From 10,000 frames a second to one in ten seconds.
const CAMERA_PERIODS_NS: RangeInclusive<i128> = 100_000..=10_000_000_000;
/// Two frames of a steady camera that are this near, and within a quarter period, claim one moment.
const SAME_MOMENT_NS: i128 = 10_000_000;
/// A difference counts once it is this many times the median deviation.
const DEVIATIONS: i128 = 4;
/// This many frames in view that agree, or that fail to advance, are no accident.
const QUORUM: usize = 3;

/// What is known of when a frame was taken, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    /// Its place among its camera's frames.
    pub index: i128,
    pub stamp: i128,
    pub log: Option<i128>,
}

impl Times {
    pub(crate) fn delay(&self) -> Option<i128> {
        Some(self.log? - self.stamp)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Sound,
    /// The camera's clock was set, and goes on from here.
    Stepped,
    Wild,
    /// This stamp or the one so many frames on is wild, and nothing tells which.
    Tied(usize),
    /// The stamps around here tell nothing.
    Senseless,
}

/// The middle of some values, and their median distance from it.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub median: i128,
    pub deviation: i128,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = i128>) -> Option<Self> {
        let middle = |values: &mut [i128]| *values.select_nth_unstable((values.len() - 1) / 2).1;
        let mut values = Some(Vec::from_iter(values)).filter(|values| !values.is_empty())?;
        let median = middle(&mut values);
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        Some(Self { median, deviation: middle(&mut values) })
    }

    pub(crate) fn of_delays(frames: &[Times]) -> Option<Self> {
        Self::of(frames.iter().filter_map(Times::delay))
    }
}

/// The usual advance of a clock from frame to frame. Steps over two frames count too, as they pass a wild one.
fn period(frames: &[Times], clock: impl Fn(&Times) -> Option<i128>) -> Option<Spread> {
    let step = |run: &[Times]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        Some((clock(last)? - clock(first)?) / (last.index - first.index)).filter(|&step| step > 0)
    };
    Spread::of(frames.windows(2).chain(frames.windows(3)).filter_map(step))
}

/// Whether transport cannot explain that two delays of logging differ: it takes no longer than
/// [`LONGEST_DELAY_NS`], and no frame is logged before it is taken.
pub(super) fn is_between_clocks(longer: i128, shorter: i128, period: i128) -> bool {
    longer - shorter > LONGEST_DELAY_NS || longer >= 0 && 2 * shorter < -period
}

/// The frame in question, which is the first of `ahead`, among its neighbors.
pub struct Evidence<'a> {
    /// The latest frames that were believed.
    past: &'a [Times],
    ahead: &'a [Times],
    period: Spread,
    /// `None` without times of logging that advance.
    pub log_period: Option<i128>,
}

impl<'a> Evidence<'a> {
    pub fn new(past: &'a [Times], ahead: &'a [Times]) -> Self {
        let all = [past, ahead].concat();
        Self {
            past,
            ahead,
            period: period(&all, |times| Some(times.stamp)).unwrap_or(Spread { median: 1, deviation: 0 }),
            log_period: period(&all, |times| times.log).map(|period| period.median),
        }
    }

    /// The usual case, which one frame ahead settles.
    pub fn is_plain(&self) -> bool {
        matches!((self.past, self.ahead), ([_, _, .., last], [head, next, ..])
            if last.index + 1 == head.index && self.on_beat(last, head) && self.on_beat(head, next))
    }

    /// Whether the log runs at the stamps' rate. That of a converted or replayed bag need not.
    pub(crate) fn log_keeps_time(&self) -> bool {
        self.log_period.is_some_and(|period| 4 * (period - self.period.median).abs() < period)
    }

    /// How long after their stamps this frame and the next ones of its clock were logged.
    pub(crate) fn delay(&self) -> Option<i128> {
        let of_its_clock = |later: &&Times| self.off_beat(&self.ahead[0], later).abs() < LONGEST_DELAY_NS;
        let delays = Spread::of(self.ahead.iter().filter(of_its_clock).filter_map(Times::delay))?;
        self.log_keeps_time().then_some(delays.median)
    }

    /// How many frames, from the first, are out of order, and lack nothing once they are sorted.
    pub(crate) fn shuffled(&self) -> Option<usize> {
        (2..=self.ahead.len()).filter(|_| !self.is_senseless()).find(|&count| {
            let mut stamps: Vec<_> = self.ahead[..count].iter().map(|times| times.stamp).collect();
            stamps.sort_unstable();
            let is_moved = stamps[0] != self.ahead[0].stamp;
            let sorted = self.ahead.iter().zip(stamps).map(|(times, stamp)| Times { stamp, ..*times });
            let before = self.past.last().copied().into_iter();
            let run: Vec<_> = before.chain(sorted).chain(self.ahead.get(count).copied()).collect();
            is_moved && run.len() > count && run.windows(2).all(|two| self.on_beat(&two[0], &two[1]))
        })
    }

    /// Whether the first `count` frames were logged at the camera's own beat, so that none was held up.
    pub(crate) fn came_evenly(&self, count: usize) -> bool {
        let frames = Vec::from_iter(self.past.last().into_iter().chain(&self.ahead[..count]));
        frames.windows(2).all(|two| {
            let step = two[1].log.zip(two[0].log).map(|(second, first)| second - first);
            step.is_none_or(|step| 4 * (step - self.period.median).abs() < self.period.median)
        })
    }

    /// `is_adrift` says that this camera's clock has left the other's, so that any step may be its return.
    pub fn verdict(&self, is_adrift: bool) -> Verdict {
        match self.past.last() {
            _ if self.is_senseless() => Verdict::Senseless,
            _ if self.log_contradicts() => Verdict::Wild,
            Some(last) if self.ahead[0].stamp <= last.stamp + self.same_moment() => self.of_step_back(last),
            Some(last) if self.ends_a_wild_run(last) => Verdict::Wild,
            last => self.of_contest().unwrap_or_else(|| match last {
                Some(last) if self.has_leapt(last, is_adrift) => Verdict::Stepped,
                _ => Verdict::Sound,
            }),
        }
    }

    /// Whether stamps that told nothing are a clock again, and not just in order by chance.
    pub(crate) fn is_clock(&self) -> bool {
        let [head, next, ..] = self.ahead else { return false };
        let drift = next.delay().zip(head.delay()).map(|(second, first)| (second - first).abs());
        drift.zip(self.log_period).is_some_and(|(drift, period)| 2 * drift < period)
            || self.support(0) > QUORUM && CAMERA_PERIODS_NS.contains(&self.period.median)
    }

    /// Whether two stamps are as far apart as the frames between them take.
    fn on_beat(&self, first: &Times, second: &Times) -> bool {
        2 * self.off_beat(first, second).abs() < self.period.median
    }

    fn off_beat(&self, first: &Times, second: &Times) -> i128 {
        second.stamp - first.stamp - (second.index - first.index) * self.period.median
    }

    fn has_beat(&self) -> bool {
        let steps = self.ahead.windows(2);
        let even = steps.clone().filter(|two| 4 * self.off_beat(&two[0], &two[1]).abs() < self.period.median);
        2 * even.count() >= steps.len()
    }

    fn same_moment(&self) -> i128 {
        let is_steady = DEVIATIONS * self.period.deviation < self.period.median;
        if is_steady { SAME_MOMENT_NS.min(self.period.median / 4) } else { 0 }
    }

    /// How many of the frames in view share the beat of the one at `at`.
    fn support(&self, at: usize) -> usize {
        self.ahead.iter().filter(|other| self.on_beat(&self.ahead[at], other)).count() - 1
    }

    fn is_senseless(&self) -> bool {
        let steps = self.ahead.windows(2);
        let stumbles = steps.clone().filter(|two| two[1].stamp <= two[0].stamp).count();
        let stand =
            stumbles == steps.len() && (stumbles > 0 && self.past.is_empty() || self.ahead[0].stamp == 0);
        let has_log = self.log_period.is_some();
        let is_no_clock =
            has_log && !self.log_keeps_time() && !CAMERA_PERIODS_NS.contains(&self.period.median);
        // With a log to go by, a false alarm costs less.
        let stumble = stumbles + usize::from(has_log) >= QUORUM && !self.has_beat();
        stand && self.ahead[0].log.is_some() || is_no_clock || stumble
    }

    /// Whether the stamp differs from its time of logging as its neighbors' don't, and no delay explains it.
    fn log_contradicts(&self) -> bool {
        let (head, others) = (&self.ahead[0], [self.past, &self.ahead[1..]].concat());
        let (Some(delay), Some(usual)) = (head.delay(), Spread::of_delays(&others)) else { return false };
        let neighbors = || self.past.last().into_iter().chain(self.ahead.get(1));
        let is_other = |other: i128| 2 * (delay - other).abs() > self.period.median;
        let is_alone = neighbors().any(|neighbor| !self.on_beat(neighbor, head))
            && neighbors().filter_map(Times::delay).all(is_other)
            && others.iter().filter_map(Times::delay).filter(|&other| !is_other(other)).count() < QUORUM;
        let starts_ahead = self.past.is_empty() && is_between_clocks(usual.median, delay, self.period.median);
        (is_alone || starts_ahead)
            && self.log_keeps_time()
            && is_other(usual.median)
            && (delay - usual.median).abs() > DEVIATIONS * usual.deviation
    }

    fn of_step_back(&self, last: &Times) -> Verdict {
        let returns =
            self.ahead[1..].iter().any(|later| 2 * self.off_beat(last, later) > -self.period.median);
        let is_repeat = 2 * (last.stamp - self.ahead[0].stamp) < self.period.median;
        match returns || self.support(0) == 0 || is_repeat && self.delay_step(last).is_none() {
            true => Verdict::Wild,
            false => Verdict::Stepped,
        }
    }

    /// Wild stamps that lag by a few periods pass the last sound one before the beat returns.
    fn ends_a_wild_run(&self, last: &Times) -> bool {
        let head = &self.ahead[0];
        head.index > last.index + 1
            && self.same_moment() > 0
            && 2 * self.off_beat(last, head) < -self.period.median
            && self.ahead.iter().any(|later| self.on_beat(last, later))
    }

    /// Later frames may claim this one's time or an earlier one. Then the better supported stamp holds.
    fn of_contest(&self) -> Option<Verdict> {
        let (head, last, margin) = (&self.ahead[0], self.past.last(), self.same_moment());
        let is_rival = |at: &usize| {
            let stamp = self.ahead[*at].stamp;
            stamp <= head.stamp + margin && last.is_none_or(|last| stamp > last.stamp + margin)
        };
        let rank = |at: usize| {
            let (times, support) = (&self.ahead[at], self.support(at));
            let lasts = support >= QUORUM && self.on_beat(times, &self.ahead[self.ahead.len() - 1]);
            (last.is_some_and(|last| self.on_beat(last, times)), lasts, support)
        };
        let rivals = (1..self.ahead.len()).filter(is_rival);
        let rival = rivals.clone().max_by_key(|&at| rank(at))?;
        let order = match (last, self.ahead) {
            // One frame too many: sorting by time has brought a wild stamp here. Only the exact beat tells.
            (Some(last), [_, twin, next, ..])
                if rival == 1 && twin.stamp != head.stamp && rank(0).0 && self.on_beat(twin, next) =>
            {
                let [ours, theirs] =
                    [head, twin].map(|times| (times.stamp - last.stamp - self.period.median).abs());
                let is_clear = (ours - theirs).abs() > DEVIATIONS * self.period.deviation;
                if is_clear { theirs.cmp(&ours) } else { Ordering::Equal }
            }
            _ => rank(0).cmp(&rank(rival)),
        };
        match order {
            Ordering::Greater => None,
            Ordering::Equal if rivals.count() == 1 => Some(Verdict::Tied(rival)),
            _ => Some(Verdict::Wild),
        }
    }

    /// The usual delay of logging before and after this frame, if the stamps' step has changed it for good.
    fn delay_step(&self, last: &Times) -> Option<(i128, i128)> {
        let (before, after) = (Spread::of_delays(self.past)?, Spread::of_delays(self.ahead)?);
        let (change, here) = (after.median - before.median, self.ahead[0].delay()? - last.delay()?);
        let noise = (DEVIATIONS * before.deviation.max(after.deviation)).max(self.period.median / 2);
        let is_step = change.abs() > noise && 2 * (here - change).abs() < change.abs();
        (is_step && self.log_keeps_time() && self.ahead[0].log > last.log)
            .then_some((before.median, after.median))
    }

    /// Whether a gap in the stamps is the clock's doing. A recorder that catches up by dropping frames
    /// shortens its delay too.
    fn has_leapt(&self, last: &Times, is_adrift: bool) -> bool {
        let head = &self.ahead[0];
        let was_silent = head.index - last.index > 2;
        !self.on_beat(last, head)
            && self.delay_step(last).is_some_and(|(before, after)| {
                is_adrift || was_silent || is_between_clocks(before, after, self.period.median)
            })
    }
}
