//! Rigs to and from `CameraInfo` messages.

use vergence_calibration::formats::ros::IDENTITY;
use vergence_calibration::formats::{self, Calibration, Hints, LensModel, Readout};
use vergence_core::camera::{Geometry, Rig};
use vergence_core::{Result, Size};

use super::{CameraInfo, Header};

/// The rig of a left and a right camera's messages.
pub fn calibration(infos: &[CameraInfo; 2], hints: &Hints) -> Result<Calibration> {
    let [left, right] = infos.each_ref().map(|info| info.of_delivered_pixels(hints.frame_size));
    formats::ros::calibration([&left, &right], &infos[0].header.frame_id, hints)
}

/// Whether the messages say, in ROS's own terms, how raw frames become other, rectified ones.
#[cfg(feature = "files")]
pub fn rectifies(infos: &[CameraInfo; 2]) -> bool {
    formats::drivers::rectifies(&infos.each_ref().map(|info| info.of_delivered_pixels(None)))
}

/// A rig as its cameras' drivers would publish it, with empty headers.
pub fn raw_infos(rig: &Rig) -> Result<[CameraInfo; 2]> {
    Ok(formats::ros::camera_infos(rig)?.map(|formats::CameraInfo { size, model, d, k, r, p }| CameraInfo {
        width: size.width as u32,
        height: size.height as u32,
        distortion_model: model,
        d,
        k,
        r,
        p,
        ..Default::default()
    }))
}

impl CameraInfo {
    /// A driver with no calibration leaves both matrices at zero.
    pub fn is_calibrated(&self) -> bool {
        self.k[0] != 0.0 || self.p[0] != 0.0
    }

    /// Whether the two differ too little to move a pixel.
    pub fn is_as_good_as(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|info| info.of_delivered_pixels(None));
        formats::likeness::are_alike([&own, &other])
    }

    /// The rectified left camera, or the right one.
    pub fn rectified(header: Header, geometry: &Geometry, is_right: bool) -> Self {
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
    pub(crate) fn with_own_projection(self) -> Self {
        let k = self.k;
        Self { r: IDENTITY, p: [k[0], k[1], k[2], 0.0, k[3], k[4], k[5], 0.0, k[6], k[7], k[8], 0.0], ..self }
    }

    fn of_delivered_pixels(&self, frames: Option<Size>) -> formats::CameraInfo {
        let Self { k, r, p, ref roi, .. } = *self;
        // Drivers give all sorts of names to a lens without distortion. Only a fisheye stays one.
        let is_ideal = self.d.iter().all(|&term| term == 0.0)
            && !matches!(self.distortion_model.parse(), Ok(LensModel::Equidistant));
        let (model, d) = if is_ideal {
            ("plumb_bob".into(), vec![0.0; 5])
        } else {
            (self.distortion_model.clone(), self.d.clone())
        };
        let size = Size::new(self.width as usize, self.height as usize);
        let readout = Readout {
            offset_px: [roi.x_offset, roi.y_offset].map(f64::from),
            region: [roi.width, roi.height],
            binning: [self.binning_x, self.binning_y],
        };
        readout.apply(formats::CameraInfo { size, model, d, k, r, p }.completed(), frames)
    }
}
