//! What a session adds to a pair's results: its pose, and the local map.

use std::sync::Arc;

use vergence_core::camera::Pose;

use super::{Label, Results};
use crate::Warning;
use crate::camera::Geometry;
use crate::mapping::{LocalMap, LocalMapDocument, Sheet};
use crate::odometry::{Odometry, Tracking};
use crate::stages::guard;
use crate::stages::tracking::{FEATURES, Feature};

pub(crate) struct Bearings {
    pub rig: usize,
    pub odometry: Odometry,
    /// Takes the optical frame of the first rig's first pair to odom.
    pub odom_from_first: Pose,
    /// Takes this rig's optical frame to the first rig's.
    pub lead_from_camera: Pose,
    /// Whether odom is final. It is only assumed until the ground is seen or a mounting gives it.
    pub is_anchored: bool,
    pub sheet: Option<Arc<Sheet>>,
}

/// What the odometry takes of a pair.
pub(crate) struct Foresight<'a> {
    pub features: &'a [Feature],
    /// Whether the two pictures are those of two cameras that run.
    pub is_sound: bool,
    pub geometry: &'a Geometry,
    pub time_ns: u64,
}

impl Label {
    /// It reads only the exports that are hurried.
    pub fn foresight<'a>(&'a self, block: &'a [u8]) -> Option<Foresight<'a>> {
        let pictures: &guard::Pictures = bytemuck::from_bytes(self.exported(block, guard::PICTURES.name)?.0);
        Some(Foresight {
            features: bytemuck::cast_slice(self.exported(block, FEATURES.name)?.0),
            is_sound: pictures.fault == guard::Fault::NONE,
            geometry: self.program.geometry()?,
            time_ns: self.time_ns,
        })
    }
}

impl Results {
    pub(crate) fn foresight(&self) -> Option<Foresight<'_>> {
        self.label.foresight(self.loan.as_ref())
    }

    pub(crate) fn locate(&mut self, bearings: Bearings) {
        self.bearings = Some(bearings);
    }

    /// The camera's pose and velocity. Every output of the local map brings them too.
    pub fn odometry(&self) -> Option<&Odometry> {
        Some(&self.bearings.as_ref()?.odometry)
    }

    /// Takes points from this pair's optical frame, such as its cloud's, to `odom`, the first frame's body frame.
    /// Without a mounting or a map, the first camera counts as level, and as the body's origin.
    pub fn odom_from_optical(&self) -> Option<Pose> {
        let Bearings { odometry, odom_from_first, lead_from_camera, .. } = self.bearings.as_ref()?;
        Some(*odom_from_first * odometry.pose * *lead_from_camera)
    }

    /// Takes points from the frame that [`odometry`](Self::odometry) is told in to `odom`.
    pub fn odom_from_first(&self) -> Option<Pose> {
        Some(self.bearings.as_ref()?.odom_from_first)
    }

    /// Which of a [robot](crate::Robot)'s rigs the pair is from, counted from 0.
    pub fn rig(&self) -> usize {
        self.bearings.as_ref().map_or(0, |bearings| bearings.rig)
    }

    /// The map around the robot, with all that it remembers up to this pair.
    pub fn local_map(&self) -> Option<LocalMap<'_>> {
        self.bearings.as_ref()?.sheet.as_deref().map(LocalMap)
    }

    /// The local map's pose, grid, lines and scan, to be serialized.
    pub fn local_map_document(&self) -> Option<LocalMapDocument> {
        Some(LocalMapDocument::new(&self.local_map()?, self.odometry()?.state))
    }

    /// Whether its place in odom is known, and will stay so.
    pub fn is_located(&self) -> bool {
        self.bearings
            .as_ref()
            .is_some_and(|bearings| bearings.is_anchored && bearings.odometry.state != Tracking::Lost)
    }

    pub(super) fn pose_warning(&self) -> Option<Warning> {
        let (code, message) = match (
            self.odometry()?.state,
            self.program().config().settings.odometry.enabled,
        ) {
            (Tracking::Tracking, _) => return None,
            (Tracking::Weak, _) => (
                "pose_weak",
                "few points agree on the camera's motion, so the pose is less sure; give it nearer things with texture to see",
            ),
            (Tracking::Lost, true) => (
                "pose_lost",
                "the camera's motion is not known, so the pose stands still and no remembered ground stays free; check the lenses and the view",
            ),
            (Tracking::Lost, false) => (
                "pose_lost",
                "no pose is given for the frame, so the pose stands still and no remembered ground stays free; give poses that cover the frames' times",
            ),
        };
        Some(Warning::new(code, message))
    }
}
