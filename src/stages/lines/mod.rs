//! Painted lines, from the rectified left image to a mask.
//!
//! Paint is a narrow band that is brighter than both of its sides. Each pixel gets the ridge that fits
//! it best, cues are measured on that ridge, and the color map turns the cues into log odds.
//!
//! 1. **Segmentation.** The image, in Luv, is reduced by a whole factor to the *working image*, so one map fits every
//!    resolution. A lookup table, baked from the map, says how much each color is like paint and like ground.
//!    Lightness becomes its logarithm, so that exposure and shade only shift it.
//! 2. **Ridges.** Sobel gradients and colors are blurred at six scales. Each pixel takes the best of five widths and
//!    four directions at which it is brighter, and more like paint, than both its sides.
//! 3. **Score.** 24 cues describe that ridge, such as its height, its length, and the color and roughness of its
//!    sides. A network of 32 integer units weighs them with the sharpness of its edges, its steadiness, and the
//!    brightest ground around it, and is the 25th cue. The cues' curves add up to log odds.
//! 4. **Mask.** Two thresholds, a dilation and an erosion. Then the ground vets the paint, blobs with few strong pixels
//!    go, and the mask is enlarged to full size.
//! 5. **Polylines.** On the host, a walker follows each line from one cross section to the next.

pub(crate) mod candidates;
pub(crate) mod cues;
pub(crate) mod finish;
pub(crate) mod map;
pub(crate) mod network;
pub(crate) mod pyramid;
pub(crate) mod ridge;
pub(crate) mod scene;
pub(crate) mod score;
pub(crate) mod segment;
mod shape;
#[cfg(test)]
mod tests;
pub(crate) mod trace;
pub(crate) mod upright;

use map::ColorMap;
use vergence_compute::plan::{Buf, Kernels, Launch, Plan, Port};
use vergence_core::error::check_range;
use vergence_core::image::Rgba;

use super::body::Body;
use super::ground::Located;
use super::morphology::{self, Operation};
use super::{components, luv, sobel, threshold};
use crate::stages::kernel_source;
use crate::{Error, Output, Outputs, Result, output};

/// The ground map projects the polylines, so it needs them too.
const USERS: Outputs = Outputs::of(&[Output::Lines, Output::Map]);
/// The paint's color and score, at the working size.
pub(crate) const MARKS: Port<finish::Mark> = USERS.port("line marks");

pub(crate) const GRAY_NOTICE: &str = "the images are gray, so lines are found by brightness alone, which misses paint on grass; use a color camera, or learn a map from this one";

/// How painted lines are found. Lengths are in pixels of the working image, which is the rectified
/// image reduced by a whole factor to about 640×480.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LineSettings {
    /// Lowers the map's thresholds by this much log odds, from −3 to 3. More finds fainter paint.
    pub sensitivity: f32,
    /// Gaps up to twice this wide are closed, from 0 to 32.
    pub close_radius: usize,
    /// A blob stays if this many of its pixels pass the strong threshold. `None` follows the map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_blob: Option<u32>,
    /// A [`Pipeline`](crate::pipeline::Pipeline) learns a new map from this many of its first frames,
    /// taking every third, and then swaps it in. From 0, which is off, to 64.
    pub learn_frames: usize,
    /// What paint and ground look like.
    #[serde(skip_serializing_if = "ColorMap::is_built_in")]
    pub colors: ColorMap,
}

impl Default for LineSettings {
    fn default() -> Self {
        Self {
            sensitivity: 0.0,
            close_radius: 1,
            min_blob: None,
            learn_frames: 0,
            colors: ColorMap::default(),
        }
    }
}

/// Finds the paint, and returns its marks and a mask that is non-zero on it. With a `ground`, only what lies on
/// that and has a line's size counts.
pub(crate) fn add(
    plan: &mut Plan,
    image: Buf<Rgba>,
    has_color: bool,
    body: &Body,
    ground: Option<Located>,
    settings: &LineSettings,
) -> Result<(Buf<finish::Mark>, Buf<u8>)> {
    let map = &settings.colors;
    let levels = map.levels(check_range("lines.sensitivity", settings.sensitivity, -3.0..=3.0)?);
    let radius = morphology::check_radius("lines.close_radius", settings.close_radius)?;
    let min_blob = check_range("lines.min_blob", settings.min_blob.unwrap_or(map.min_blob()), 1..=100_000)?;
    check_range("lines.learn_frames", settings.learn_frames, 0..=map::MAX_IMAGES)?;
    if !has_color && map.needs_color() {
        return Err(Error::Settings(
            "the color map was learned from color images, but these are gray; learn one from this camera, or use the built-in map".into(),
        ));
    }

    let luv = luv::add(plan, image);
    let (looks, tone) = segment::add(plan, luv, map);
    let gradients = sobel::add(plan, tone);
    let pyramid = pyramid::add(plan, looks, gradients);
    let scores = score::add(plan, pyramid, map);
    let paint = threshold::add(plan, scores, levels);
    let paint = morphology::add(plan, paint, Operation::Dilate, radius);
    let paint = morphology::add(plan, paint, Operation::Erode, radius);
    let paint = body.hide(plan, paint, segment::reduction(image.size));
    let paint = ground.map_or(paint, |ground| ground.vet(plan, paint, segment::reduction(image.size)));
    let paint = components::add_blobs(plan, paint, min_blob);
    let (marks, mask) = finish::add(plan, paint, scores, pyramid, image.size);
    plan.export(output::LINE_MASK, mask);
    plan.export(
        if ground.is_some_and(|ground| ground.has_lines) { MARKS } else { Output::Lines.port(MARKS.name) },
        marks,
    );
    Ok((marks, mask))
}

/// A kernel of `lines.cu`. All get the same constants, so that the file is compiled once.
fn launch<'a>(kernels: &'a mut Kernels, entry: &'static str) -> &'a mut Launch {
    kernels
        .launch(kernel_source!("lines.cu", "lines.cuh"), entry)
        .define("NEUTRAL", segment::NEUTRAL)
        .define("LEVELS", pyramid::LEVELS)
        .define("BLUR_RUN", pyramid::BLUR_RUN)
        .define("BAND", upright::BAND)
        .define("GRASS", upright::GRASS)
        .define("FAINT_STEP", upright::FAINT_STEP)
        .define("FULL_STEP", upright::FULL_STEP)
        .define("SCALES", ridge::SCALES)
        .define("SCALE_COST", ridge::SCALE_COST)
        .define("MIN_HEIGHT", ridge::MIN_HEIGHT)
        .define("CUE_BIAS", cues::CUE_BIAS)
        .define("CUE_COUNT", cues::CUE_COUNT)
        .define("SKY_RISE", shape::SKY_RISE)
        .define("SKY_TONE", shape::SKY_TONE)
        .define("LEAST_CLARITY", cues::LEAST_CLARITY)
        .define("PROFILE_STEPS", shape::PROFILE_STEPS)
        .define("AROUND", shape::AROUND)
        .define("AROUND_STEP", shape::AROUND_STEP)
        .define("AROUND_LEVEL", shape::AROUND_LEVEL)
        .define("INPUTS", network::INPUTS)
        .define("UNITS", network::UNITS)
        .define("UNIT_SHIFT", network::UNIT_SHIFT)
        .define("TOTAL_SHIFT", network::TOTAL_SHIFT)
        .define("EVEN", score::EVEN)
        .define("MAX_POINTS", score::MAX_POINTS)
        .define("NEIGHBOR_FLOOR", score::NEIGHBOR_FLOOR)
        .define("VIVID", finish::VIVID)
        .define("YELLOWER", finish::YELLOWER)
}
