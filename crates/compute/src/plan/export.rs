//! The buffers that leave with a frame's results, and what they are wanted for.

use std::marker::PhantomData;
use std::ops::Range;

use super::{BufId, Plan};

/// Keeps each exported buffer aligned for its elements and for the copy engine.
const ALIGN_BYTES: usize = 256;

/// A set of purposes, one to a bit. The plan's author says what each stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand(pub u32);

impl Demand {
    /// Whether the sets share a purpose.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The purposes of both.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The name under which a stage exports a buffer of `T`, and under which results find it.
#[derive(Clone, Copy)]
pub struct Port<T> {
    /// Unique in its plan.
    pub name: &'static str,
    /// The buffer is exported when any of these is asked for.
    pub demand: Demand,
    element: PhantomData<T>,
}

impl<T> Port<T> {
    /// A port that serves `demand`.
    pub const fn new(name: &'static str, demand: Demand) -> Self {
        Self { name, demand, element: PhantomData }
    }
}

/// A buffer bound to a [`Port`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Export {
    /// The port's name.
    pub name: &'static str,
    /// What the port serves.
    pub demand: Demand,
    /// What leaves through it.
    pub buffer: BufId,
    /// See [`Plan::hurry`].
    pub is_hurried: bool,
}

impl Plan {
    /// Has an export leave as soon as it is done, so that the host can [work on it](crate::executor::Executor::peek)
    /// while a GPU goes on with the frame.
    pub fn hurry<T>(&mut self, port: Port<T>) {
        self.exports.iter_mut().for_each(|export| export.is_hurried |= export.name == port.name);
    }

    /// Each export, with the place of its packed rows in a result's block.
    pub fn layout(&self) -> impl Iterator<Item = (&Export, Range<usize>)> {
        self.exports.iter().scan(0, |next, export| {
            let place = *next..*next + self.buffers[export.buffer.0].storage().pixels();
            *next = place.end.next_multiple_of(ALIGN_BYTES);
            Some((export, place))
        })
    }

    /// The length of a result's block.
    pub fn result_bytes(&self) -> usize {
        self.layout().last().map_or(0, |(_, place)| place.end)
    }
}
