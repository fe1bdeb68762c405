//! A bag with its stereo pair chosen.

use std::path::Path;

use serde::de::DeserializeOwned;
use vergence_core::source::{Side, Source};
use vergence_core::{Error, PixelFormat, Result, Size};

use super::calibration::{Cameras, Described};
use super::frames::{Frames, Reported};
use super::infos;
use super::recorder::Provenance;
use super::storage::{Event, Storage, Topic, unpack_message};
use super::topics::{self, Pair, Support};
use crate::ros::messages::CameraInfo;

const BOTH_TOPICS: &str = "‹left_topic› and ‹right_topic›";
/// How many frames are tried, to learn a topic's size and format.
const FRAMES_TRIED: usize = 5;

/// What the user has said about a bag's topics.
#[derive(Clone, Debug, Default)]
pub struct Topics {
    /// The topic with the left images, or with both views.
    pub left: Option<String>,
    /// The topic with the right images.
    pub right: Option<String>,
    /// One topic holds both views. `left` names it.
    pub joined: bool,
    /// A calibration comes from elsewhere.
    pub has_calibration: bool,
    /// What the user gave is for rectified images, so raw ones are the second choice.
    pub rectified: bool,
    /// The first pair that is wanted, whose `camera_info` is used.
    pub start: u64,
}

/// A ROS 1 or ROS 2 bag, and the topics in it that hold the two views.
pub struct Bag {
    pub(super) storage: Storage,
    /// What the bag says of its cameras, unless a calibration comes from elsewhere.
    pub(super) cameras: Described,
    /// The left and the right topic, or one that holds both views.
    pub(super) chosen: Vec<Topic>,
    /// The size of the topics' images.
    pub size: Size,
    /// The layout of each image.
    pub format: PixelFormat,
    /// Present in the files that `vergence record` writes.
    pub provenance: Option<Provenance>,
}

impl Bag {
    /// Reads the bag's index, and chooses its topics.
    pub fn open(path: &Path, wish: &Topics) -> Result<Self> {
        Self::of(Storage::open(path)?, wish)
    }

    pub(super) fn of(storage: Storage, wish: &Topics) -> Result<Self> {
        let provenance = storage.single_mcap().map(Provenance::read).transpose()?.flatten();
        let chosen = if wish.joined { vec![joined(&storage, wish)?] } else { pair(&storage, wish)?.to_vec() };
        let chosen: Vec<Topic> = chosen.into_iter().cloned().collect();
        let (size, format) = first_header(&storage, &chosen[0])?;
        if let [left, right] = &chosen[..] {
            let (right_size, right_format) = first_header(&storage, right)?;
            if (right_size, right_format) != (size, format) {
                let (left, right) = (left.name.escape_debug(), right.name.escape_debug());
                let problem =
                    format!("{left} is {size} {format:?}, but {right} is {right_size} {right_format:?}");
                return Err(refusal(
                    &storage,
                    &format!("{problem}; name two topics that are alike with {BOTH_TOPICS}"),
                ));
            }
        }
        let cameras = match &chosen[..] {
            _ if wish.has_calibration || provenance.is_some() => Err(None),
            [left, right] => Cameras::at(&storage, [left, right], [left, right], wish.start),
            _ => joined_cameras(&storage, &chosen[0], wish.start),
        };
        Ok(Self { storage, cameras, chosen, size, format, provenance })
    }

    /// A source for each chosen topic, from the start of the bag. It fails where the calibration changes.
    pub fn sources(&self) -> Vec<Box<dyn Source>> {
        let sides: &[Side] = if self.chosen.len() == 1 { &[Side::Both] } else { &[Side::Left, Side::Right] };
        let reported = Reported::default();
        let frames = |(topic, &side)| {
            let mut frames = Frames::new(&self.storage, topic, side, self.provenance.is_some(), &reported);
            if let Ok(cameras) = &self.cameras {
                frames.watch = cameras.watch(&self.storage, side);
            }
            frames
        };
        self.chosen.iter().zip(sides).map(|chosen| Box::new(frames(chosen)) as _).collect()
    }

    /// The first pair that the bag's calibration holds for.
    pub(crate) fn calibrated_since(&self) -> u64 {
        self.cameras.as_ref().map_or(0, |cameras| cameras.since)
    }

    /// Whether the frames are rectified already.
    pub fn is_rectified(&self) -> bool {
        // Cameras that were calibrated one by one are only undistorted.
        self.chosen.iter().all(Topic::is_rectified)
            && !self.cameras.as_ref().is_ok_and(Cameras::are_placed_by_tf)
    }

    /// Says which topics are read.
    pub fn notice(&self) -> String {
        let names: Vec<_> = self.chosen.iter().map(|topic| topic.name.escape_debug().to_string()).collect();
        let state = if self.is_rectified() { ", rectified already, to judge by the name" } else { "" };
        format!("reading {}{state}", names.join(" and "))
    }
}

impl Storage {
    /// The messages of a topic that can be read, up to the first fault in the bag.
    pub(super) fn messages<M: DeserializeOwned>(&self, topic: &Topic) -> impl Iterator<Item = M> + use<M> {
        self.logged(topic).map(|(_, message)| message)
    }

    /// As [`Self::messages`], each with the time of its logging.
    pub(super) fn logged<M: DeserializeOwned>(
        &self,
        topic: &Topic,
    ) -> impl Iterator<Item = (u64, M)> + use<M> {
        let mut reader = self.read(&[&topic.name]);
        std::iter::from_fn(move || reader.next().ok().flatten()).filter_map(|event| match event {
            Event::Message(message) => {
                Some((message.log_time_ns, message.wire.decode(&unpack_message(message.data).ok()?).ok()?))
            }
            Event::Cut { .. } => None,
        })
    }
}

/// An error that lists the bag's topics.
fn refusal(storage: &Storage, problem: &str) -> Error {
    match &storage.faults[..] {
        [fault, ..] if storage.topics.is_empty() => fault.clone(),
        _ if storage.topics.is_empty() => Error::file(&storage.path, "holds no topics; record it again"),
        faults => {
            let faults: String = faults.iter().map(|fault| format!("\n{fault}")).collect();
            Error::file(
                &storage.path,
                format!("{problem}. Its topics:{}{faults}", topics::table(&storage.topics)),
            )
        }
    }
}

/// The image topic that the user named, with or without its first slash and its transport.
fn named<'a>(storage: &'a Storage, name: &str) -> Result<&'a Topic> {
    let bare = name.trim_matches('/');
    let called = |wanted: &str| storage.topics.iter().find(|topic| topic.name.trim_matches('/') == wanted);
    let found = [called(bare), called(&format!("{bare}/compressed"))].into_iter().flatten();
    match (found.clone().find(|topic| topic.holds_images()), found.count()) {
        (Some(topic), _) => Ok(topic),
        (None, 0) => Err(refusal(storage, &format!("has no topic {name}; name one that it has"))),
        _ => Err(refusal(
            storage,
            &format!("has no Image or CompressedImage messages on {name}; name another topic"),
        )),
    }
}

fn joined<'a>(storage: &'a Storage, wish: &Topics) -> Result<&'a Topic> {
    let images: Vec<_> = storage.topics.iter().filter(|topic| topic.holds_images()).collect();
    match (&wish.left, &wish.right, &images[..]) {
        (Some(name), None, _) => named(storage, name),
        (None, None, [only]) => Ok(only),
        _ => Err(refusal(storage, "name the one topic that holds both views with ‹left_topic› alone")),
    }
}

/// A topic that holds both views is described by the bag's one pair of `camera_info` topics.
fn joined_cameras(storage: &Storage, both: &Topic, start: u64) -> Described {
    match topics::named_pairs(infos::all_topics(storage))[..] {
        [pair] => Cameras::at(storage, pair, [both; 2], start),
        _ => Err(infos::all_topics(storage)
            .next()
            .map(|_| "it is not one topic for each of the two views".into())),
    }
}

fn pair<'a>(storage: &'a Storage, wish: &Topics) -> Result<Pair<'a>> {
    let [left, right] =
        [&wish.left, &wish.right].map(|name| name.as_ref().map(|name| named(storage, name)).transpose());
    let wanted = match [left?, right?] {
        [Some(left), Some(right)] if left == right => {
            return Err(refusal(
                storage,
                &format!("{BOTH_TOPICS} name the same topic; if it holds both views, add ‹side_by_side›"),
            ));
        }
        [Some(left), Some(right)] => return Ok([left, right]),
        wanted => wanted,
    };
    let mut pairs = topics::named_pairs(storage.topics.iter().filter(|topic| topic.holds_images()));
    if pairs.is_empty() {
        pairs = calibrated_pairs(storage);
    }
    pairs.retain(|pair| {
        pair.iter().zip(wanted).all(|(topic, wanted)| wanted.is_none_or(|wanted| wanted == *topic))
    });
    let support = |pair: Pair| match (wish.rectified, wish.has_calibration) {
        (true, _) => Support::Scales,
        (_, true) => Support::Rectifies,
        _ => Cameras::find(storage, pair).map_or(Support::None, |cameras| cameras.support()),
    };
    topics::best_variant(&pairs, support).ok_or_else(|| {
        let choice = |[left, right]: &Pair| {
            format!(
                "\n  ‹left_topic={}› ‹right_topic={}›",
                left.name.escape_debug(),
                right.name.escape_debug()
            )
        };
        match pairs.is_empty() {
            true => refusal(
                storage,
                &format!(
                    "holds no stereo pair that its names or calibration reveal; if it has one, give {BOTH_TOPICS}"
                ),
            ),
            false => {
                let choices: String = pairs.iter().map(choice).collect();
                Error::file(&storage.path, format!("holds several stereo pairs; choose one:{choices}"))
            }
        }
    })
}

/// Pairs whose names say nothing, but whose projections do: they are equal but for the right one's baseline.
fn calibrated_pairs(storage: &Storage) -> Vec<Pair<'_>> {
    const MOST_CAMERAS: usize = 16;
    let projection = |image| {
        let info = topics::companion::<CameraInfo>(&storage.topics, image)?;
        Some((image, storage.messages::<CameraInfo>(info).next()?.p))
    };
    let images = storage.topics.iter().filter(|topic| topic.holds_images() && !topic.is_result());
    let cameras: Vec<_> = images.take(MOST_CAMERAS).filter_map(projection).collect();
    let mut pairs = Vec::new();
    for (left, first) in cameras.iter().filter(|(_, p)| p[3] == 0.0) {
        let partners = cameras.iter().filter(|(_, second)| second[3] < 0.0 && second[0] == first[0]);
        pairs.extend(partners.map(|(right, _)| [*left, *right]));
    }
    pairs
}

/// The size and format of a topic's first good frame.
fn first_header(storage: &Storage, topic: &Topic) -> Result<(Size, PixelFormat)> {
    let mut frames = Frames::new(storage, topic, Side::Left, false, &Reported::default());
    let mut failure = None;
    for _ in 0..FRAMES_TRIED {
        match frames.read()?.map(|frame| frame.decode()) {
            Some(Ok((image, _))) => return Ok((image.size(), image.format())),
            Some(Err(error)) => failure = failure.or(Some(error)),
            None => break,
        }
    }
    Err(failure.unwrap_or_else(|| {
        let cause = frames.take_warning().unwrap_or_else(|| "record it again".into());
        Error::file(&storage.path, format!("holds no whole image on {}; {cause}", topic.name.escape_debug()))
    }))
}
