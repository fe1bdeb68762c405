//! From sources to decoded pairs.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use vergence_core::source::Source;
use vergence_core::threads::{Failure, Signal, guarded, spawn};
use vergence_core::{Error, Image, ImagePool, Result};

use super::clock::Clock;
use super::decode::{Backlog, Decoder};
use super::intake::{Feed, Intake, TICK};
use super::lead::Lead;
use super::pace::Pace;
use super::pairer::Pairer;
use super::queue::{Overload, Queue};
use super::reader::Reader;
use super::selection::Selection;
use super::status::{Statistics, Status, Ticket};
use super::timeline::Timeline;

const DEFAULT_TOLERANCE_NS: u64 = 10_000_000;
/// How many frames of one camera wait for the other. Bags may interleave their topics coarsely.
const WAITING_LIVE: usize = 8;
const WAITING_RECORDED: usize = 64;
/// Two keep up with compressed cameras; more would only decode frames that get replaced.
const LIVE_DECODERS: usize = 2;
const MOST_DECODERS: usize = 16;
/// [`Pairs::peek`] gives up after this many failed pairs.
const MOST_PEEKED: usize = 100;
/// It also gives up on cameras that have made no pair after this long.
const FIRST_PAIR: Duration = Duration::from_secs(10);
/// A recording's length comes from its header or its index, and may be nonsense.
const MOST_PAIRS_BELIEVED: u64 = 100_000_000;
/// How long shutting down waits for a source that is stuck in `read`.
const READER_GRACE: Duration = Duration::from_secs(3);

/// How one image holds both views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// The left view is the left half.
    #[default]
    SideBySide,
    /// The left view is the upper half.
    Stacked,
}

/// How frames become pairs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PairOptions {
    /// How far apart a pair's frames may be; 10 ms by default. Half a frame period is the limit
    /// whatever this says.
    pub tolerance_ns: u64,
    /// How frames of [`Side::Both`](crate::source::Side) are split.
    pub layout: Layout,
    /// Which pairs to deliver.
    pub selection: Selection,
    /// Plays a recording at its own pace, dropping pairs as with cameras.
    pub realtime: bool,
    /// Threads that decode. 0, the default, picks a number.
    pub decoders: usize,
    /// Tells the time for latencies, stalls and pacing.
    pub clock: Clock,
}

impl Default for PairOptions {
    fn default() -> Self {
        Self {
            tolerance_ns: DEFAULT_TOLERANCE_NS,
            layout: Layout::default(),
            selection: Selection::default(),
            realtime: false,
            decoders: 0,
            clock: Clock::Real,
        }
    }
}

/// A left and a right frame of the same moment.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pair {
    /// Its position among all the pairs, selected or not.
    pub index: u64,
    /// The left frame's capture time.
    pub time_ns: u64,
    /// The right frame's capture time, minus the left one's.
    pub skew_ns: i64,
    /// The left frame's name, if it has one.
    pub name: Option<String>,
    /// Left and right, or why they could not be decoded.
    pub images: Result<(Image, Image)>,
}

impl Pair {
    /// Frames that were taken at one time, and have no name.
    pub fn new(index: u64, time_ns: u64, left: Image, right: Image) -> Self {
        Self { index, time_ns, skew_ns: 0, name: None, images: Ok((left, right)) }
    }

    /// What messages call it.
    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("pair {}", self.index))
    }
}

/// Ends the reading of sources, from any thread. Pairs already read still come out.
#[derive(Clone, Debug)]
pub struct Stopper(pub Signal);

impl Stopper {
    /// Asks for the end, and returns at once.
    pub fn stop(&self) {
        self.0.raise();
    }
}

/// The pairs of some [`Source`]s: read, matched by time, selected and decoded on threads of their own.
///
/// Dropping it stops and joins those threads.
pub struct Pairs {
    decoded: Receiver<(Pair, Ticket)>,
    peeked: VecDeque<(Pair, Ticket)>,
    expected: Option<u64>,
    live: bool,
    started: Signal,
    /// What a full queue does: with cameras, the newest pair wins.
    pub overload: Overload,
    /// Under [`Overload::Newest`], how many more pairs the consumer gets.
    pub remaining: Option<u64>,
    /// The pairs of other runs that an engine must see too.
    pub lead: Lead,
    /// Set it to have cameras capture into that pool.
    pub pool: Arc<OnceLock<ImagePool>>,
    failure: Failure,
    /// Last, so that the threads find the queue above closed.
    crew: Crew,
}

impl Pairs {
    /// Starts reading. Give one source for each camera, or one that yields both.
    ///
    /// # Errors
    ///
    /// If the selection is impossible, or cameras are mixed with recordings.
    pub fn open(sources: Vec<Box<dyn Source>>, options: PairOptions) -> Result<Self> {
        let PairOptions { tolerance_ns, layout, mut selection, realtime, decoders, clock } = options;
        selection.validate()?;
        let live = all_live(&sources)?;
        let overload = if live || realtime { Overload::Newest } else { Overload::Block };
        let length = sources.iter().map(|source| source.pairs()).min().flatten();
        let length = length.filter(|&length| length <= MOST_PAIRS_BELIEVED);
        let expected = length.map(|length| selection.among(length)).or(selection.count.filter(|_| live));
        let remaining = selection.count.take_if(|_| overload == Overload::Newest);
        let decoders = match (decoders, overload) {
            (0, Overload::Newest) => LIVE_DECODERS,
            (0, Overload::Block) => thread::available_parallelism().map_or(1, usize::from).min(MOST_DECODERS),
            (asked, _) => asked,
        };

        let (raw, backlog) = Queue::new(overload, 2);
        let (out, decoded) = Queue::new(overload, 2);
        let (status, stop) = (Status::new(clock), Signal::default());
        let mut pairs = Self {
            decoded,
            peeked: VecDeque::new(),
            expected,
            live,
            started: Signal::default(),
            overload,
            remaining,
            lead: Lead::new(selection.clone(), overload == Overload::Block && expected != Some(0)),
            pool: Arc::default(),
            failure: Failure::default(),
            crew: Crew {
                readers: Vec::new(),
                others: Vec::new(),
                status: status.clone(),
                stop: stop.clone(),
            },
        };
        let backlog = Arc::new(Mutex::new(Backlog { pairs: backlog, last_taken: None }));
        let decoder = Decoder { backlog, out, layout, pool: pairs.pool.clone() };
        let mut intake = Intake {
            feeds: sources.into_iter().map(|source| pairs.start_reader(source)).collect::<Result<_>>()?,
            live,
            pace: realtime.then(|| Pace::new(pairs.started.clone())),
            tolerance_ns,
            timeline: Timeline::new(),
            pairer: Pairer::new(tolerance_ns, if live { WAITING_LIVE } else { WAITING_RECORDED }),
            selection,
            lead: pairs.lead.clone(),
            out: raw,
            status,
            stop,
            position: 0,
            newest_ns: None,
            misses: Default::default(),
        };
        let failure = pairs.failure.clone();
        // The failure is noted while the intake still holds its queue open.
        pairs.crew.others.push(spawn("pair", move || failure.note(guarded("pairing", || intake.run())))?);
        for decoder in std::iter::repeat_n(decoder, decoders) {
            pairs.crew.others.push(spawn("decode", move || decoder.run())?);
        }
        Ok(pairs)
    }

    fn start_reader(&mut self, source: Box<dyn Source>) -> Result<Feed> {
        let Crew { status, stop, readers, .. } = &mut self.crew;
        let (name, (reports, received)) = (source.name(), bounded(2));
        let reader = Reader {
            source,
            reports,
            pool: self.pool.clone(),
            status: status.clone(),
            stop: stop.clone(),
            outages: 0,
        };
        readers.push((name.clone(), spawn("read", move || reader.run())?));
        Ok(Feed::new(name, received, status.now_ns()))
    }

    /// Waits for the next pair. `None` is the end, where a notice tells of any unpaired frames.
    ///
    /// # Errors
    ///
    /// If a recording broke off, or a thread panicked. The pairs before that come first.
    pub fn read(&mut self) -> Result<Option<Pair>> {
        if self.remaining == Some(0) {
            return Ok(None);
        }
        let Some((pair, ticket)) = self.next_delivered()? else {
            self.status()
                .statistics()
                .unpaired_text()
                .into_iter()
                .for_each(|text| self.status().notice(text));
            return Ok(None);
        };
        self.remaining = self.remaining.map(|remaining| remaining - 1);
        ticket.settle(pair.images.is_ok());
        Ok(Some(pair))
    }

    /// Without an engine, there is no use for a lead-in.
    fn next_delivered(&mut self) -> Result<Option<(Pair, Ticket)>> {
        self.lead.end();
        loop {
            match self.next_with_ticket()? {
                Some((pair, ticket)) if !self.lead.delivers(pair.index) => ticket.skip(),
                next => return Ok(next),
            }
        }
    }

    /// The next pair, which may be of the lead-in, and its entry in the books.
    pub fn next_with_ticket(&mut self) -> Result<Option<(Pair, Ticket)>> {
        if self.live {
            // What was peeked at has gone stale while the engine started.
            self.peeked.retain(|_| self.decoded.is_empty());
        }
        let next = self.peeked.pop_front().or_else(|| self.decoded.recv().ok());
        self.started.raise();
        next.map_or_else(|| self.failure.check().map(|()| None), |next| Ok(Some(next)))
    }

    /// Waits for the first pair that decodes, and leaves it in the stream. It tells the size and
    /// format for a [`Config`](crate::Config). `None` if there are no pairs.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read), and the first pair's error if no pair decodes. Cameras that make no
    /// pair within ten seconds give an [`Error::Frame`], after which it may be called again.
    pub fn peek(&mut self) -> Result<Option<(&Image, &Image)>> {
        while self.peeked.back().is_none_or(|(pair, _)| pair.images.is_err())
            && self.peeked.len() < MOST_PEEKED
        {
            if !self.peeked.is_empty() {
                self.started.raise();
            }
            let Some(next) = self.wait_for_pair()? else { break };
            self.peeked.push_back(next);
        }
        let images = || self.peeked.iter().map(|(pair, _)| pair.images.as_ref());
        match images().find(Result::is_ok).or_else(|| images().next()) {
            Some(Ok((left, right))) => Ok(Some((left, right))),
            Some(Err(error)) => Err(error.clone()),
            None => self.failure.check().map(|()| None),
        }
    }

    /// The time of the first pair that was [peeked](Self::peek) at, and not yet read.
    #[cfg(feature = "files")]
    pub(crate) fn peeked_time_ns(&self) -> Option<u64> {
        self.peeked.front().map(|(pair, _)| pair.time_ns)
    }

    fn wait_for_pair(&self) -> Result<Option<(Pair, Ticket)>> {
        let status = self.status();
        let deadline_ns = status.now_ns() + FIRST_PAIR.as_nanos() as u64;
        loop {
            match self.decoded.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
            if self.live
                && status.now_ns() > deadline_ns
                && let Statistics { pairs: 0, skipped: 0, unpaired, .. } = status.statistics()
            {
                let notices: String = status.notices().iter().map(|notice| format!("\n{notice}")).collect();
                return Err(Error::Frame(format!(
                    "the cameras gave no pair in {FIRST_PAIR:?}, and {unpaired} single frames; check that \
                     both deliver frames, within ‹tolerance_ms› of each other{notices}"
                )));
            }
        }
    }

    /// How many pairs there should be, if that is known.
    pub fn expected(&self) -> Option<u64> {
        self.expected
    }

    /// Whether the sources are cameras.
    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Counts and notices. A pipeline that [runs](super::Pipeline::run) these pairs shares them.
    pub fn status(&self) -> &Status {
        &self.crew.status
    }

    /// A way to end the stream early.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.crew.stop.clone())
    }
}

impl fmt::Debug for Pairs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairs").field("status", self.status()).finish_non_exhaustive()
    }
}

fn all_live(sources: &[Box<dyn Source>]) -> Result<bool> {
    let first = sources.first().ok_or_else(|| Error::Settings("there is no source of frames".into()))?;
    match sources.iter().find(|source| source.is_live() != first.is_live()) {
        None => Ok(first.is_live()),
        Some(other) => Err(Error::Settings(format!(
            "{} and {} cannot be paired: give two cameras or two recordings",
            first.name(),
            other.name()
        ))),
    }
}

/// The threads behind [`Pairs`].
struct Crew {
    readers: Vec<(String, JoinHandle<()>)>,
    others: Vec<JoinHandle<()>>,
    status: Status,
    stop: Signal,
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.stop.raise();
        for thread in self.others.drain(..) {
            thread.join().ok();
        }
        let deadline = Instant::now() + READER_GRACE;
        for (name, thread) in self.readers.drain(..) {
            while !thread.is_finished() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(1));
            }
            if thread.is_finished() {
                thread.join().ok();
            } else {
                self.status.notice(format!("{name} is stuck in a read; its thread ends when that returns"));
            }
        }
    }
}
