//! The calibration that a bag carries.

use std::collections::BTreeMap;

use super::Bag;
use super::storage::{Storage, Topic};
use super::topics::{self, Pair};
use crate::camera::Pose;
use crate::io::calibration::{self, Calibration, Hints};
use crate::io::ros::messages::{self, CameraInfo, Quaternion, TFMessage, Transform, Vector3};
use crate::{Error, Result};

/// Deeper trees of frames have a loop.
const DEEPEST_TREE: usize = 64;
const MOST_STATIC_MESSAGES: u64 = 1000;

pub(super) struct Cameras {
    infos: [CameraInfo; 2],
    /// Looked for only if the infos hold no baseline.
    right_from_left: Option<Pose>,
}

impl Cameras {
    /// `None` unless both image topics have a `CameraInfo` of a calibrated camera beside them.
    pub(super) fn find(storage: &Storage, images: Pair) -> Option<Self> {
        let first = |topic| storage.messages::<CameraInfo>(topic).next().filter(CameraInfo::is_calibrated);
        let [left, right] = topics::infos(&storage.topics, images)?.map(first);
        let mut infos = [left?, right?];
        if infos.iter().any(CameraInfo::has_baseline) {
            return Some(Self { infos, right_from_left: None });
        }
        // A frame that is not an optical one would put the baseline along y, and give a wrong rig.
        let is_sideways = |pose: &Pose| pose.translation.x.abs() > 0.9 * pose.translation.norm();
        let right_from_left =
            static_tree(storage, &infos).or_else(|| realsense(storage, images)).filter(is_sideways);
        if right_from_left.is_some() && images.iter().all(|topic| topic.is_rectified()) {
            infos = infos.map(CameraInfo::undistorted);
        }
        Some(Self { infos, right_from_left })
    }

    pub(super) fn are_placed_by_tf(&self) -> bool {
        self.right_from_left.is_some()
    }

    fn calibration(&self, hints: &Hints) -> Result<Calibration> {
        let Some(pose) = self.right_from_left else { return messages::calibration(&self.infos, hints) };
        let baseline_m = hints.baseline_m.unwrap_or(pose.translation.norm());
        let [left, mut right] = self.infos.clone().map(CameraInfo::with_own_projection);
        right.p[3] = -right.p[0] * baseline_m;
        let mut calibration = messages::calibration(&[left, right], hints)?;
        (calibration.rig.right_from_left, calibration.rig.stored) = (pose, None);
        calibration.rig = calibration.rig.with_baseline_m(baseline_m)?;
        calibration
            .notices
            .push("camera_info has no baseline, so the cameras are placed by the bag's transforms".into());
        Ok(calibration)
    }
}

impl Bag {
    /// The rig that the bag describes, if it does.
    pub(crate) fn calibration(&self, hints: &Hints) -> Result<Option<Calibration>> {
        let path = &self.storage.path;
        if let Some(rig) = self.session.as_ref().and_then(|session| session.rig_toml.as_ref()) {
            return calibration::parse(&[(&path.to_string_lossy(), rig.as_bytes())], hints).map(Some);
        }
        let unusable = |cause| {
            Error::file(path, format!("its camera_info cannot be used (--calibration replaces it): {cause}"))
        };
        self.cameras.as_ref().map(|cameras| cameras.calibration(hints).map_err(unusable)).transpose()
    }
}

fn pose(transform: &Transform) -> Option<Pose> {
    let Transform { translation: Vector3 { x, y, z }, rotation: Quaternion { x: i, y: j, z: k, w } } =
        *transform;
    let rotation = nalgebra::UnitQuaternion::try_new(nalgebra::Quaternion::new(w, i, j, k), 0.5)?;
    Pose::new(rotation.to_rotation_matrix().matrix().transpose().into(), [x, y, z]).ok()
}

/// The motion between the two cameras' frames in `/tf_static`.
fn static_tree(storage: &Storage, infos: &[CameraInfo; 2]) -> Option<Pose> {
    let bare = |frame: &str| frame.trim_start_matches('/').to_owned();
    let topic = storage
        .topics
        .iter()
        .find(|topic| topic.holds::<TFMessage>() && topic.name.ends_with("tf_static"))?;
    let messages = storage.messages::<TFMessage>(topic).take(topic.count.min(MOST_STATIC_MESSAGES) as usize);
    let parents: BTreeMap<String, (String, Pose)> = messages
        .flat_map(|message| message.transforms)
        .filter_map(|link| {
            Some((bare(&link.child_frame_id), (bare(&link.header.frame_id), pose(&link.transform)?)))
        })
        .collect();
    let [(left_root, root_from_left), (right_root, root_from_right)] = infos.each_ref().map(|info| {
        let start = (bare(&info.header.frame_id), Pose::from_rotation_vector([0.0; 3], [0.0; 3]));
        let up = |(frame, pose): &(String, Pose)| {
            parents.get(frame).map(|(parent, link)| (parent.clone(), *link * *pose))
        };
        std::iter::successors(Some(start.clone()), up).take(DEEPEST_TREE).last().unwrap_or(start)
    });
    (left_root == right_root).then(|| root_from_right.inverse() * root_from_left)
}

/// RealSense's own recorder gives each stream one transform, from the depth camera to it. Its two
/// infrared cameras are parallel.
fn realsense(storage: &Storage, images: Pair) -> Option<Pose> {
    let [left, right] = images.map(|image: &Topic| {
        let topic = topics::companion::<Transform>(&storage.topics, image)?;
        pose(&storage.messages::<Transform>(topic).next()?).filter(|pose| pose.rotation.is_identity(1e-6))
    });
    Some(right? * left?.inverse())
}
