//! What a session calls before and after each pair, for recording and replay.

use std::sync::Arc;

use vergence_core::camera::Pose;

use crate::{Config, Image, Result};

pub(crate) type Images = Arc<(Image, Image)>;

/// A configuration that takes effect with the coming pair.
pub(crate) struct Cue {
    pub(crate) config: Config,
    /// Start a new engine even if the running one could take the change.
    pub(crate) restart: bool,
}

/// Gets the coming pair's index and the present configuration. An error fails that pair.
pub(super) type Script = Box<dyn FnMut(u64, &Config) -> Result<Option<Cue>> + Send>;

/// A pair that the engine has processed, and all that its results depend on.
#[cfg(feature = "results")]
pub(crate) struct Taken {
    pub(crate) time_ns: u64,
    pub(crate) skew_ns: i64,
    pub(crate) images: Images,
    pub(crate) program: crate::Program,
    /// It was the first pair of its engine.
    pub(crate) restarted: bool,
}

/// Gets every processed pair in order, then `None`. An error ends the session.
#[cfg(feature = "results")]
pub(super) type Tap = Box<dyn FnMut(Option<Taken>) -> Result<()> + Send>;

/// Gets a pair's index and time, and gives its pose if that is known.
pub(crate) type Guide = Box<dyn Fn(u64, u64) -> Option<Pose> + Send>;
