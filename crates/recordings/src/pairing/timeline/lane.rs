//! One camera's frames on the line: which clock places them, and how that is tied to the other camera's.

use std::collections::VecDeque;

use super::Place;
use super::evidence::{Evidence, LONGEST_DELAY_NS, Spread, Times, Verdict, is_between_clocks};

/// How many frames before and after a doubtful one are asked. A longer run of wild stamps is a clock's step.
const WINDOW: usize = 9;
/// Left free on the line where a clock was set back, for the frames that the other camera has before that.
const SEAM_NS: i128 = 1_000_000_000;
/// A clock that is held to the log is pulled by one part in this many: more than clocks drift, and too
/// little to follow a recorder's stall.
const SLEW: i128 = 1000;

/// What the user should know of a camera's stamps.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Wild,
    Senseless,
    OtherClock,
}

struct Waiting<T> {
    times: Times,
    /// Set if it was judged with an earlier frame.
    is_wild: bool,
    frame: T,
}

/// One camera's frames.
pub(super) struct Lane<T> {
    waiting: VecDeque<Waiting<T>>,
    count: i128,
    /// The latest frames that were believed, since the clock's last step.
    past: Vec<Times>,
    /// The frame before the waiting ones, and whether it was believed.
    previous: Option<(Times, bool)>,
    latest: Option<Place>,
    /// The latest that was known.
    log_period: Option<i128>,
    /// From a stamp to the line, once one was believed.
    shift: Option<i128>,
    /// Set while only the log ties this clock to the other camera's: how much later its frames are logged.
    adrift: Option<i128>,
    troubles: Vec<Trouble>,
    pub notices: Vec<String>,
}

impl<T> Lane<T> {
    pub fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            count: 0,
            past: Vec::new(),
            previous: None,
            latest: None,
            log_period: None,
            shift: None,
            adrift: None,
            troubles: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn push(&mut self, stamp: i128, log: Option<i128>, frame: T) {
        let times = Times { index: self.count, stamp, log };
        self.waiting.push_back(Waiting { times, is_wild: false, frame });
        self.count += 1;
    }

    /// For frames whose partners have the same stamps in the same order.
    pub(crate) fn place_next(&mut self, time_ns: u64) -> Place {
        let line_ns = self.latest.map_or(time_ns, |latest| {
            let step_ns = time_ns.checked_sub(latest.time_ns).filter(|&step_ns| step_ns > 0);
            latest.line_ns.saturating_add(step_ns.unwrap_or(SEAM_NS as u64))
        });
        *self.latest.insert(Place { line_ns, time_ns, by_log: false })
    }

    /// The oldest waiting frame and its place, once enough later ones have come to judge it.
    pub(crate) fn judge_next(&mut self, other: &mut Self, ended: bool) -> Option<(Option<Place>, T)> {
        let (past, mut ahead) = (self.past.clone(), self.ahead());
        let is_plain = !self.waiting.front()?.is_wild && Evidence::new(&past, &ahead).is_plain();
        let was_senseless = self.previous.is_some_and(|(_, believed)| !believed)
            && self.latest.is_some_and(|latest| latest.by_log);
        if !is_plain {
            if !ended && ahead.len() < WINDOW {
                return None;
            }
            if !was_senseless {
                self.untangle(&Evidence::new(&past, &ahead));
                ahead = self.ahead();
            }
        }
        let evidence = Evidence::new(&past, &ahead);
        let Waiting { times, is_wild, frame } = self.waiting.pop_front()?;
        let stands = self.previous.is_some_and(|(previous, _)| previous.stamp == times.stamp);
        self.log_period = evidence.log_period.or(self.log_period);
        let verdict = if is_plain {
            Verdict::Sound
        } else if is_wild {
            Verdict::Wild
        } else if was_senseless && !evidence.is_clock() {
            Verdict::Senseless
        } else {
            evidence.verdict(self.adrift.is_some())
        };
        let place = match verdict {
            Verdict::Sound | Verdict::Stepped => {
                self.keep_up(other, verdict, &evidence, times);
                Some(self.believe(times))
            }
            Verdict::Wild if !(stands || was_senseless || times.stamp == 0 && self.shift.is_some()) => None,
            Verdict::Wild | Verdict::Senseless => self.place_by_log(other, &ahead),
            Verdict::Tied(rival) => {
                self.waiting[rival - 1].is_wild = true;
                None
            }
        };
        let believed = matches!(verdict, Verdict::Sound | Verdict::Stepped);
        if !believed {
            self.note(if place.is_some() { Trouble::Senseless } else { Trouble::Wild }, times);
        }
        (self.previous, self.latest) = (Some((times, believed)), place.or(self.latest));
        Some((place, frame))
    }

    fn ahead(&self) -> Vec<Times> {
        self.waiting.iter().map(|waiting| waiting.times).collect()
    }

    /// Frames that overtook each other are sorted. If they came evenly, their stamps may be what is mixed up.
    fn untangle(&mut self, evidence: &Evidence) {
        let Some(count) = evidence.shuffled() else { return };
        let frames = &mut self.waiting.make_contiguous()[..count];
        if evidence.came_evenly(count) {
            frames.iter_mut().for_each(|waiting| waiting.is_wild = true);
        } else if !frames[0].is_wild {
            let first = frames[0].times.index;
            frames.sort_by_key(|waiting| waiting.times.stamp);
            frames.iter_mut().zip(first..).for_each(|(waiting, index)| waiting.times.index = index);
        }
    }

    /// How long after their place on the line frames are logged.
    fn lag(&self) -> Option<i128> {
        Some(Spread::of_delays(&self.past)?.median - self.shift?)
    }

    /// Sets the shift for a frame that is believed.
    fn keep_up(&mut self, other: &mut Self, verdict: Verdict, evidence: &Evidence, head: Times) {
        let delay = evidence.delay();
        let (Some(shift), Some(&last)) = (self.shift, self.past.last()) else {
            return self.start(other, head, delay);
        };
        if verdict == Verdict::Stepped {
            let by_log =
                delay.zip(self.lag()).filter(|_| head.log > last.log).map(|(delay, lag)| delay - lag);
            let estimate = by_log.unwrap_or(last.stamp + shift + SEAM_NS - head.stamp);
            let reach = ((estimate - shift).abs() / 2).min(by_log.map_or(i128::MAX, |_| LONGEST_DELAY_NS));
            if other.shift.is_some_and(|theirs| (theirs - estimate).abs() < reach) {
                self.join(other);
            } else {
                let lead = self.lag().zip(other.lag()).map_or(0, |(ours, theirs)| ours - theirs);
                (self.shift, self.adrift) = (Some(estimate), by_log.map(|_| lead));
            }
            self.past.clear();
        } else if let Some(lead) = self.adrift {
            let most = (head.stamp - last.stamp) / SLEW;
            let error = self.lag().zip(other.lag()).map_or(0, |(ours, theirs)| ours - theirs - lead);
            self.shift = Some(shift + error.clamp(-most, most));
            if self.past.len() == WINDOW && !other.past.is_empty() {
                self.note(Trouble::OtherClock, head);
            }
        } else if let Some(theirs) = other.shift.filter(|_| other.adrift.is_none()) {
            // A clock that was set back alone may return, by a gap that takes it to the other's.
            let gap = |shift_now: i128| (head.stamp + shift_now - last.stamp - shift).abs();
            if head.stamp - last.stamp > SEAM_NS && 2 * gap(theirs) < gap(shift) {
                self.join(other);
                self.past.clear();
            }
        }
    }

    /// Sets the shift at the first frame that is believed.
    fn start(&mut self, other: &mut Self, head: Times, delay: Option<i128>) {
        let is_apart = match (other.past.last(), delay.zip(Spread::of_delays(&other.past))) {
            // Frames that are merely logged late have stamps that agree better than their times of logging.
            (Some(theirs), Some((delay, delays))) => {
                let log_gap = head.log.zip(theirs.log).map_or(0, |(ours, theirs)| (ours - theirs).abs());
                let (less, more) = (delay.min(delays.median), delay.max(delays.median));
                is_between_clocks(more, less, self.log_period.unwrap_or(0))
                    && (head.stamp - theirs.stamp).abs() > log_gap
            }
            (Some(_), None) => false,
            (None, _) => self.latest.or(other.latest).is_some(),
        };
        match delay.or(head.delay()) {
            Some(delay) if is_apart => {
                (self.shift, self.adrift) = (Some(delay - other.lag().unwrap_or(0)), Some(0));
            }
            _ => self.join(other),
        }
    }

    /// From here on, both cameras' stamps are of one clock.
    fn join(&mut self, other: &mut Self) {
        (self.shift, self.adrift, other.adrift) = (Some(other.shift.unwrap_or(0)), None, None);
    }

    fn believe(&mut self, times: Times) -> Place {
        if self.past.len() == WINDOW {
            self.past.remove(0);
        }
        self.past.push(times);
        let line_ns = unsigned(times.stamp + self.shift.unwrap_or(0));
        Place { line_ns, time_ns: unsigned(times.stamp), by_log: self.adrift.is_some() }
    }

    /// `None` if the frame was logged in a crowd: then it was held up, for who knows how long. Nor
    /// does a log serve that has not kept time with sound stamps.
    fn place_by_log(&self, other: &Self, ahead: &[Times]) -> Option<Place> {
        let mut known = [&self.past, &other.past].into_iter().filter(|past| past.len() == WINDOW);
        if known.any(|past| !Evidence::new(past, &[]).log_keeps_time()) {
            return None;
        }
        let is_alone = self.count == 1;
        let (log, room) = (ahead[0].log?, self.log_period.or(is_alone.then_some(0))? / 2);
        let line = log - self.lag().or(other.lag()).unwrap_or(0);
        let is_clear = self.latest.is_none_or(|latest| line - i128::from(latest.line_ns) >= room)
            && ahead.get(1).and_then(|next| next.log).is_none_or(|next| next - log >= room);
        let time_ns = unsigned(line - self.shift.unwrap_or(0));
        is_clear.then_some(Place { line_ns: unsigned(line), time_ns, by_log: true })
    }

    /// Each trouble is told once.
    fn note(&mut self, trouble: Trouble, Times { index, stamp, .. }: Times) {
        if self.troubles.contains(&trouble) {
            return;
        }
        self.troubles.push(trouble);
        self.notices.push(match trouble {
            Trouble::Wild => format!(
                "has a stamp that does not fit its neighbors: {:.6} s on frame {index}; such frames find no partner",
                stamp as f64 / 1e9
            ),
            Trouble::Senseless => format!(
                "has stamps that stand still or make no sense, first on frame {index}; the time of logging stands in for them"
            ),
            Trouble::OtherClock => {
                "is stamped by another clock than its partner; the time of logging ties the two together".into()
            }
        });
    }
}

fn unsigned(time: i128) -> u64 {
    time.clamp(0, u64::MAX.into()) as u64
}
