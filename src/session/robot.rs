//! Several rigs that share one pose and one local map.

use vergence_core::camera::Pose;
use vergence_recordings::pairing::Status;
use vergence_recordings::pairing::clock::Clock;

use super::bell::Bell;
use super::navigator::Navigator;
use super::{Lease, Recipe, Session};
use crate::mapping::{Layout, MOST_RIGS};
use crate::{Config, Error, ImageView, Outputs, Result};

/// A [`Session`] for each of up to four rigs, which feed one local map. The rigs need not be synchronized, and
/// any of them may fail. Poses are those of the first rig's camera, whichever rig the results are from.
pub struct Robot {
    sessions: Vec<Session>,
    navigator: Navigator,
    given: Option<Pose>,
}

impl Robot {
    /// Starts a session for each rig. Among several, each needs a [mounting](crate::MapSettings::mounting), and
    /// all must agree on the outputs that take a pose, and on the sizes of the maps.
    pub fn new(rigs: Vec<Config>) -> Result<Self> {
        let robot = Self::start(
            rigs.into_iter().map(|config| (Recipe::new(config), Status::new(Clock::Real))).collect(),
            &Bell::new().0,
        )?;
        robot.sessions.iter().for_each(Session::log);
        Ok(robot)
    }

    /// `bell` is rung when a result's buffer comes back.
    pub(crate) fn start(mut rigs: Vec<(Recipe, Status)>, bell: &Bell) -> Result<Self> {
        check(&rigs.iter_mut().map(|(recipe, _)| &*recipe.config_mut()).collect::<Vec<_>>())?;
        let start = |(recipe, status): (Recipe, Status)| {
            let recipe = recipe.with_watchers_of_settings()?;
            let program = recipe.program()?;
            let in_step = !program.config().settings.live;
            recipe.start_engine(program, in_step, status, bell.clone())
        };
        let sessions: Vec<_> = rigs.into_iter().map(start).collect::<Result<_>>()?;
        let held = sessions.iter().map(|session| session.program().config().result_buffers).sum();
        let navigator = Navigator::of(&sessions[0].engine, held)?.expect("the outputs were checked");
        Ok(Self { sessions, navigator, given: None })
    }

    /// Processes a pair of the rig with this index, and waits for it. Give all rigs' pairs in the order of their times.
    pub fn process(
        &mut self,
        rig: usize,
        left: ImageView<'_>,
        right: ImageView<'_>,
        time_ns: u64,
    ) -> Result<Lease> {
        let session = nth(&mut self.sessions, rig)?;
        let mut results = session.compute([left, right], time_ns, Some((&mut self.navigator, rig)))?;
        self.navigator.advance(rig, &mut results, self.given.take(), |_| ())?;
        session.hand_over(results, Some(session.collected), None)
    }

    /// As [`Session::give_pose`]: the pose of the first rig's camera at the time of the next pair, of whichever rig.
    pub fn give_pose(&mut self, pose: Pose) {
        self.given = Some(pose);
    }

    /// As [`Session::reconfigure`], for the rig with this index.
    pub fn reconfigure(&mut self, rig: usize, edit: impl FnOnce(&mut Config)) -> Result<()> {
        nth(&mut self.sessions, rig)?.reconfigure(edit)
    }

    /// As [`Session::select_outputs`], for the rig with this index.
    pub fn select_outputs(&mut self, rig: usize, outputs: Outputs) -> Result<()> {
        nth(&mut self.sessions, rig)?.select_outputs(outputs)
    }

    /// Each rig's session.
    pub fn sessions(&self) -> &[Session] {
        &self.sessions
    }
}

fn nth(sessions: &mut [Session], rig: usize) -> Result<&mut Session> {
    let count = sessions.len();
    sessions
        .get_mut(rig)
        .ok_or_else(|| Error::Frame(format!("there is no rig {rig}; the {count} rigs count from 0")))
}

fn check(rigs: &[&Config]) -> Result<()> {
    let shared = |config: &Config| {
        (Layout::new(&config.settings, config.outputs), config.outputs.among(Outputs::POSED))
    };
    let problem = match rigs {
        [] => "a robot has no rig; give one".into(),
        _ if rigs.len() > MOST_RIGS => format!("a robot has {} rigs; give at most {MOST_RIGS}", rigs.len()),
        [first, ..] if !first.outputs.intersects(Outputs::POSED) => {
            "a robot's rigs share only a pose and a map; ask for trajectory or local-map".into()
        }
        [_, _, ..] if rigs.iter().any(|rig| rig.settings.map.mounting.is_none()) => {
            "one of a robot's rigs has no mounting; give each its own".into()
        }
        [first, ..] if rigs.iter().any(|rig| shared(rig) != shared(first)) => {
            "a robot's rigs differ in their outputs or their maps' sizes; make them alike".into()
        }
        _ => return Ok(()),
    };
    Err(Error::Settings(problem))
}

impl std::fmt::Debug for Robot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Robot").field("sessions", &self.sessions).finish_non_exhaustive()
    }
}
