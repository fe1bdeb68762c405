//! Painted lines.

use crate::Result;
use crate::image::Rgba;
use crate::plan::{Buf, Plan};

/// How painted lines are found.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LineSettings {}

/// Finds the paint, and returns a mask that is non-zero on it.
pub(crate) fn add(
    plan: &mut Plan,
    image: Buf<Rgba>,
    _has_color: bool,
    _settings: &LineSettings,
) -> Result<Buf<u8>> {
    Ok(plan.buffer("line mask", image.size))
}
