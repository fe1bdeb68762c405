//! One frame's drift.

use super::Results;
use crate::Warning;
use crate::stages::drift::{self, Drift};

/// Rows this far apart cost a matcher a clear share of its pixels. Good calibrations stay under half of it.
const WARNING_PX: f64 = 0.9;

impl Results {
    /// How far the rows of the pair are off, up to four rows. `None` if the monitor is off, no disparity
    /// was computed, or the scene has too few corners to tell.
    pub fn drift(&self) -> Option<Drift> {
        let (probes, _) = self.values(drift::PROBES)?;
        Drift::of(probes, drift::image_size(self.program().plan())?, self.geometry())
    }

    /// With the scene known to be out of range, unmatched corners say nothing more.
    pub(super) fn drift_warnings(&self, is_out_of_range: bool) -> Vec<Warning> {
        let warning = |drift: Drift| {
            let message = format!(
                "the rig has drifted: rows are {:.1} px apart on average ({:+.1} px down the middle), which spoils matching; \
                 run `vergence doctor --fix`, or set drift.correct",
                drift.row_error_px, drift.row_offset_px
            );
            Warning::new("drift", message)
        };
        match (self.drift(), self.values(drift::PROBES)) {
            (Some(drift), _) if drift.row_error_px >= WARNING_PX => vec![warning(drift)],
            (None, Some((probes, _))) if !is_out_of_range && drift::corners_go_unmatched(probes) => {
                vec![Warning::new(
                    "unmatched",
                    "hardly any of the scene's corners is found in the other image: left and right may be swapped, the \
                 rows far apart, or the scene outside the disparity range; `vergence doctor` tells which",
                )]
            }
            _ => Vec::new(),
        }
    }
}
