//! From one frame's probes to its drift. Every step is correctly rounded, so a replay finds the same.

use nalgebra::{Matrix2, Vector2};

use super::{CELLS, PATCH, Probe};
use crate::Size;
use crate::camera::{Correction, Geometry, extent, middle, nominal_focal_px};

/// A probe counts if the right patch can slide by less than this before its cost doubles.
const LOOSEST_PX: f64 = 1.0;
/// An estimate needs this many probes that agree, and they must be the majority.
const FEWEST_PROBES: usize = 12;
/// The distance from the fit beyond which a probe is left out, in each round.
const TOLERANCES_PX: [f64; 4] = [3.0, 1.5, 1.0, 0.7];
/// Holds roll at zero where the probes are bunched. It weighs as much as one probe near the edge.
const PRIOR: f64 = 0.5;

/// How far the rows of the rectified right image are off against the left one's, in one frame.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The right row minus the left row, down the middle of the image.
    pub row_offset_px: f64,
    /// The typical distance between the rows, over the whole scene. Roll adds to it.
    pub row_error_px: f64,
    /// What to add to [`RectifySettings::correction`](crate::camera::RectifySettings::correction) to undo it.
    pub correction: Correction,
}

impl Probe {
    /// The right row minus the left one, from the lowest point of a quadric through the costs.
    fn row_offset_px(&self) -> Option<f64> {
        let [nw, north, ne, west, center, east, sw, south, se] = self.costs.map(f64::from);
        let (slope_x, slope_y) = (0.5 * (east - west), 0.5 * (south - north));
        let (xx, yy, xy) =
            (east + west - 2.0 * center, south + north - 2.0 * center, 0.25 * (nw + se - ne - sw));
        let determinant = xx * yy - xy * xy;
        let (step_x, step_y) =
            ((xy * slope_y - yy * slope_x) / determinant, (xy * slope_x - xx * slope_y) / determinant);
        let lowest = center + 0.5 * (slope_x * step_x + slope_y * step_y);
        let is_firm = determinant > 0.0 && 2.0 * lowest * xx < LOOSEST_PX * LOOSEST_PX * determinant;
        (is_firm && step_x.abs().max(step_y.abs()) <= 1.0)
            .then(|| f64::from(self.right[1] - self.left[1]) + step_y)
    }
}

/// Whether the left image has many corners and hardly any is found again. Rows that are too far apart to
/// measure look like this. Sound pairs find 40 % of them or more.
pub(crate) fn corners_go_unmatched(probes: &[Probe]) -> bool {
    /// Five gray levels between neighbors, which is more than a sensor's noise.
    const STRONG: u32 = 5 * PATCH.pixels() as u32;
    let corners = probes.iter().filter(|probe| probe.contrast >= STRONG).count();
    corners >= 2 * FEWEST_PROBES && 5 * probes.iter().filter_map(Probe::row_offset_px).count() < corners
}

impl Drift {
    /// `None` if the scene has too few corners, or they disagree.
    pub(crate) fn of(probes: &[Probe], size: Size, geometry: Option<&Geometry>) -> Option<Self> {
        let focal = geometry.map_or(nominal_focal_px(size), |geometry| geometry.focal_px);
        let center = geometry
            .map_or(middle(size), |geometry| [geometry.cx_px + geometry.cx_offset_px, geometry.cy_px]);
        let half_width = 0.5 * extent(size)[0];
        // Both terms are in pixels: the offset in the middle, and roll at the side. Zoom is left to the doctor,
        // since over flat ground a slightly tilted baseline looks just like it.
        let sample = |probe: &Probe| {
            let [x, y] = [0, 1].map(|i| f64::from(probe.right[i]) + middle(PATCH)[i] - center[i]);
            Some((Vector2::new(1.0 + y * y / (focal * focal), x / half_width), probe.row_offset_px()?))
        };
        let mut samples = [(Vector2::zeros(), 0.0); CELLS.pixels()];
        let count = samples
            .iter_mut()
            .zip(probes.iter().filter_map(sample))
            .map(|(slot, found)| *slot = found)
            .count();
        let samples = &mut samples[..count];
        if count < FEWEST_PROBES {
            return None;
        }

        let median = samples.select_nth_unstable_by(count / 2, |a, b| a.1.total_cmp(&b.1)).1.1;
        let mut terms = Vector2::new(median, 0.0);
        let (mut agreeing, mut total_offset, mut total_error) = (0, 0.0, 0.0);
        for tolerance in TOLERANCES_PX {
            let (mut normal, mut moment) =
                (Matrix2::from_diagonal(&Vector2::new(0.0, PRIOR)), Vector2::zeros());
            (agreeing, total_offset, total_error) = (0, 0.0, 0.0);
            for (effect, offset) in
                samples.iter().filter(|(effect, offset)| (offset - effect.dot(&terms)).abs() < tolerance)
            {
                normal += effect * effect.transpose();
                moment += effect * *offset;
                agreeing += 1;
                total_offset += effect[0] * terms[0];
                total_error += effect.dot(&terms).abs();
            }
            terms = normal.try_inverse()? * moment;
        }
        (agreeing >= FEWEST_PROBES && 2 * agreeing > count).then(|| Self {
            row_offset_px: total_offset / agreeing as f64,
            row_error_px: total_error / agreeing as f64,
            correction: Correction {
                pitch_rad: terms[0] / focal,
                roll_rad: terms[1] / half_width,
                zoom: 0.0,
            },
        })
    }
}
