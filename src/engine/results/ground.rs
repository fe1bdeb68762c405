//! The ground results.

use super::Results;
use crate::Warning;

impl Results {
    pub(super) fn ground_warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
}
