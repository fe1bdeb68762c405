//! Lenses, rigs and rectification.

use std::sync::Arc;

use crate::image::Plane;
use crate::{Result, Size};

/// Two calibrated cameras.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rig {}

/// The rectified pair: two equal pinhole cameras side by side.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Geometry {
    /// The size of the rectified images.
    pub size: Size,
    /// The focal length, along both axes.
    pub focal_px: f64,
    /// The column of the left principal point.
    pub cx_px: f64,
    /// The row of both principal points.
    pub cy_px: f64,
    /// The column of the right principal point, minus that of the left.
    pub cx_offset_px: f64,
    /// The distance between the cameras.
    pub baseline_m: f64,
}

/// Steps of a map's coordinates in one pixel.
pub(crate) const MAP_STEPS: i32 = 32;

/// How one camera's raw image becomes its rectified image.
#[derive(Clone)]
pub(crate) enum Warp {
    None,
    /// A half turn.
    Flip,
    /// For each rectified pixel, its raw `[x, y]` in [`MAP_STEPS`] per pixel, with pixel centers at
    /// whole pixels. More than half a pixel beyond the outermost centers is outside.
    Map(Arc<Plane<[i32; 2]>>),
}

/// How raw frames become a rectified pair.
#[derive(Clone)]
pub(crate) struct Rectification {
    pub size: Size,
    pub geometry: Option<Geometry>,
    /// For the rectified left and right images.
    pub warps: [Warp; 2],
    /// Whether the rectified left image comes from the second frame, and the right from the first.
    pub swapped: bool,
    /// What users should be told once.
    pub notices: Vec<String>,
}

impl Rectification {
    pub fn new(_rig: Option<&Rig>, size: Size, _settings: &RectifySettings) -> Result<Self> {
        Ok(Self {
            size,
            geometry: None,
            warps: [Warp::None, Warp::None],
            swapped: false,
            notices: Vec::new(),
        })
    }
}

/// How frames are rectified.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RectifySettings {}
