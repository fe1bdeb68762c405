//! One pose without jumps, from several rigs' odometers and from poses that are given.
//!
//! A given pose comes first, and then the first rig that tracks. The others are tied to it at each of their frames,
//! so that any of them can take over. All poses are of the first rig's camera, here called the lead.

use nalgebra::Matrix6;
use vergence_core::camera::{Geometry, Pose};

use super::assisted::Assisted;
use super::odometer::Odometer;
use super::{Odometry, Tracking};
use crate::stages::tracking::Feature;

/// A rig that has given no frame for this long, while another has, has failed.
pub(crate) const SILENCE_NS: u64 = 500_000_000;

/// What one frame has to say about the pose.
pub(crate) struct Look {
    pub rig: usize,
    pub time_ns: u64,
    pub lead_from_camera: Pose,
    pub given: Option<Pose>,
}

/// A rig's latest frame.
#[derive(Clone, Copy)]
struct Fix {
    odometry: Odometry,
    /// The lead's pose by the rig's own odometer.
    own: Pose,
    /// Takes that to `odometry`'s.
    tie: Pose,
    /// Whether the rig knew its motion itself.
    is_tracked: bool,
    most_wander_m2: f64,
}

#[derive(Clone, Default)]
struct Rig {
    odometer: Option<Assisted>,
    /// What that made of the frame that is under way.
    measured: Option<Odometry>,
    fix: Option<Fix>,
}

#[derive(Clone, Default)]
pub(crate) struct Locator {
    rigs: Vec<Rig>,
    latest: Option<Pose>,
    /// Takes the given poses' fixed frame to ours.
    given_tie: Option<Pose>,
}

impl Locator {
    fn rig(&mut self, rig: usize) -> &mut Rig {
        self.rigs.resize_with(self.rigs.len().max(rig + 1), Rig::default);
        &mut self.rigs[rig]
    }

    /// Gives the rig's odometer the frame that it will [`advance`](Self::advance) by, unless it has that already.
    pub fn measure(&mut self, rig: usize, features: &[Feature], geometry: &Geometry, time_ns: u64) {
        let Rig { odometer, measured, .. } = self.rig(rig);
        measured.get_or_insert_with(|| {
            let odometer = odometer.get_or_insert_with(|| Assisted::new(Odometer::new(features.len())));
            odometer.advance(features, geometry, time_ns)
        });
    }

    /// The frame's pose. Its `wander_m2` is what the variance has grown by since the last frame of any rig.
    pub fn advance(&mut self, look: &Look) -> Odometry {
        let Look { rig, time_ns, .. } = *look;
        let measured = self.rig(rig).measured.take();
        let own = measured.map_or(Pose::IDENTITY, |measured| measured.pose * look.lead_from_camera.inverse());
        let tracked = measured.filter(|measured| measured.state != Tracking::Lost);
        let is_recent = |fix: &Fix| fix.odometry.time_ns.abs_diff(time_ns) <= SILENCE_NS;
        let others = self.rigs.iter().enumerate().filter(|(other, _)| *other != rig);
        let other = others
            .filter_map(|(other, state)| {
                Some((other, state.fix.filter(|fix| fix.is_tracked && is_recent(fix))?))
            })
            .next();
        let before = self.rigs[rig].fix;
        let continued = before.filter(|before| tracked.is_some() && (other.is_none() || is_recent(before)));
        let is_led = other.is_some_and(|(other, _)| other < rig);

        let (estimate, tie) = match (continued, other) {
            (Some(before), Some((_, Fix { odometry: lead, .. })))
                if is_led && (before.odometry.time_ns..time_ns).contains(&lead.time_ns) =>
            {
                let share = (lead.time_ns - before.odometry.time_ns) as f64
                    / (time_ns - before.odometry.time_ns) as f64;
                (lead.pose * before.own.toward(&own, share).inverse() * own, None)
            }
            (Some(before), _) => (before.tie * own, Some(before.tie)),
            (None, Some((_, other))) => (other.odometry.extrapolated(time_ns), None),
            (None, None) => (self.latest.unwrap_or(Pose::IDENTITY), None),
        };
        let given =
            look.given.map(|given| *self.given_tie.get_or_insert_with(|| estimate * given.inverse()) * given);
        let pose = given.unwrap_or(estimate);
        let tie = tie.filter(|_| given.is_none()).unwrap_or_else(|| (pose * own.inverse()).orthonormal());

        let state = match (given, tracked, other) {
            (Some(_), ..) => Tracking::Tracking,
            (_, _, Some((_, other))) if is_led || tracked.is_none() => other.odometry.state,
            (_, Some(tracked), _) => tracked.state,
            _ => Tracking::Lost,
        };
        // Given poses may go on after a gap, and the step across it is no velocity.
        let step = before.filter(|before| {
            state != Tracking::Lost && (before.odometry.state != Tracking::Lost || given.is_none())
        });
        let step = step.map(|before| (before.odometry.pose, time_ns.saturating_sub(before.odometry.time_ns)));
        let mut odometry = Odometry::new(time_ns, pose, step, state);
        let earlier_m2 = before.map_or(0.0, |before| before.most_wander_m2);
        let most_wander_m2 = tracked.map_or(earlier_m2, |tracked| tracked.wander_m2.max(earlier_m2));
        match (given, measured, other) {
            (Some(_), ..) | (_, None, None) => {}
            (_, _, Some((_, Fix { odometry: lead, .. }))) if is_led || tracked.is_none() => {
                odometry = odometry.measured(lead.covariance.into(), lead.points, 0.0);
            }
            (_, measured, _) => {
                let mut turn = Matrix6::zeros();
                [0, 3]
                    .into_iter()
                    .for_each(|at| turn.fixed_view_mut::<3, 3>(at, at).copy_from(&tie.rotation));
                let (covariance, points) =
                    measured.map(|own| (Matrix6::from(own.covariance), own.points)).unwrap_or_default();
                odometry = odometry.measured(
                    turn * covariance * turn.transpose(),
                    points,
                    most_wander_m2 - earlier_m2,
                );
            }
        }
        self.rigs[rig].fix = Some(Fix {
            odometry,
            own,
            tie,
            is_tracked: given.is_some() || tracked.is_some(),
            most_wander_m2,
        });
        self.latest = Some(pose);
        odometry
    }
}
