//! The drift monitor.

use super::matching::{Match, Range};
use crate::Result;
use crate::plan::{Buf, Plan};

/// The drift monitor.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DriftSettings {}

pub(crate) fn add(
    _plan: &mut Plan,
    _gray: [Buf<u8>; 2],
    _matches: Buf<Match>,
    _range: Range,
    _settings: &DriftSettings,
) -> Result<()> {
    Ok(())
}
