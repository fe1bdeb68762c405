//! How the rows of matched points are off, explained as a turn and a zoom of the right camera.

use std::collections::HashSet;

use nalgebra::{Matrix3, SMatrix, SVector, Vector3};
use vergence_core::Result;
use vergence_core::camera::{Arrangement, Camera, Correction, Pose, Rig, extent, rotation_from_vector};

use super::matches::Sighting;
use super::median;

const ITERATIONS: usize = 12;
/// A lens errs smoothly, so points near each other err alike. Each of these cells counts as one measurement.
const INDEPENDENT_CELLS: [f64; 2] = [8.0, 6.0];

/// How large each [`Term`] tends to be after a good calibration. Pitch and roll are what drifts.
const USUAL_SIZES: [f64; 5] = [f64::INFINITY, f64::INFINITY, 0.001, 0.003, 0.005];

/// What can put rows off. Each is an angle in radians or a share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Term {
    Pitch,
    Roll,
    Zoom,
    Yaw,
    /// The baseline does not run along the rows, so that near things are off more than far ones.
    Tilt,
}

type Terms = SVector<f64, 5>;

impl Term {
    pub const ALL: [Self; 5] = [Self::Pitch, Self::Roll, Self::Zoom, Self::Yaw, Self::Tilt];
}

/// Matched points under one rectification.
pub(super) struct Rows<'a> {
    pub layout: &'a Arrangement,
    /// Each point's left and right rectified pixel.
    pub points: Vec<[[f64; 2]; 2]>,
}

/// A fit of some of the terms.
pub(super) struct Alignment {
    values: Terms,
    sigmas: Terms,
    /// The largest row offset that each term causes in the scene.
    effects_px: Terms,
    /// The median distance between the rows that is left.
    pub residual_px: f64,
}

impl<'a> Rows<'a> {
    pub fn new(sightings: &[Sighting], layout: &'a Arrangement) -> Self {
        // Far outside the rectified image, a wide lens's small errors are magnified without bound.
        let size = extent(layout.framing.size);
        let is_near = |pixel: &[f64; 2]| (0..2).all(|i| (pixel[i] / size[i] - 0.5).abs() < 0.55);
        let point = |sighting: &Sighting| {
            let [left, right] =
                [0, 1].map(|side| layout.rectified_pixel(side, sighting.pixels[layout.inputs[side]]));
            left.filter(is_near).zip(right).map(Into::into)
        };
        Self { layout, points: sightings.iter().filter_map(point).collect() }
    }

    fn offsets_px(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|[left, right]| right[1] - left[1])
    }

    /// The median distance between the rows.
    pub fn error_px(&self) -> f64 {
        median(self.offsets_px().map(f64::abs))
    }

    pub(crate) fn disparities_px(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|[left, right]| left[0] - right[0])
    }

    /// For each point, the row offset that is left under `values`, and what a unit of each term adds to it.
    fn linearized(&self, values: &Terms) -> Vec<(f64, Terms)> {
        let framing = &self.layout.framing;
        let (undo, focal) = (turn(values).transpose(), framing.focal_px[1]);
        let linearize = |&[left, right]: &[[f64; 2]; 2]| {
            let (left, ray) = (framing.ray(0, left), undo * framing.ray(1, right));
            let [x, y] = [ray.x, ray.y].map(|at| at / ray.z / (1.0 + values[Term::Zoom as usize]));
            let nearness = left.x - x;
            let offset = y - left.y - values[Term::Tilt as usize] * nearness;
            (offset * focal, Terms::new(1.0 + y * y, x, y, x * y, nearness) * focal)
        };
        self.points.iter().map(linearize).collect()
    }

    /// The typical row offset of distant things. Near things add the baseline's tilt to it, which no drift of
    /// the cameras' angles explains. A scene of one depth cannot tell the two apart, and then the tilt is taken as none.
    ///
    /// A shifted image bends its rows less than a pitched camera does, and the tilt would take up the
    /// difference. So both are tried.
    pub(crate) fn distant_offset_px(&self) -> f64 {
        let after_shift = |shift_px: f64| {
            let points = self.points.iter().map(|&[left, [x, y]]| [left, [x, y - shift_px]]).collect();
            let rows = Rows { layout: self.layout, points };
            let Alignment { values, residual_px, .. } = rows.solve(&Term::ALL, &Terms::from(USUAL_SIZES));
            let pitch = Term::Pitch as usize;
            let offsets = rows
                .linearized(&values)
                .into_iter()
                .map(|(rest, effect)| rest + effect[pitch] * values[pitch]);
            (shift_px + median(offsets), residual_px)
        };
        let [pitched, shifted] = [0.0, median(self.offsets_px())].map(after_shift);
        if shifted.1 < pitched.1 { shifted.0 } else { pitched.0 }
    }

    /// Fits the `free` terms.
    pub fn fit(&self, free: &[Term]) -> Alignment {
        self.solve(free, &Terms::repeat(f64::INFINITY))
    }

    /// Gauss-Newton steps with Cauchy's weights, which false matches hardly move. Each term is held toward
    /// zero as by a measurement with the deviation in `priors`.
    fn solve(&self, free: &[Term], priors: &Terms) -> Alignment {
        let crowding = self.points.len() as f64 / self.occupied_cells() as f64;
        /// Keeps the equations solvable when the scene leaves a term open. Its sigma then comes out huge.
        const RIDGE: f64 = 1.0;
        let is_free = Terms::from_fn(|i, _| f64::from(u8::from(free.contains(&Term::ALL[i]))));
        let mut values = Terms::zeros();
        values[Term::Pitch as usize] = (median(self.offsets_px()) / self.layout.framing.focal_px[1]).atan();
        let mut covariance = SMatrix::<f64, 5, 5>::zeros();
        for _ in 0..ITERATIONS {
            let samples = self.linearized(&values);
            let scale_px = (2.0 * median(samples.iter().map(|(offset, _)| offset.abs()))).max(0.1);
            let variance = crowding * (0.5 * scale_px).powi(2);
            let pull = priors.map(|sigma| variance / (sigma * sigma));
            let (mut normal, mut moment) =
                (SMatrix::from_diagonal(&pull.add_scalar(RIDGE)), -pull.component_mul(&values));
            for (offset, effect) in samples {
                let (weight, effect) =
                    (1.0 / (1.0 + (offset / scale_px).powi(2)), effect.component_mul(&is_free));
                normal += effect * effect.transpose() * weight;
                moment += effect * (offset * weight);
            }
            let Some(inverse) = normal.try_inverse() else { break };
            values += inverse * moment;
            covariance = inverse * variance;
        }
        let samples = self.linearized(&values);
        let reach = samples.iter().fold(Terms::zeros(), |most, (_, effect)| most.sup(&effect.abs()));
        Alignment {
            values,
            sigmas: covariance.diagonal().map(f64::sqrt),
            effects_px: reach.component_mul(&values.abs()),
            residual_px: median(samples.iter().map(|(offset, _)| offset.abs())),
        }
    }

    fn occupied_cells(&self) -> usize {
        let size = extent(self.layout.framing.size);
        let cell =
            |[left, _]: &[[f64; 2]; 2]| [0, 1].map(|i| (left[i] / size[i] * INDEPENDENT_CELLS[i]) as i32);
        self.points.iter().map(cell).collect::<HashSet<_>>().len()
    }
}

fn turn(values: &Terms) -> Matrix3<f64> {
    let [pitch, yaw, roll] = [Term::Pitch, Term::Yaw, Term::Roll].map(|term| values[term as usize]);
    rotation_from_vector(Vector3::new(-pitch, yaw, roll))
}

impl Alignment {
    pub fn value(&self, term: Term) -> f64 {
        self.values[term as usize]
    }

    pub(crate) fn effect_px(&self, term: Term) -> f64 {
        self.effects_px[term as usize]
    }

    /// Whether the term is beyond what the scene's noise could have made up.
    pub(crate) fn is_certain(&self, term: Term) -> bool {
        const SIGMAS: f64 = 4.0;
        self.value(term).abs() > SIGMAS * self.sigmas[term as usize]
    }

    /// The same fit as a setting, which has no yaw.
    pub fn correction(&self) -> Correction {
        let [pitch_rad, roll_rad, zoom] = [Term::Pitch, Term::Roll, Term::Zoom].map(|term| self.value(term));
        Correction::new(pitch_rad, roll_rad, zoom)
    }

    /// The layout's rig with the camera of the right image turned and zoomed in place.
    pub(crate) fn corrected_rig(&self, layout: &Arrangement) -> Result<Rig> {
        let (input, rectified_from_raw) = (layout.inputs[1], layout.framing.rectified_from_raw[1]);
        let rotation = rectified_from_raw.transpose() * turn(&self.values) * rectified_from_raw;
        let moved = Pose { rotation, translation: Vector3::zeros() };
        let mut rig = Rig { stored: None, ..layout.rig.clone() };
        rig.right_from_left =
            if input == 1 { moved * rig.right_from_left } else { rig.right_from_left * moved.inverse() };
        let camera = rig.cameras[input];
        let focal_px = camera.focal_px().map(|focal| focal * (1.0 + self.value(Term::Zoom)));
        rig.cameras[input] =
            Camera::new(focal_px, camera.center_px(), *camera.lens())?.with_skew(camera.skew_px())?;
        // Without a calibration, the layout's rig is upright. A calibration of two flipped cameras is not.
        if layout.turned_first == [true; 2] {
            let half_turn = Pose {
                rotation: Matrix3::from_diagonal(&Vector3::new(-1.0, -1.0, 1.0)),
                translation: Vector3::zeros(),
            };
            rig.right_from_left = half_turn * rig.right_from_left * half_turn;
        }
        Ok(rig)
    }
}
