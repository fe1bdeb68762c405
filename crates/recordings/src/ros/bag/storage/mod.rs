//! The containers that ROS messages come in, behind one way to list topics and read messages.

mod bytes;
mod chunk;
mod folder;
pub(super) mod mcap;
mod part;
mod ros1;
mod salvage;
mod sqlite;
mod stream;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use chunk::unpack_message;
pub use folder::files_of_bag;
pub(crate) use folder::is_bag;
use part::Part;
use vergence_core::{Error, Result};

use super::wire::Wire;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Topic {
    pub(super) name: String,
    /// As in `sensor_msgs/Image`, for both generations of ROS.
    pub(super) type_name: String,
    pub(super) wire: Wire,
    pub(super) count: u64,
}

impl Topic {
    pub(super) fn new(name: &str, type_name: &str, wire: Wire) -> Self {
        Self { name: name.to_owned(), type_name: type_name.replace("/msg/", "/"), wire, count: 0 }
    }
}

pub struct Message {
    pub(super) wire: Wire,
    pub(super) log_time_ns: u64,
    /// Still compressed if the bag compresses single messages: see [`unpack_message`].
    pub(super) data: Vec<u8>,
}

/// The wanted messages of one file, in the order in which they were written.
trait Messages: Send {
    /// An error of the kind `UnexpectedEof` says that the file is cut off.
    fn next(&mut self) -> io::Result<Option<Message>>;

    /// How far reading has come, for people.
    fn place(&self) -> String;

    /// Where the first messages were passed over, and why.
    fn damage(&self) -> Option<&str> {
        None
    }
}

/// A bag: one file, or the files that it was split into.
pub(super) struct Storage {
    pub(super) path: PathBuf,
    /// By name.
    pub(super) topics: Vec<Topic>,
    /// What is wrong with files that had to be walked to find their topics.
    pub(super) faults: Vec<Error>,
    parts: Vec<Arc<Part>>,
}

impl Storage {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let listing = folder::list(path)?;
        let parts: Vec<_> =
            listing.files.iter().map(|file| Part::open(file).map(Arc::new)).collect::<Result<_>>()?;
        let (mut found, mut faults) = (listing.topics, Vec::new());
        if found.is_empty() {
            for part in &parts {
                let (topics, fault) = part.survey();
                found.extend(topics);
                faults.extend(fault);
            }
        }
        // One topic has an entry for each publisher and each file.
        let mut topics = BTreeMap::<String, Topic>::new();
        for topic in found {
            let merged = topics.entry(topic.name.clone()).or_insert(Topic { count: 0, ..topic });
            merged.count = merged.count.saturating_add(topic.count);
        }
        Ok(Self { path: path.to_owned(), topics: topics.into_values().collect(), faults, parts })
    }

    /// The bag's one file, if that is plain MCAP.
    pub(super) fn single_mcap(&self) -> Option<&Path> {
        let [part] = &self.parts[..] else { return None };
        part.is_plain_mcap().then_some(&*part.path)
    }

    /// Reads the messages of these topics from the start.
    pub(super) fn read(&self, topics: &[&str]) -> Reader {
        Reader {
            parts: self.parts.iter().cloned().collect(),
            topics: topics.iter().map(|&topic| topic.to_owned()).collect(),
            open: None,
            failure: None,
        }
    }
}

/// What a [`Reader`] comes upon.
pub(super) enum Event {
    Message(Message),
    /// A file ends too early. Reading goes on with the next one.
    Cut {
        file: PathBuf,
        place: String,
    },
}

pub(super) struct Reader {
    parts: VecDeque<Arc<Part>>,
    topics: Vec<String>,
    open: Option<Box<dyn Messages>>,
    /// The first fault, which is reported once all that can be read has been.
    failure: Option<Error>,
}

impl Reader {
    pub(super) fn next(&mut self) -> Result<Option<Event>> {
        while let Some(part) = self.parts.front().cloned() {
            let outcome = match &mut self.open {
                Some(messages) => messages.next(),
                None => part.messages(&self.topics).and_then(|messages| self.open.insert(messages).next()),
            };
            if let Ok(Some(message)) = outcome {
                return Ok(Some(Event::Message(message)));
            }
            if let Some(damage) = self.open.as_ref().and_then(|messages| messages.damage()) {
                let problem = format!("{damage}; its frames are lost, and the others were read");
                self.failure.get_or_insert(Error::file(&part.path, problem));
            }
            let place = self.open.take().map_or_else(|| "its start".into(), |messages| messages.place());
            self.parts.pop_front();
            match outcome {
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(Some(Event::Cut { file: part.path.clone(), place }));
                }
                Err(cause) => _ = self.failure.get_or_insert(fault(&part.path, &place, &cause)),
                Ok(_) => {}
            }
        }
        self.failure.take().map_or(Ok(None), Err)
    }
}

fn fault(file: &Path, place: &str, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::file(file, format!("is cut off at {place}")),
        _ => Error::file(file, format!("cannot be read past {place}: {cause}")),
    }
}
