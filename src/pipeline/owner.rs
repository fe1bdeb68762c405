//! The owner thread: it takes pairs from the channels in turn, gives them to its session, and replies.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use crossbeam_channel::{Receiver, TryRecvError};
use vergence_core::threads::Signal;
use vergence_recordings::pairing::Pair;
use vergence_recordings::pairing::lead::Need;
use vergence_recordings::pairing::status::Ticket;

use super::channel::{Channel, Reply};
use super::control::Request;
use crate::session::{Images, Job, Session, is_fatal};
use crate::{Error, Outputs, Result};

/// How long a closing pipeline waits for a consumer that holds every result buffer.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

/// A pair that has yet to get its reply.
struct Pending {
    channel: Rc<Channel>,
    /// With [`Error::Busy`] for results while the session has the pair.
    reply: Reply,
    ticket: Ticket,
    is_submitted: bool,
}

pub(super) struct Owner<'a> {
    session: &'a mut Session,
    channels: VecDeque<Rc<Channel>>,
    /// In the order in which they were taken, which is that of the replies.
    pending: VecDeque<Pending>,
    opened: u64,
    requests: Receiver<Request>,
    bell: Receiver<()>,
    closed: Signal,
    /// Raised to end without draining.
    abandoned: Signal,
}

impl<'a> Owner<'a> {
    pub fn new(
        session: &'a mut Session,
        requests: Receiver<Request>,
        bell: Receiver<()>,
        closed: Signal,
        abandoned: Signal,
    ) -> Self {
        let (channels, pending) = Default::default();
        Self { session, channels, pending, opened: 0, requests, bell, closed, abandoned }
    }

    pub fn run(&mut self) -> Result<()> {
        while !self.abandoned.is_raised() {
            // Read first: whatever was sent before the closing is then seen below.
            let closed = self.closed.is_raised();
            while let Ok(request) = self.requests.try_recv() {
                self.obey(request)?;
            }
            if let Some((channel, pair, ticket)) = self.next_pair() {
                self.start(channel, pair, ticket)?;
            } else if let Some(oldest) = self.pending.pop_front() {
                self.reply(oldest)?;
            } else if !self.session.has_room()
                && self.channels.iter().any(|channel| channel.drop_stale_reply())
            {
                continue;
            } else if !closed {
                self.bell.recv().ok();
            } else if self.channels.iter().all(|channel| !channel.fed && channel.pairs.is_empty())
                || self.bell.recv_timeout(DRAIN_PATIENCE).is_err() && self.is_held_up()
            {
                break;
            }
        }
        self.session.finish()
    }

    /// Whether pairs are waiting, which in an idle engine means that a consumer holds them up.
    fn is_held_up(&self) -> bool {
        self.channels.iter().any(|channel| !channel.pairs.is_empty())
    }

    fn obey(&mut self, request: Request) -> Result<()> {
        let (outcome, answer) = match request {
            Request::Open(mut channel) => {
                channel.sequence = self.opened;
                self.opened += 1;
                self.channels.push_back(Rc::new(channel));
                let channels = &self.channels;
                self.session
                    .retain_sequences(|sequence| channels.iter().any(|open| open.sequence == sequence));
                return Ok(());
            }
            Request::Work(work, answer) => (work(self.session), answer),
        };
        match outcome {
            Err(error) if is_fatal(&error) => return Err(error),
            outcome => answer.send(outcome).ok(),
        };
        Ok(())
    }

    /// Takes the next pair that the engine has room for, and forgets the channels that have ended.
    fn next_pair(&mut self) -> Option<(Rc<Channel>, Pair, Ticket)> {
        for _ in 0..self.channels.len() {
            let channel = self.channels.pop_front()?;
            if !channel.has_consumer() {
                continue;
            }
            let pending =
                self.pending.iter().filter(|pending| Rc::ptr_eq(&pending.channel, &channel)).count();
            let next = match self.session.has_room() && channel.has_room_beside(pending) {
                true => channel.pairs.try_recv(),
                false if channel.has_ended() => Err(TryRecvError::Disconnected),
                false => Err(TryRecvError::Empty),
            };
            // It stays while it has pairs pending, so that it outlives the note of a failure.
            if pending > 0 || !matches!(next, Err(TryRecvError::Disconnected)) {
                self.channels.push_back(channel.clone());
            }
            if let Ok((pair, ticket)) = next {
                return Some((channel, pair, ticket));
            }
        }
        None
    }

    fn start(&mut self, channel: Rc<Channel>, pair: Pair, ticket: Ticket) -> Result<()> {
        let Pair { index, time_ns, skew_ns, name, images, .. } = pair;
        let index = if channel.renumbered { self.session.taken() } else { index };
        let unseen = match channel.lead_with(index).map(|lead| lead.need(index)) {
            None => None,
            Some(Need::Glance) => Some(Outputs::GLANCE),
            Some(Need::Everything) => Some(self.session.selected()),
            Some(Need::Nothing) => {
                ticket.skip();
                return Ok(());
            }
        };
        let submitted = match images.map(Images::new) {
            Err(undecoded) => Err(undecoded),
            Ok(images) => {
                self.session.turn_to(channel.sequence)?;
                match self.session.submit(Job {
                    images,
                    time_ns,
                    #[cfg(feature = "results")]
                    skew_ns,
                    index,
                    unseen,
                }) {
                    Err(error) if is_fatal(&error) => return Err(error),
                    submitted => submitted,
                }
            }
        };
        let (is_submitted, results) = (submitted.is_ok(), submitted.and(Err(Error::Busy)));
        let (latency, engine_time) = Default::default();
        let reply = Reply { index, time_ns, skew_ns, name, latency, engine_time, results };
        self.pending.push_back(Pending { channel, reply, ticket, is_submitted });
        Ok(())
    }

    fn reply(&mut self, Pending { channel, mut reply, ticket, is_submitted }: Pending) -> Result<()> {
        if is_submitted {
            let (results, engine_time) = self.session.collect()?;
            (reply.results, reply.engine_time) = (Ok(results), engine_time);
        }
        channel.lead.iter().for_each(|lead| lead.narrow(!self.session.is_settled(), true));
        match channel.lead_with(reply.index) {
            Some(_) => ticket.skip(),
            None => channel.send(reply, ticket),
        }
        Ok(())
    }
}
