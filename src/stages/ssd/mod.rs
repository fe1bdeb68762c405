//! Block matching.

use super::filter::Filters;
use super::matching::{Match, Preset, Range};
use crate::Result;
use crate::plan::{Buf, Plan};

/// Overrides of the SSD presets.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SsdSettings {
    /// The window.
    pub window_px: Option<u32>,
}
pub(crate) const COST: crate::plan::Port<u32> = crate::plan::Port::of("cost", crate::Output::Cost);

/// The filters that a preset uses unless the settings say otherwise.
pub(crate) fn filters(_preset: Preset) -> Filters {
    Filters::default()
}

/// Matches the pair, with the left-right check if `filters` asks for it. The other filters follow.
pub(crate) fn add(
    _plan: &mut Plan,
    _gray: [Buf<u8>; 2],
    _range: Range,
    _preset: Preset,
    _filters: &Filters,
    _settings: &SsdSettings,
) -> Result<Buf<Match>> {
    Err(crate::Error::Settings("this build has no SSD".into()))
}
