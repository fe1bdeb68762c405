//! The ground and its map.

use super::matching::{Match, Range};
use crate::Result;
use crate::camera::Geometry;
use crate::plan::{Buf, Plan};

/// The ground map.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MapSettings {}

pub(crate) fn add(
    _plan: &mut Plan,
    _matches: Buf<Match>,
    _lines: Buf<u8>,
    _range: Range,
    _geometry: &Geometry,
    _settings: &MapSettings,
) -> Result<()> {
    Ok(())
}
