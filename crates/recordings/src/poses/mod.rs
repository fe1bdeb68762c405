//! A camera's poses from elsewhere: a trajectory's file, or a bag's odometry.

mod files;

use std::path::Path;

use vergence_core::camera::Pose;
use vergence_core::{Error, Result};

/// Between two poses that are farther apart, the motion is not known.
const LONGEST_GAP_NS: u64 = 1_500_000_000;
/// A frame may lie this far before the first pose or after the last, since the two streams never start together.
const OVERHANG_NS: u64 = 50_000_000;

/// The poses of a camera's optical frame, in any fixed frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Poses {
    /// Each takes points from the camera's frame to the fixed one.
    pub poses: Vec<Pose>,
    /// When each holds, in rising order. Without times, there is one pose for each frame.
    pub times_ns: Option<Vec<u64>>,
    /// They are of the left camera as it is mounted, and not of the rectified one.
    pub is_raw: bool,
}

impl Poses {
    /// Reads TUM's format, KITTI's, or the `data.csv` of EuRoC's or TUM-VI's truth.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        files::read(path.as_ref())
    }

    /// From poses with times, in any order.
    pub fn timed(mut rows: Vec<(u64, Pose)>, is_raw: bool) -> Self {
        rows.sort_by_key(|row| row.0);
        rows.dedup_by_key(|row| row.0);
        let (times_ns, poses) = rows.into_iter().unzip();
        Self { poses, times_ns: Some(times_ns), is_raw }
    }

    /// The pose of the frame with this number, interpolated to its time if both have one. `None` where the
    /// poses do not reach.
    pub fn at(&self, frame: u64, time_ns: Option<u64>) -> Option<Pose> {
        let Some((times, time_ns)) = self.times_ns.as_ref().zip(time_ns) else {
            return self.poses.get(usize::try_from(frame).ok()?).copied();
        };
        let later = times.partition_point(|&own| own < time_ns).max(1).min(times.len().checked_sub(1)?);
        let earlier = later.saturating_sub(1);
        let (from, to) = (times[earlier], times[later]);
        if to > from && to - from <= LONGEST_GAP_NS {
            let share = (i128::from(time_ns) - i128::from(from)) as f64 / (to - from) as f64;
            let reaches =
                (from.saturating_sub(OVERHANG_NS)..=to.saturating_add(OVERHANG_NS)).contains(&time_ns);
            return reaches.then(|| self.poses[earlier].toward(&self.poses[later], share));
        }
        [earlier, later]
            .into_iter()
            .find(|&end| times[end].abs_diff(time_ns) <= OVERHANG_NS)
            .map(|end| self.poses[end])
    }

    /// Fails if they cannot belong to frames that start at `first_ns`. `name` is where they came from.
    pub(crate) fn check_clock(&self, name: &Path, first_ns: u64) -> Result<()> {
        /// Poses may well begin some time after the frames do.
        const LATEST_START_NS: u64 = 600_000_000_000;
        let Some(&[from, .., to]) = self.times_ns.as_deref() else { return Ok(()) };
        if (from.saturating_sub(LATEST_START_NS)..=to.saturating_add(OVERHANG_NS)).contains(&first_ns) {
            return Ok(());
        }
        let [from, to, first] = [from, to, first_ns].map(|ns| ns as f64 / 1e9);
        let problem = format!(
            "has poses from {from:.3} s to {to:.3} s, but the first frame is at {first:.3} s; give poses on the frames' clock"
        );
        Err(Error::file(name, problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn poses_are_interpolated_but_not_across_a_gap_or_far_past_an_end() {
        let at = |x: f64| Pose::from_rotation_vector([0.0, x, 0.0], [x, 0.0, 0.0]);
        let poses =
            Poses::timed(vec![(1100 * MS, at(1.0)), (1000 * MS, at(0.0)), (9000 * MS, at(2.0))], false);
        let x = |ms: u64| poses.at(0, Some(ms * MS)).map(|pose| (pose.translation.x * 100.0).round());
        assert_eq!(
            [900, 990, 1025, 1100, 5000, 9010, 9100].map(x),
            [None, Some(-10.0), Some(25.0), Some(100.0), None, Some(200.0), None]
        );
        assert!((poses.at(0, Some(1050 * MS)).unwrap().rotation - at(0.5).rotation).norm() < 1e-12);
        assert_eq!([poses.at(2, None), poses.at(3, None)], [Some(at(2.0)), None]);
        assert!(
            poses.check_clock(Path::new("p"), 0).is_ok()
                && poses.check_clock(Path::new("p"), 10_000 * MS).is_err()
        );
    }
}
