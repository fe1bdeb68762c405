//! The tuned CPU version.

use crate::plan::Worker;

pub(super) fn worker(_stage: super::Ssd) -> Option<Worker> {
    None
}
