//! What a file says, before the doubts about its unit, lens and size are settled.

use nalgebra::Vector3;
use vergence_core::camera::{
    Camera, LONGEST_BASELINE_M, Lens, Pose, Rig, StoredRectification, resize_factor, unusable,
};
use vergence_core::{Result, Size};

use super::{Calibration, Doubt, Hints, LensModel, NEGLIGIBLE_PX, OpenLens, both};

/// A shorter baseline is a mistake of units. Endoscopes have a few millimeters.
const SHORTEST_BASELINE_M: f64 = 0.0005;

/// The unit of a file's translation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// The format fixes it, at so many meters.
    Fixed(f64),
    /// Meters by convention, though it is really whatever the board was measured in.
    UsuallyMeters,
    /// Whatever the board was measured in.
    Unstated,
    /// The file says that it does not know.
    Unknown,
    /// The focal length is made up too, so no baseline would give meters.
    Nominal,
}

#[derive(Clone)]
pub(super) enum Distortion {
    Known(Lens),
    /// Coefficients, and their model if the file names it.
    Listed(Option<LensModel>, Vec<f64>),
}

#[derive(Clone)]
pub(super) struct DraftCamera {
    /// fx, fy, cx, cy.
    pub intrinsics: [f64; 4],
    pub distortion: Distortion,
    pub size: Option<Size>,
    /// The camera matrix's second number, which OpenCV stores and never uses.
    pub skew_px: f64,
}

impl DraftCamera {
    pub fn new(intrinsics: [f64; 4], distortion: Distortion, size: Option<Size>) -> Self {
        Self { intrinsics, distortion, size, skew_px: 0.0 }
    }

    pub(crate) fn from_matrix(k: [f64; 9], distortion: Distortion, size: Option<Size>) -> Result<Self> {
        if [k[3], k[6], k[7], k[8]] != [0.0, 0.0, 0.0, 1.0] {
            return Err(unusable(format!(
                "{k:?} is not a camera matrix (fx 0 cx, 0 fy cy, 0 0 1); is the camera calibrated?"
            )));
        }
        Ok(Self { intrinsics: [k[0], k[4], k[2], k[5]], distortion, size, skew_px: k[1] })
    }

    fn with_lens(&self, lens: Lens) -> Result<Camera> {
        let [fx, fy, cx, cy] = self.intrinsics;
        // A skew moves each row sideways. OpenCV ignores it, and so do we while that does no harm.
        let matters = (self.skew_px * cy / fy).abs() > NEGLIGIBLE_PX;
        Camera::new([fx, fy], [cx, cy], lens)?.with_skew(if matters { self.skew_px } else { 0.0 })
    }
}

/// The pinhole camera of a 3×4 projection matrix, and the translation from the reference camera to it.
pub(super) fn projection(p: [f64; 12]) -> Result<(Camera, Vector3<f64>)> {
    let [fx, _, cx, tx, _, fy, cy, ty, _, _, _, tz] = p;
    let camera = Camera::new([fx, fy], [cx, cy], Lens::Pinhole)?;
    Ok((camera, Vector3::new((tx - cx * tz) / fx, (ty - cy * tz) / fy, tz)))
}

#[derive(Clone)]
pub(super) struct Draft {
    pub cameras: [DraftCamera; 2],
    pub right_from_left: Pose,
    pub unit: Unit,
    pub stored: Option<StoredRectification>,
    pub notices: Vec<String>,
    /// As in [`Calibration`].
    pub others: Vec<Draft>,
    pub doubt: Option<Doubt>,
}

impl Draft {
    pub fn new(cameras: [DraftCamera; 2], right_from_left: Pose, unit: Unit) -> Self {
        Self {
            cameras,
            right_from_left,
            unit,
            stored: None,
            notices: Vec::new(),
            others: Vec::new(),
            doubt: None,
        }
    }

    /// A rig whose motion follows from each camera's rectifying rotation and projection matrix.
    pub(crate) fn from_rectification(
        cameras: [DraftCamera; 2],
        rotations: [Pose; 2],
        projections: [[f64; 12]; 2],
        unit: Unit,
    ) -> Result<Self> {
        let [(left, left_shift), (right, right_shift)] = both(projections, projection)?;
        let shift = Pose::from_rotation_vector([0.0; 3], (right_shift - left_shift).into());
        let stored = StoredRectification {
            size: None,
            cameras: [left, right],
            rectified_from_raw: rotations.map(|pose| pose.rotation),
        };
        Ok(Self {
            stored: Some(stored),
            ..Self::new(cameras, rotations[1].inverse() * shift * rotations[0], unit)
        })
    }

    /// A rig whose frames are rectified already.
    pub(crate) fn from_projections(
        projections: [[f64; 12]; 2],
        size: Option<Size>,
        unit: Unit,
    ) -> Result<Self> {
        let cameras = projections
            .map(|p| DraftCamera::new([p[0], p[5], p[2], p[6]], Distortion::Known(Lens::Pinhole), size));
        Self::from_rectification(
            cameras,
            [Pose::from_rotation_vector([0.0; 3], [0.0; 3]); 2],
            projections,
            unit,
        )
    }

    pub fn noting(mut self, notices: impl IntoIterator<Item = String>) -> Self {
        self.notices.extend(notices);
        self
    }

    pub fn finish(self, format: &'static str, hints: &Hints) -> Result<Calibration> {
        const DOUBT: &str = "four distortion coefficients may be radial-tangential (k1 k2 p1 p2) or fisheye (k1 k2 k3 \
                             k4), and the lens model is not stated";
        let is_open =
            |camera: &DraftCamera| matches!(&camera.distortion, Distortion::Listed(None, c) if c.len() == 4);
        if hints.lens.is_some() || !self.cameras.iter().all(is_open) {
            return self.build(format, hints);
        }
        let refusal = (!self.cameras.iter().all(looks_radial_tangential))
            .then(|| format!("{DOUBT}: pass ‹lens=fisheye› or ‹lens=radial-tangential›"));
        let read = |lens, verdict: &str| {
            let mut reading = self.clone().build(format, &Hints { lens: Some(lens), ..*hints })?;
            let others = reading.others.iter_mut().map(|other| &mut other.notices);
            others.chain([&mut reading.notices]).for_each(|own| own.insert(0, format!("{DOUBT}; {verdict}")));
            Ok(reading)
        };
        let verdict = match &refusal {
            None => "these look radial-tangential, and ‹lens=fisheye› says otherwise",
            Some(_) if hints.frames_decide => "the frames show a radial-tangential lens",
            Some(refusal) => return Err(unusable(refusal.clone())),
        };
        let calibration: Result<Calibration> = read(LensModel::RadialTangential, verdict);
        let fisheye = read(LensModel::Equidistant, "the frames show a fisheye")?;
        Ok(Calibration { open_lens: Some(Box::new(OpenLens { fisheye, refusal })), ..calibration? })
    }

    fn build(mut self, format: &'static str, hints: &Hints) -> Result<Calibration> {
        let lenses = self.lenses(hints.lens)?;
        let [left, mut right] = both([0, 1], |side| self.cameras[side].with_lens(lenses[side]))?;
        if let [Some(to), Some(from)] = [0, 1].map(|side| self.cameras[side].size)
            && from != to
        {
            let problem = || {
                unusable(format!(
                    "the left camera has {to} pixels and the right one {from}; a pair needs one size"
                ))
            };
            right = right.scaled(resize_factor(from, to).ok_or_else(problem)?);
            self.stored = None;
            self.notices.push(format!("the right camera's {from} pixels were scaled to the left one's {to}"));
        }
        let size = hints.calibrated_size.or(self.cameras[0].size).or(self.cameras[1].size);
        let metric = self.settle_baseline(hints.baseline_m)?;
        let mut rig = Rig {
            metric,
            nominal_focal: self.unit == Unit::Nominal,
            stored: self.stored,
            ..Rig::new(size, left, right, self.right_from_left)?
        };
        if let Some(baseline_m) = hints.baseline_m {
            rig = rig.with_baseline_m(baseline_m)?;
        }
        let others = self.others.into_iter().filter_map(|other| other.finish(format, hints).ok()).collect();
        let doubts = self.doubt.into_iter().chain(rig.is_exchanged().then_some(Doubt::Sides)).collect();
        Ok(Calibration { rig, format, notices: self.notices, others, doubts, open_lens: None })
    }

    /// Brings the translation to meters where the file allows that, and says whether it did.
    fn settle_baseline(&mut self, given_m: Option<f64>) -> Result<bool> {
        let translation = &mut self.right_from_left.translation;
        let written = translation.norm();
        if written == 0.0 {
            if given_m.is_none() {
                return Err(unusable(
                    "the baseline is zero, as it is when each camera was calibrated alone: calibrate them as a pair, or \
                     pass ‹baseline_m=METERS› if the frames are rectified already",
                ));
            }
            *translation = -Vector3::x();
            self.notices.push(
                "the baseline is zero, so the cameras are taken to be exactly parallel and side by side"
                    .into(),
            );
            return Ok(true);
        }
        // Without a unit, a number under 1 is too small to be millimeters, centimeters or squares.
        let (meters_per_unit, longest_m) = match self.unit {
            Unit::Fixed(meters) => (meters, 5.0 * LONGEST_BASELINE_M),
            Unit::UsuallyMeters => (1.0, LONGEST_BASELINE_M),
            Unit::Unstated => (1.0, 0.999),
            Unit::Unknown | Unit::Nominal => (1.0, 0.0),
        };
        *translation *= meters_per_unit;
        let length_m = written * meters_per_unit;
        let is_meters = (SHORTEST_BASELINE_M..=longest_m).contains(&length_m);
        self.notices.extend(match given_m {
            Some(given_m) if is_meters && (given_m / length_m - 1.0).abs() > 0.01 => {
                Some(format!("‹baseline_m={given_m}› replaces the file's {length_m:.4} m"))
            }
            Some(_) => None,
            None if !is_meters => Some(unit_doubt(written, self.unit)),
            None if self.unit == Unit::Unstated => {
                Some(format!("the baseline of {written:.4} has no unit and is taken as meters; ‹baseline_m=METERS› settles it"))
            }
            None => None,
        });
        Ok(is_meters)
    }

    fn lenses(&mut self, given: Option<LensModel>) -> Result<[Lens; 2]> {
        let overrules = |camera: &DraftCamera| match (&camera.distortion, given) {
            (Distortion::Listed(Some(stated), _), Some(given)) => *stated != given,
            _ => false,
        };
        if self.cameras.iter().any(overrules) {
            self.notices.push("‹lens› replaces the lens model that the file states".into());
        }
        if given.is_some() && matches!(self.cameras[0].distortion, Distortion::Known(_)) {
            self.notices.push("‹lens› is not used: the file leaves no doubt about the lens".into());
        }
        both(self.cameras.each_ref(), |camera| match &camera.distortion {
            Distortion::Known(lens) => Ok(*lens),
            Distortion::Listed(stated, coefficients) => {
                lens(given.or(*stated).unwrap_or(LensModel::RadialTangential), coefficients)
            }
        })
    }
}

fn unit_doubt(written: f64, unit: Unit) -> String {
    let doubt = match unit {
        Unit::Nominal => {
            return "the focal length is made up, so nothing is given in meters: `vergence calibrate` measures it".into();
        }
        Unit::Unknown => "the baseline's length is unknown".to_owned(),
        Unit::Unstated => format!(
            "the baseline is {written:.4}, in a unit that is not stated (millimeters, centimeters or board squares?)"
        ),
        _ => format!(
            "the baseline of {written:.4} is not plausible in this format's unit (were meters and millimeters mixed up?)"
        ),
    };
    let example = if written > 10.0 {
        format!(", such as ‹baseline_m={:.7}› if it is millimeters", written / 1000.0)
    } else {
        String::new()
    };
    format!("{doubt}, so nothing is given in meters: pass ‹baseline_m=METERS›{example}")
}

/// Tangential terms are tiny beside a clear k1, while a fisheye's four terms are small and alike.
fn looks_radial_tangential(camera: &DraftCamera) -> bool {
    let Distortion::Listed(_, coefficients) = &camera.distortion else { return false };
    let &[k1, k2, p1, p2] = &coefficients[..] else { return false };
    let tangential = p1.abs().max(p2.abs());
    (k1.abs() >= 0.08 && tangential <= 0.01) || [k1, k2, p1, p2] == [0.0; 4]
}

pub(super) fn lens(model: LensModel, coefficients: &[f64]) -> Result<Lens> {
    // Some writers pad every model's list with zeros.
    let first = |count: usize| {
        coefficients.split_at_checked(count).filter(|(_, rest)| rest.iter().all(|&c| c == 0.0))
    };
    let count = coefficients.len();
    match (model, first(4), first(2)) {
        (LensModel::RadialTangential, ..) => Lens::radial_tangential(coefficients),
        (LensModel::Equidistant, Some((&[k1, k2, k3, k4], _)), _) => Ok(Lens::Equidistant([k1, k2, k3, k4])),
        (LensModel::Equidistant, ..) => {
            Err(unusable(format!("a fisheye lens has 4 coefficients, not {count}")))
        }
        (LensModel::DoubleSphere, _, Some((&[xi, alpha], _))) => Ok(Lens::DoubleSphere { xi, alpha }),
        (LensModel::DoubleSphere, ..) => {
            Err(unusable(format!("a double sphere lens has 2 coefficients, not {count}")))
        }
    }
}
