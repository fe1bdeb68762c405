//! Where the camera is, from the points that both cameras follow.
//!
//! Ask a [`Session`](crate::Session) for [`Output::Trajectory`](crate::Output::Trajectory), then read
//! [`Results::odometry`](crate::Results::odometry).
//!
//! The engine follows about 400 points. The host finds the motion that most of them agree on, from both cameras'
//! reprojection errors, and refines the latest keyframes and their points together. A camera at rest makes no
//! keyframe, and so does not drift.

mod assisted;
mod estimate;
mod locator;
mod motion;
mod odometer;
mod sighting;
mod window;

pub use estimate::{Odometry, Tracking};
pub(crate) use locator::{Locator, Look, SILENCE_NS};
use serde::{Deserialize, Serialize};
#[cfg(feature = "recordings")]
pub use vergence_recordings::poses::Poses;

/// The stereo odometry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OdometrySettings {
    /// Turn it off to save its time when every frame's pose is [given](crate::Session::give_pose). A frame without
    /// one is then lost.
    pub enabled: bool,
}

impl Default for OdometrySettings {
    fn default() -> Self {
        Self { enabled: true }
    }
}
