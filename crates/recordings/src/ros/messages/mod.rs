//! Standard ROS 2 messages, and our frames and rigs as such.

mod cameras;
mod pixels;
mod types;

#[cfg(feature = "files")]
pub(crate) use cameras::rectifies;
pub use cameras::{calibration, raw_infos};
pub use types::*;
