//! From each frame's features to its pose.

use nalgebra::{Matrix6, Vector6};
use vergence_core::camera::{Geometry, Pose, vector_from_rotation};

use super::motion::{self, Clue, Solution};
use super::sighting::{Sighting, nudged};
use super::window::Window;
use super::{Odometry, Tracking};
use crate::stages::tracking::Feature;

/// With fewer agreeing points, or a smaller share of those that the last frame had, the motion is not known.
const FEWEST_POINTS: usize = 12;
const LEAST_SURVIVING: f64 = 0.1;
const LEAST_AGREEING: f64 = 0.3;
/// Below any of these, or above the last, a pose is weak.
const SOUND_POINTS: usize = 30;
const SOUND_AGREEING: f64 = 0.5;
const SOUND_SIGMA_M: f64 = 0.05;
/// A frame becomes a keyframe when its landmarks are fewer than this share of what it could have.
const KEYFRAME_SHARE: f64 = 0.8;
/// The votes of a landmark that has agreed with a motion, of a new one, and of one whose track has not.
const PROVEN: f64 = 1.0;
const NEW: f64 = 0.5;
const SUSPECT: f64 = 0.05;
/// A landmark is proven within this many frames.
const PROVING_FRAMES: f64 = 4.0;
/// The errors of successive keyframes are not independent. With this factor, the covariance fits those of
/// rendered drives.
const COVARIANCE_FACTOR: f64 = 4.0;
/// What each lost frame adds to the variances, in m² and rad².
const LOST_VARIANCE: [f64; 2] = [1.0, 0.1];
/// A motion is expected to go on for at most this many times the last interval.
const LONGEST_GUESS: f64 = 4.0;

#[derive(Clone)]
pub(crate) struct Odometer {
    window: Window,
    /// Takes the first frame's coordinates to the latest one's.
    pose: Pose,
    /// The latest frame's time, and the nudge and the interval that led to it.
    time_ns: Option<u64>,
    last_step: (Vector6<f64>, u64),
    /// That of the latest keyframe, as a nudge in the first frame's coordinates.
    covariance: Matrix6<f64>,
    /// See [`Odometry::wander_m2`].
    wander_m2: f64,
    frames: u64,
    /// The latest frame's features, and its geometry and noise if it has yet to become a keyframe.
    features: Vec<Feature>,
    due: Option<(Geometry, f64)>,
    /// For each cell, whether its track has moved against the world.
    suspects: Vec<bool>,
    /// Scratch memory: each old cell's new one, the old suspects, the clues, and their errors.
    successors: Vec<Option<usize>>,
    earlier: Vec<bool>,
    clues: Vec<Clue>,
    errors: Vec<f64>,
}

impl Odometer {
    /// For frames of so many `cells`.
    pub fn new(cells: usize) -> Self {
        Self {
            window: Window::new(cells),
            pose: Pose::IDENTITY,
            time_ns: None,
            last_step: (Vector6::zeros(), 0),
            covariance: Matrix6::zeros(),
            wander_m2: 0.0,
            frames: 0,
            features: Vec::with_capacity(cells),
            due: None,
            suspects: vec![false; cells],
            successors: vec![None; cells],
            earlier: vec![false; cells],
            clues: Vec::with_capacity(cells),
            errors: Vec::with_capacity(cells),
        }
    }

    pub fn cells(&self) -> usize {
        self.suspects.len()
    }

    /// Whether [`catch_up`](Self::catch_up) has anything to do.
    pub fn is_behind(&self) -> bool {
        self.due.is_some()
    }

    /// Makes the latest frame a keyframe, if it is to be one. That takes longer than its motion did, so its pose
    /// does not wait for it. Later poses are the same whenever this is called.
    pub fn catch_up(&mut self) {
        let Some((geometry, noise)) = self.due.take() else { return };
        let features = std::mem::take(&mut self.features);
        self.add_keyframe(&features, &geometry, noise);
        self.features = features;
    }

    /// Takes the next frame's features. A frame that cannot be trusted has none.
    pub fn advance(&mut self, features: &[Feature], geometry: &Geometry, time_ns: u64) -> Odometry {
        self.catch_up();
        let (before, is_first) = (self.pose, self.time_ns.is_none());
        let interval_ns = self.time_ns.replace(time_ns).map_or(0, |last_ns| time_ns.saturating_sub(last_ns));
        self.frames += 1;
        let followed = self.hand_on(features);
        let solved = self.window.latest().and_then(|keyframe| {
            Some((keyframe, self.solve(features, geometry, keyframe, interval_ns, followed)?))
        });
        let (state, points, fresh) = match solved {
            Some((keyframe, (solution, state, points))) => {
                self.pose = solution.pose * keyframe;
                let own = solution.covariance * COVARIANCE_FACTOR;
                let carry = carried(&self.pose.inverse());
                let fresh = (carry * own * carry.transpose(), wander_m2(&own));
                let stereo = features
                    .iter()
                    .zip(&self.suspects)
                    .filter(|(feature, suspect)| feature.views == 2 && !**suspect)
                    .count();
                if points as f64 >= KEYFRAME_SHARE * stereo as f64 {
                    (state, points, fresh)
                } else {
                    features.clone_into(&mut self.features);
                    self.due = Some((*geometry, solution.noise));
                    (self.covariance, self.wander_m2) = (self.covariance + fresh.0, self.wander_m2 + fresh.1);
                    (state, points, (Matrix6::zeros(), 0.0))
                }
            }
            None => {
                self.window.clear();
                self.suspects.fill(false);
                self.add_keyframe(features, geometry, 1.0);
                let is_sound = is_first && self.window.landmarks.len() >= FEWEST_POINTS;
                if !is_first {
                    let carry = carried(&self.pose.inverse());
                    let unknown = Matrix6::from_fn(
                        |row, column| if row == column { LOST_VARIANCE[row / 3] } else { 0.0 },
                    );
                    self.covariance += carry * unknown * carry.transpose();
                }
                (if is_sound { Tracking::Tracking } else { Tracking::Lost }, 0, (Matrix6::zeros(), 0.0))
            }
        };
        let step = self.pose * before.inverse();
        let turn = vector_from_rotation(&step.rotation);
        self.last_step = (Vector6::from_iterator(step.translation.iter().chain(&turn).copied()), interval_ns);

        // From a nudge in the first frame's coordinates to one of the position and the orientation.
        let pose = self.pose.inverse();
        let carry = carried(&Pose { translation: -pose.translation, ..Pose::IDENTITY });
        let covariance = carry * (self.covariance + fresh.0) * carry.transpose();
        Odometry::new(time_ns, pose, Some((before.inverse(), interval_ns)), state).measured(
            covariance,
            points,
            self.wander_m2 + fresh.1,
        )
    }

    /// Moves landmarks and suspicions on to their tracks' new cells. Returns how many landmarks had a track.
    fn hand_on(&mut self, features: &[Feature]) -> usize {
        std::mem::swap(&mut self.suspects, &mut self.earlier);
        self.suspects.fill(false);
        self.successors.fill(None);
        for (cell, feature) in features.iter().enumerate().filter(|(_, feature)| feature.views > 0) {
            if let Ok(previous) = usize::try_from(feature.previous) {
                (self.successors[previous], self.suspects[cell]) = (Some(cell), self.earlier[previous]);
            }
        }
        let living = self.window.landmarks.iter_mut().filter(|landmark| landmark.cell.is_some());
        living.map(|landmark| landmark.cell = landmark.cell.and_then(|cell| self.successors[cell])).count()
    }

    /// The motion since `keyframe`, how sound it is, and how many points agree. The others lose their landmarks.
    fn solve(
        &mut self,
        features: &[Feature],
        geometry: &Geometry,
        keyframe: Pose,
        interval_ns: u64,
        followed: usize,
    ) -> Option<(Solution, Tracking, usize)> {
        self.clues.clear();
        self.clues.extend(self.window.landmarks.iter().enumerate().filter_map(|(index, landmark)| {
            let sighting = Sighting::new(&features[landmark.cell?], geometry);
            Some(Clue::new(index, landmark, &keyframe, sighting, geometry.baseline_m))
        }));
        (self.clues.len() >= FEWEST_POINTS).then_some(())?;
        let (step, last_ns) = self.last_step;
        let share = if last_ns > 0 { (interval_ns as f64 / last_ns as f64).min(LONGEST_GUESS) } else { 1.0 };
        let expected = nudged(&self.pose, &(step * share)) * keyframe.inverse();
        let solution =
            motion::solve(&mut self.clues, expected, geometry.baseline_m, self.frames, &mut self.errors)?;

        let (mut points, mut agreeing, mut votes) = (0, 0.0, 0.0);
        for clue in &self.clues {
            let (landmark, agrees) = (&mut self.window.landmarks[clue.landmark], solution.agrees_with(clue));
            landmark.vote = (landmark.vote + PROVEN / PROVING_FRAMES).min(PROVEN);
            self.suspects[landmark.cell?] = !agrees;
            landmark.cell.take_if(|_| !agrees);
            (points, agreeing, votes) =
                (points + usize::from(agrees), agreeing + f64::from(agrees) * clue.vote, votes + clue.vote);
        }
        let is_known = points >= FEWEST_POINTS
            && points as f64 >= LEAST_SURVIVING * followed as f64
            && agreeing >= LEAST_AGREEING * votes;
        let sigma_m = (COVARIANCE_FACTOR * solution.covariance.fixed_view::<3, 3>(0, 0).trace()).sqrt();
        let is_sound =
            points >= SOUND_POINTS && agreeing >= SOUND_AGREEING * votes && sigma_m < SOUND_SIGMA_M;
        is_known.then_some((solution, if is_sound { Tracking::Tracking } else { Tracking::Weak }, points))
    }

    fn add_keyframe(&mut self, features: &[Feature], geometry: &Geometry, noise: f64) {
        let sighting = |cell: usize| Sighting::new(&features[cell], geometry);
        self.window.add(self.pose.orthonormal(), sighting, geometry.baseline_m, noise);
        self.pose = self.window.latest().unwrap_or(self.pose);
        self.earlier.fill(false);
        self.window
            .landmarks
            .iter()
            .filter_map(|landmark| landmark.cell)
            .for_each(|cell| self.earlier[cell] = true);
        for cell in (0..features.len()).filter(|&cell| features[cell].views == 2 && !self.earlier[cell]) {
            let vote = if self.suspects[cell] { SUSPECT } else { NEW };
            self.window.found(cell, sighting(cell), vote, geometry.baseline_m);
        }
    }
}

/// Takes a nudge to the coordinates that `pose` leads to.
fn carried(pose: &Pose) -> Matrix6<f64> {
    let mut matrix = Matrix6::zeros();
    matrix.fixed_view_mut::<3, 3>(0, 0).copy_from(&pose.rotation);
    matrix.fixed_view_mut::<3, 3>(0, 3).copy_from(&(pose.translation.cross_matrix() * pose.rotation));
    matrix.fixed_view_mut::<3, 3>(3, 3).copy_from(&pose.rotation);
    matrix
}

/// The variance that a nudge of this covariance gives to a point a few meters away.
fn wander_m2(covariance: &Matrix6<f64>) -> f64 {
    const LEVER_M2: f64 = 3.0 * 3.0;
    covariance.fixed_view::<3, 3>(0, 0).trace() + LEVER_M2 * covariance.fixed_view::<3, 3>(3, 3).trace()
}
