//! Rigs to and from `CameraInfo` messages.

use super::{CameraInfo, Header};
use crate::camera::{Geometry, Rig};
use crate::io::calibration::ros::IDENTITY;
use crate::io::calibration::{self, Calibration, Hints, LensModel};
use crate::{Result, Size};

/// The rig of a left and a right camera's messages.
pub fn calibration(infos: &[CameraInfo; 2], hints: &Hints) -> Result<Calibration> {
    let [left, right] = infos.each_ref().map(CameraInfo::of_delivered_pixels);
    calibration::from_camera_info(&left, &right, hints)
}

/// A rig as its cameras' drivers would publish it, with empty headers.
pub fn raw_infos(rig: &Rig) -> Result<[CameraInfo; 2]> {
    Ok(calibration::ros::camera_infos(rig)?.map(|calibration::CameraInfo { size, model, d, k, r, p }| {
        CameraInfo {
            width: size.width as u32,
            height: size.height as u32,
            distortion_model: model,
            d,
            k,
            r,
            p,
            ..Default::default()
        }
    }))
}

impl CameraInfo {
    /// A driver with no calibration leaves the camera matrix at zero.
    pub fn is_calibrated(&self) -> bool {
        self.k[0] != 0.0
    }

    /// Whether the projection places this camera away from another.
    pub fn has_baseline(&self) -> bool {
        self.p[3] != 0.0 || self.p[7] != 0.0
    }

    /// The rectified left camera, or the right one.
    pub(super) fn rectified(header: Header, geometry: &Geometry, is_right: bool) -> Self {
        let Geometry { size, focal_px: f, cy_px: cy, .. } = *geometry;
        let (cx, tx) = match is_right {
            true => (geometry.cx_px + geometry.cx_offset_px, -f * geometry.baseline_m),
            false => (geometry.cx_px, 0.0),
        };
        let p = [f, 0.0, cx, tx, 0.0, f, cy, 0.0, 0.0, 0.0, 1.0, 0.0];
        Self { header, width: size.width as u32, height: size.height as u32, p, ..Default::default() }
            .undistorted()
    }

    /// The camera that takes this one's `image_rect`.
    pub fn undistorted(self) -> Self {
        let p = if self.p[0] == 0.0 { self.clone().with_own_projection().p } else { self.p };
        let k = [p[0], p[1], p[2], p[4], p[5], p[6], p[8], p[9], p[10]];
        Self { distortion_model: "plumb_bob".into(), d: vec![0.0; 5], k, r: IDENTITY, p, ..self }
    }

    /// With the projection of a camera that stands alone.
    pub fn with_own_projection(self) -> Self {
        let k = self.k;
        Self { r: IDENTITY, p: [k[0], k[1], k[2], 0.0, k[3], k[4], k[5], 0.0, k[6], k[7], k[8], 0.0], ..self }
    }

    /// A camera that delivers a region is described at its full size. Binning needs no care: it
    /// makes the frames smaller than the calibration, which is then scaled to them.
    fn of_delivered_pixels(&self) -> calibration::CameraInfo {
        let Self { mut k, r, mut p, roi, .. } =
            if self.p[0] == 0.0 { self.clone().with_own_projection() } else { self.clone() };
        let (width, height) =
            if roi.width > 0 && roi.height > 0 { (roi.width, roi.height) } else { (self.width, self.height) };
        let (x, y) = (f64::from(roi.x_offset), f64::from(roi.y_offset));
        [k[2], k[5], p[2], p[6]] = [k[2] - x, k[5] - y, p[2] - x, p[6] - y];
        // Drivers give all sorts of names to a lens without distortion. Only a fisheye stays one.
        let is_ideal = self.d.iter().all(|&term| term == 0.0)
            && !matches!(self.distortion_model.parse(), Ok(LensModel::Equidistant));
        let (model, d) = if is_ideal {
            ("plumb_bob".into(), vec![0.0; 5])
        } else {
            (self.distortion_model.clone(), self.d.clone())
        };
        calibration::CameraInfo { size: Size::new(width as usize, height as usize), model, d, k, r, p }
    }
}
