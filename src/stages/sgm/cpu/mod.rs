//! The tuned CPU code of the matcher's stages.

mod cells;
mod costs;
mod features;
mod judge;
mod paths;
mod search;
mod smooth;
mod upsample;

pub(super) use cells::worker as cells;
pub(super) use judge::worker as judge;
pub(super) use paths::lanes;
pub(super) use search::worker as search;
pub(super) use smooth::worker as smooth;
pub(super) use upsample::worker as upsample;
