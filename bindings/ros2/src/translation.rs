//! Between stereo_image_proc's parameters and vergence's settings.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use vergence::{Choice, Matcher};

/// The matchers, as `stereo_algorithm` numbers them. The last is ours alone.
const MATCHERS: [Matcher; 3] = [Matcher::Ssd, Matcher::Sgm, Matcher::Learned];
/// OpenCV's block matcher takes `speckle_range` in its fixed-point steps. Its semi-global one takes pixels.
const BLOCK_STEPS_PER_PX: f64 = 16.0;

/// stereo_image_proc's parameters that mean nothing here, each with the reason.
pub const NOT_HONORED: [(&str, &str); 6] = [
    ("P1", "the penalties have another scale; see sgm.step_penalty and sgm.jump_penalty"),
    ("P2", "the penalties have another scale; see sgm.step_penalty and sgm.jump_penalty"),
    ("sgbm_mode", "`preset` chooses the paths"),
    ("prefilter_size", "the prefilter has a fixed size"),
    ("texture_threshold", "texture has another scale; see ssd.texture"),
    ("avoid_point_cloud_padding", "the cloud is never padded"),
];

/// Settings that go by another name here: that name, the setting, and the parameter's description.
pub fn renamed(matcher: Matcher) -> [(&'static str, &'static str, &'static str); 9] {
    let uniqueness =
        if matcher == Matcher::Ssd { "ssd.uniqueness_percent" } else { "sgm.uniqueness_percent" };
    [
        ("rectified", "rectify.rectified", "Whether the images are rectified already"),
        (
            "stereo_algorithm",
            "matcher",
            "0 for block matching, 1 for semi-global matching, 2 for the learned matcher",
        ),
        ("disparity_range", "disparities", "How many disparities are searched"),
        ("correlation_window_size", "ssd.window_px", "The side of block matching's window, in pixels"),
        ("prefilter_cap", "ssd.prefilter_cap", "The bound on block matching's prefiltered values"),
        ("speckle_size", "filter.speckle_pixels", "Patches of up to this many pixels are removed"),
        (
            "speckle_range",
            "filter.speckle_step_px",
            "The most that neighbors in a patch differ: in pixels, or in sixteenths for block matching",
        ),
        (
            "disp12_max_diff",
            "filter.left_right_px",
            "The most that the two views' disparities differ, in pixels",
        ),
        ("uniqueness_ratio", uniqueness, "By how many percent the best match must beat the others"),
    ]
}

/// A parameter's value as its setting takes it.
pub fn to_setting(name: &str, value: &Value, matcher: Matcher) -> Result<Value> {
    let number = match (name, value.as_f64(), matcher) {
        ("stereo_algorithm", ..) => match value.as_u64().and_then(|number| MATCHERS.get(number as usize)) {
            Some(matcher) => return Ok(json!(matcher)),
            None => {
                bail!(
                    "stereo_algorithm is {value}; give 0 for block matching, 1 for semi-global matching or 2 for the learned matcher"
                )
            }
        },
        (_, None, _) => return Ok(value.clone()),
        ("speckle_size", Some(pixels), _) if pixels > 0.0 => pixels + 1.0,
        ("speckle_range", Some(steps), Matcher::Ssd) => steps / BLOCK_STEPS_PER_PX,
        // OpenCV's semi-global matcher takes 0 as 1, where our 0 would turn the check off.
        ("disp12_max_diff", Some(pixels), _) => {
            if pixels < 0.0 {
                0.0
            } else {
                pixels.max(1.0)
            }
        }
        // OpenCV compares sums of differences, and we sums of their squares.
        ("uniqueness_ratio", Some(percent), Matcher::Ssd) => (percent * (2.0 + percent / 100.0)).round(),
        ("uniqueness_ratio", Some(percent), _) => percent.trunc(),
        (_, Some(number), _) => number,
    };
    // Launch files write 15.0 for 15.
    Ok(if number.fract() == 0.0 && number.abs() < 1e9 { json!(number as i64) } else { json!(number) })
}

/// A setting's value as its parameter shows it.
pub fn from_setting(name: &str, value: Value, matcher: Matcher) -> Value {
    match (name, value.as_f64(), matcher) {
        ("stereo_algorithm", ..) => json!(MATCHERS.iter().position(|own| *own == matcher)),
        ("speckle_size", Some(pixels), _) => json!((pixels as u64).saturating_sub(1)),
        ("speckle_range", Some(pixels), Matcher::Ssd) => json!(pixels * BLOCK_STEPS_PER_PX),
        ("disp12_max_diff", Some(0.0), _) => json!(-1),
        ("uniqueness_ratio", Some(percent), Matcher::Ssd) => {
            json!(100.0 * ((1.0 + percent / 100.0).sqrt() - 1.0))
        }
        _ => value,
    }
}

/// Words a message's remedies as parameters.
pub fn in_own_terms(text: impl std::fmt::Display) -> String {
    vergence::reword(&format!("{text:#}"), |remedy| {
        let name = match remedy.choice {
            Choice::Disparities => "disparity_range",
            Choice::Flip => "rectify.flip",
            Choice::Baseline | Choice::Rectified | Choice::MinDisparity | Choice::Config => {
                remedy.choice.name()
            }
            _ => return format!("the right {} in camera_info", remedy.choice.name().replace('_', " ")),
        };
        remedy.value.map_or_else(|| format!("the parameter {name}"), |value| format!("-p {name}:={value}"))
    })
}
