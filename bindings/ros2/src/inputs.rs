//! Receives images and calibrations on a thread of its own, and keeps only the newest pair.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded};
use futures::StreamExt;
use futures::stream::select_all;
use ros2_client::Subscription;
use vergence::ros::{CameraInfo, Image};

use crate::arguments::Arguments;
use crate::graph::Graph;
use crate::pairing::Pairer;
use crate::parameters::Parameters;

const SIDES: [&str; 2] = ["left", "right"];

pub struct Pair {
    pub images: [Image; 2],
    /// The latest of each camera, whatever their stamps.
    pub infos: [CameraInfo; 2],
}

/// What has come in so far.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub images: [u64; 2],
    pub infos: [u64; 2],
    pub pairs: u64,
    pub unpaired: u64,
    /// Pairs that a newer one replaced.
    pub dropped: u64,
    pub unreadable: u64,
}

pub struct Inputs {
    pub pairs: Receiver<Pair>,
    pub image_topics: [String; 2],
    pub info_topics: [String; 2],
    counts: Arc<Mutex<Counts>>,
}

enum Arrival {
    Image(usize, Image),
    Info(usize, Box<CameraInfo>),
}

impl Inputs {
    pub fn start(graph: &mut Graph, arguments: &Arguments, parameters: &Parameters) -> Result<Self> {
        let Parameters { behavior, settings } = parameters;
        let kind = if settings.rectify.rectified { "image_rect" } else { "image_raw" };
        let image_topics = SIDES.map(|side| arguments.resolve(&format!("{side}/{kind}")));
        let info_topics = [0, 1].map(|side| arguments.info_topic(SIDES[side], &image_topics[side]));
        let (mut images, mut infos) = (Vec::new(), Vec::new());
        for (image, info) in image_topics.iter().zip(&info_topics) {
            images.push(graph.subscribe(image, behavior.use_system_default_qos)?);
            infos.push(graph.subscribe(info, behavior.use_system_default_qos)?);
        }
        let (sender, pairs) = bounded(1);
        let counts = Arc::<Mutex<Counts>>::default();
        let pairer = Pairer::new(behavior.queue_size, behavior.tolerance_ns());
        let mut desk =
            Desk { pairer, infos: [None, None], sender, waiting: pairs.clone(), counts: counts.clone() };
        std::thread::Builder::new().name("inputs".into()).spawn(move || desk.receive(&images, &infos))?;
        Ok(Self { pairs, image_topics, info_topics, counts })
    }

    pub fn counts(&self) -> Counts {
        *lock(&self.counts)
    }
}

fn lock(counts: &Mutex<Counts>) -> MutexGuard<'_, Counts> {
    counts.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Desk {
    pairer: Pairer,
    infos: [Option<CameraInfo>; 2],
    sender: Sender<Pair>,
    waiting: Receiver<Pair>,
    counts: Arc<Mutex<Counts>>,
}

impl Desk {
    fn receive(&mut self, images: &[Subscription<Image>], infos: &[Subscription<CameraInfo>]) {
        let streams = [0, 1].into_iter().flat_map(|side| {
            let images = images[side]
                .async_stream()
                .map(move |read| read.map(|(image, _)| Arrival::Image(side, image)));
            let infos = infos[side]
                .async_stream()
                .map(move |read| read.map(|(info, _)| Arrival::Info(side, Box::new(info))));
            [infos.boxed_local(), images.boxed_local()]
        });
        futures::executor::block_on_stream(select_all(streams)).for_each(|arrival| self.take(arrival.ok()));
    }

    fn take(&mut self, arrival: Option<Arrival>) {
        let mut counts = lock(&self.counts);
        match arrival {
            None => counts.unreadable += 1,
            Some(Arrival::Info(side, info)) => {
                counts.infos[side] += 1;
                self.infos[side] = Some(*info);
            }
            Some(Arrival::Image(side, image)) => {
                counts.images[side] += 1;
                if let (Some(images), [Some(left), Some(right)]) =
                    (self.pairer.push(side, image), &self.infos)
                {
                    counts.pairs += 1;
                    counts.dropped += u64::from(self.waiting.try_recv().is_ok());
                    // This is the only sender and it holds a receiver, so there is room.
                    self.sender.try_send(Pair { images, infos: [left.clone(), right.clone()] }).ok();
                }
                counts.unpaired = self.pairer.unpaired;
            }
        }
    }
}
