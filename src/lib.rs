//! Stereo vision for robots: depth, painted lines and a map of the ground, with the same bytes on
//! CUDA and on a CPU.

pub mod camera;
mod cuda;
mod engine;
mod error;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod foreign;
pub mod ground;
mod image;
mod io;
pub mod lines;
pub mod pipeline;
mod plan;
#[doc(hidden)]
pub mod render;
mod simd;
pub mod source;
mod stages;
mod text;

#[cfg(feature = "calibrator")]
mod calibrator;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod doctor;
#[cfg(feature = "cli")]
mod eval;
#[cfg(test)]
mod testing;
#[cfg(feature = "cli")]
mod view;

pub use engine::{
    Backend, Config, DeviceBuffer, Engine, ImagePool, Matcher, Program, Results, Settings, ops,
};
pub use error::{Error, Result, Warning};
pub use image::{Image, ImageView, PixelFormat, Size};
pub use io::calibration;
#[cfg(all(fuzzing, feature = "cli"))]
pub use io::fuzzing;
#[cfg(feature = "ros")]
#[doc(hidden)]
pub use io::ros::messages as ros;
pub use plan::{Output, Outputs};
pub use stages::drift::{Drift, DriftSettings};
pub use stages::filter::FilterSettings;
pub use stages::ground::MapSettings;
pub use stages::lines::LineSettings;
pub use stages::matching::{Preset, Reason};
pub use stages::sgm::SgmSettings;
pub use stages::ssd::SsdSettings;
pub use stages::temporal::TemporalSettings;
