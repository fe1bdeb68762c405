//! The numbers that the solver moves, and the errors that follow from them.

use nalgebra::{DMatrix, DVector, Matrix3, SMatrix, SVector, Vector2, Vector3};
use vergence_core::Result;
use vergence_core::camera::{Camera, Lens, Pose, rotation_from_vector};

/// The step of numeric derivatives.
const PROBE: f64 = 1e-6;

/// The lens that is fitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LensFamily {
    /// k1 k2 p1 p2 k3.
    Ordinary,
    /// k1 k2 k3 k4.
    Fisheye,
}

impl LensFamily {
    /// The names of one camera's parameters.
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Ordinary => &["fx_px", "fy_px", "cx_px", "cy_px", "k1", "k2", "p1", "p2", "k3"],
            Self::Fisheye => &["fx_px", "fy_px", "cx_px", "cy_px", "k1", "k2", "k3", "k4"],
        }
    }

    fn lens(self, parameters: &[f64]) -> Lens {
        let coefficient = |i: usize| parameters.get(4 + i).copied().unwrap_or(0.0);
        match self {
            Self::Ordinary => Lens::RadialTangential(std::array::from_fn(coefficient)),
            Self::Fisheye => Lens::Equidistant(std::array::from_fn(coefficient)),
        }
    }

    pub(super) fn camera(self, parameters: &[f64]) -> Result<Camera> {
        Camera::new([parameters[0], parameters[1]], [parameters[2], parameters[3]], self.lens(parameters))
    }
}

/// A point of the board, and where a camera saw it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub point: Vector3<f64>,
    pub pixel: Vector2<f64>,
}

/// One position of the board, as one camera or both saw it.
#[derive(Clone, Debug)]
pub(super) struct Shot {
    pub samples: Vec<Vec<Sample>>,
    pub first_from_board: Pose,
}

/// The parameters of one camera; or those of two, and then the rotation vector and the translation between them.
#[derive(Clone, Debug)]
pub(super) struct Model {
    pub kind: LensFamily,
    pub parameters: DVector<f64>,
}

impl Model {
    pub fn intrinsics(&self, camera: usize) -> &[f64] {
        let count = self.kind.names().len();
        &self.parameters.as_slice()[camera * count..][..count]
    }

    /// Only a model of two cameras has it.
    pub fn right_from_left(&self) -> Pose {
        let last = |i| self.parameters[self.parameters.len() - 6 + i];
        Pose::from_rotation_vector([0, 1, 2].map(last), [3, 4, 5].map(last))
    }

    /// Projected minus seen, for each coordinate of each sample.
    pub fn errors(&self, samples: &[Vec<Sample>], first_from_board: &Pose) -> DVector<f64> {
        /// Stands for a point behind the camera, so that the solver steps back.
        const FAR_OFF: [f64; 2] = [1e3; 2];
        let mut errors = Vec::with_capacity(2 * samples.iter().map(Vec::len).sum::<usize>());
        for (camera, samples) in samples.iter().enumerate() {
            let pose =
                if camera == 0 { *first_from_board } else { self.right_from_left() * *first_from_board };
            let (k, lens) = (self.intrinsics(camera), self.kind.lens(self.intrinsics(camera)));
            for sample in samples {
                let [x, y] = lens.project(pose.apply(sample.point.into()), f64::INFINITY).unwrap_or(FAR_OFF);
                errors.extend([k[0] * x + k[2] - sample.pixel.x, k[1] * y + k[3] - sample.pixel.y]);
            }
        }
        errors.into()
    }

    /// The slopes of a shot's errors by the board's pose.
    pub(crate) fn pose_slopes(&self, shot: &Shot, errors: &DVector<f64>) -> DMatrix<f64> {
        let slope = |i| {
            (self.errors(&shot.samples, &moved(&shot.first_from_board, &SVector::ith(i, PROBE))) - errors)
                / PROBE
        };
        DMatrix::from_columns(&(0..6).map(slope).collect::<Vec<_>>())
    }

    /// The slopes of a shot's errors by the model's parameters.
    pub fn slopes(&self, shot: &Shot, errors: &DVector<f64>) -> DMatrix<f64> {
        let slope = |i: usize| {
            let mut probed = self.clone();
            probed.parameters[i] += PROBE;
            (probed.errors(&shot.samples, &shot.first_from_board) - errors) / PROBE
        };
        DMatrix::from_columns(&(0..self.parameters.len()).map(slope).collect::<Vec<_>>())
    }

    /// Moves the board to where this model fits it best, by Gauss-Newton steps, and returns the errors there.
    pub fn place(&self, shot: &mut Shot) -> DVector<f64> {
        const MAX_STEPS: usize = 10;
        let mut errors = self.errors(&shot.samples, &shot.first_from_board);
        for _ in 0..MAX_STEPS {
            let slopes = self.pose_slopes(shot, &errors);
            let Some(solver) = slopes.tr_mul(&slopes).cholesky() else { break };
            let step = -SVector::from_column_slice(solver.solve(&slopes.tr_mul(&errors)).as_slice());
            let trials =
                [1.0, 0.3, 0.1].into_iter().map(|share| moved(&shot.first_from_board, &(step * share)));
            let before = errors.norm();
            let Some(better) = trials
                .map(|pose| (pose, self.errors(&shot.samples, &pose)))
                .find(|(_, after)| after.norm() < before)
            else {
                break;
            };
            (shot.first_from_board, errors) = better;
            if errors.norm() > before * (1.0 - 1e-6) {
                break;
            }
        }
        errors
    }
}

fn moved(pose: &Pose, step: &SVector<f64, 6>) -> Pose {
    Pose {
        rotation: rotation_from_vector(step.fixed_rows::<3>(0).into()) * pose.rotation,
        translation: pose.translation + step.fixed_rows::<3>(3),
    }
}

/// The board's pose from the homography between its plane and the camera's rays, which may pass 90°.
pub(super) fn rough_pose(camera: &Camera, samples: &[Sample]) -> Option<Pose> {
    let middle = samples.iter().map(|sample| sample.point).sum::<Vector3<f64>>() / samples.len() as f64;
    let spread = samples.iter().map(|sample| (sample.point - middle).norm()).fold(0.0, f64::max);
    let (mut normal, mut mean_ray) = (SMatrix::<f64, 9, 9>::zeros(), Vector3::zeros());
    for sample in samples {
        let ray = Vector3::from(camera.unproject(sample.pixel.into())?);
        let on_board = ((sample.point - middle) / spread).xy().push(1.0);
        // The ray and the homography's image of the point are parallel, so their cross product vanishes.
        let rows = on_board.transpose().kronecker(&ray.cross_matrix());
        normal += rows.transpose() * rows;
        mean_ray += ray;
    }
    let eigen = normal.try_symmetric_eigen(f64::EPSILON, 1000)?;
    let homography = Matrix3::from_column_slice(
        eigen.eigenvectors.column(eigen.eigenvalues.imin()).clone_owned().as_slice(),
    );
    let scale = (homography.column(0).norm() * homography.column(1).norm())
        .sqrt()
        .copysign(homography.column(2).dot(&mean_ray));
    let across = (homography.column(0) / scale).try_normalize(0.0)?;
    let facing = across.cross(&(homography.column(1) / scale)).try_normalize(0.0)?;
    let rotation = Matrix3::from_columns(&[across, facing.cross(&across), facing]);
    Some(Pose { rotation, translation: homography.column(2) * (spread / scale) - rotation * middle })
}
