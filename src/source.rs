//! Where frames come from.

use crate::{Image, Result};

/// A frame's pixels, or the work of decoding them, which is skipped for frames that go unused.
pub(crate) enum Pixels {
    Ready(Image),
    Encoded(Box<dyn FnOnce() -> Result<Image> + Send>),
}

/// One camera's image, and when it was taken.
pub struct Frame {
    pub(crate) time_ns: u64,
    /// What messages and `frames.csv` call it, such as its file.
    pub(crate) name: Option<String>,
    pub(crate) pixels: Pixels,
}

impl Frame {
    /// A frame that is ready.
    pub fn new(image: Image, time_ns: u64) -> Self {
        Self { time_ns, name: None, pixels: Pixels::Ready(image) }
    }

    /// A frame that `decode` will produce on some other thread, if it is used at all.
    pub fn encoded(decode: impl FnOnce() -> Result<Image> + Send + 'static, time_ns: u64) -> Self {
        Self { time_ns, name: None, pixels: Pixels::Encoded(Box::new(decode)) }
    }
}

/// A camera or a recording of one.
pub trait Source: Send {
    /// The next frame, or `None` at the end.
    fn read(&mut self) -> Result<Option<Frame>>;
}

/// The sources of a stereo pair.
#[non_exhaustive]
pub enum Sources {
    /// Left and right, paired by time.
    Two(Box<dyn Source>, Box<dyn Source>),
    /// One source whose frames have the left view in their left half.
    SideBySide(Box<dyn Source>),
    /// One source whose frames have the left view in their upper half.
    Stacked(Box<dyn Source>),
}
