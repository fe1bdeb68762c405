//! The tuned CPU version.

use crate::plan::Worker;

pub(super) fn worker<T: super::Pixel>(_stage: super::Components<T>) -> Option<Worker> {
    None
}
