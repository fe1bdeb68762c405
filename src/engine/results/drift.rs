//! The drift results.

use super::Results;
use crate::Warning;

impl Results {
    pub(super) fn drift_warnings(&self) -> Vec<Warning> {
        Vec::new()
    }
}
