//! ROS: messages, bags as input, and MCAP files as output.

pub mod messages;

#[cfg(feature = "recordings")]
mod bag;
#[cfg(feature = "recordings")]
pub(crate) use bag::*;
