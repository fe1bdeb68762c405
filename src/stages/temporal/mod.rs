//! The temporal filter.

use super::matching::Match;
use crate::Result;
use crate::plan::{Buf, Plan};

/// The temporal filter.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TemporalSettings {}

pub(crate) fn add(
    _plan: &mut Plan,
    matches: Buf<Match>,
    _gray: Buf<u8>,
    _settings: &TemporalSettings,
) -> Result<Buf<Match>> {
    Ok(matches)
}
