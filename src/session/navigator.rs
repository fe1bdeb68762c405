//! What follows a frame's results once for the whole robot: the pose, and the local map.

use std::sync::Arc;

use vergence_core::camera::Pose;

use crate::engine::{Bearings, Foresight, executor_for};
use crate::mapping::{Glimpse, Layout, MOST_RIGS, Mapper, Memory, Moment, Sheet, ground_from_optical};
use crate::odometry::{Locator, Look, SILENCE_NS, Tracking};
use crate::stages::ground::{self, Setup, Stance, Tile};
use crate::{Backend, Engine, Error, Outputs, Program, Result, Results, Settings};

/// Where a frame's time is that of the last one, as when none is given, this much has passed.
const USUAL_PERIOD_S: f64 = 0.1;
/// A rig is blind if it measures fewer than one in so many of its image's tiles, as behind a cover.
const BLIND_SHARE: usize = 100;

/// What is known of one rig.
#[derive(Clone, Copy, Default)]
struct Mount {
    /// It is fixed once it has been used.
    body_from_optical: Option<Pose>,
    /// The time of its latest frame, if that could be trusted.
    worked_ns: Option<u64>,
}

/// All that the host remembers but the map.
#[derive(Clone, Default)]
struct Past {
    locator: Locator,
    mounts: [Mount; MOST_RIGS],
    time_ns: Option<u64>,
}

/// A navigator's state, apart from any backend.
#[derive(Clone, Default)]
pub(crate) struct Recollection(Past, Memory);

pub(crate) struct Navigator {
    past: Past,
    pub mapper: Option<Mapper>,
    /// The first rig's place by its mounting, or else that of a level camera at the body's origin.
    assumed: Pose,
    /// Whether the map moves to the CPU when the GPU fails.
    may_fall_back: bool,
    backend: Backend,
    held: usize,
}

fn setup_of(program: &Program) -> Option<Setup> {
    let settings = &program.config().settings;
    Some(Setup::new(program.geometry()?, settings.range().ok()?, &settings.map))
}

/// The rig's place on the body as its settings give it.
fn mounted(program: &Program) -> Option<Pose> {
    let (setup, mounting) = (setup_of(program)?, program.config().settings.map.mounting?);
    Some(ground_from_optical(&setup, &Stance::mounted(&mounting, program.turn_rad(), &setup)))
}

impl Navigator {
    /// For the first rig's engine, unless its outputs take no pose. Up to `held` results may be out at once.
    pub fn of(engine: &Engine, held: usize) -> Result<Option<Self>> {
        let (config, level) = (engine.config(), [[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]]);
        if !config.outputs.intersects(Outputs::POSED) {
            return Ok(None);
        }
        let mut navigator = Self {
            past: Past::default(),
            mapper: None,
            assumed: mounted(engine.program()).map_or_else(|| Pose::new(level, [0.0; 3]), Ok)?,
            may_fall_back: config.settings.backend == Backend::Auto,
            backend: engine.backend(),
            held,
        };
        if config.outputs.intersects(Outputs::MAPPED) {
            navigator.start_mapper(&config.settings, config.outputs)?;
        }
        Ok(Some(navigator))
    }

    /// Goes on with a new mapper, from what the last one held.
    fn start_mapper(&mut self, settings: &Settings, outputs: Outputs) -> Result<()> {
        let start = |backend| {
            Mapper::new(Layout::new(settings, outputs), self.held, |plan, outputs| {
                executor_for(backend, plan, outputs, settings)
            })
        };
        let mut mapper = match start(self.backend) {
            Err(Error::Unavailable(_)) if self.may_fall_back => start(Backend::Cpu),
            started => started,
        }?;
        self.mapper.as_ref().map_or(Ok(()), |old| mapper.restore(&old.save()))?;
        self.mapper = Some(mapper);
        Ok(())
    }

    /// Does `work` on the map, if there is one. If the GPU faults under `auto`, moves to the CPU and does it there.
    fn surviving<R>(
        &mut self,
        program: &Program,
        mut work: impl FnMut(&mut Mapper) -> Result<R>,
    ) -> Result<Option<R>> {
        match self.mapper.as_mut().map(&mut work).transpose() {
            Err(Error::Device(_)) if self.may_fall_back && self.backend == Backend::Cuda => {
                self.backend = Backend::Cpu;
                self.start_mapper(&program.config().settings, program.config().outputs)?;
                self.mapper.as_mut().map(work).transpose()
            }
            done => done,
        }
    }

    pub fn save(&self) -> Recollection {
        Recollection(self.past.clone(), self.mapper.as_ref().map(Mapper::save).unwrap_or_default())
    }

    /// `program` is the one that runs.
    pub fn restore(&mut self, program: &Program, Recollection(past, memory): &Recollection) -> Result<()> {
        self.past.clone_from(past);
        self.surviving(program, |mapper| mapper.restore(memory)).map(drop)
    }

    /// Solves the motion of a rig's oldest pair, if that can be done while its engine is still at work on it.
    pub fn foresee(&mut self, rig: usize, engine: &mut Engine) -> Result<()> {
        engine.foresee(|seen| self.measure(rig, &seen))
    }

    fn measure(&mut self, rig: usize, seen: &Foresight<'_>) {
        self.past.locator.measure(
            rig,
            if seen.is_sound { seen.features } else { &[] },
            seen.geometry,
            seen.time_ns,
        );
    }

    /// Gives the `results` of a rig their pose and their local map. `given` is the first rig's camera's pose.
    /// `meanwhile` is other work on them, which is done at least once, and if possible while a GPU fuses.
    pub fn advance(
        &mut self,
        rig: usize,
        results: &mut Results,
        given: Option<Pose>,
        mut meanwhile: impl FnMut(&Results),
    ) -> Result<()> {
        let (program, time_ns) = (results.program().clone(), results.time_ns());
        if let Some(seen) = results.foresight() {
            self.measure(rig, &seen);
        }
        let seen = results.values(ground::POSE).map(|(stance, _)| stance[0]).zip(setup_of(&program));
        let measured = seen
            .filter(|(stance, _)| stance.source == Stance::SEEN)
            .map(|(stance, setup)| ground_from_optical(&setup, &stance));
        let mounts = &mut self.past.mounts;
        // The map so far lies in a frame that was only assumed.
        let is_anchored_now = rig == 0 && mounts[0].body_from_optical.is_none() && measured.is_some();
        mounts[rig].body_from_optical =
            mounts[rig].body_from_optical.or(measured).or_else(|| mounted(&program));
        let body_from_lead = if rig == 0 {
            mounts[0].body_from_optical.unwrap_or(self.assumed)
        } else {
            *mounts[0].body_from_optical.get_or_insert(self.assumed)
        };
        let lead_from_camera = mounts[rig]
            .body_from_optical
            .filter(|_| rig > 0)
            .map_or(Pose::IDENTITY, |own| body_from_lead.inverse() * own);

        let odometry = self.past.locator.advance(&Look { rig, time_ns, lead_from_camera, given });
        let odom_from_lead = body_from_lead * odometry.pose;

        let glimpse = seen.filter(|_| results.is_trusted()).and_then(|(stance, setup)| {
            let (findings, tiles, image) =
                (results.values(ground::FINDINGS)?.0, results.values(ground::TILES)?.0, program.image_size());
            let least = image.pixels() / Tile::side_px(image).pow(2) / BLIND_SHARE;
            let sees = stance.source == Stance::SEEN
                || tiles.iter().filter(|tile| tile.parallax() > 0.0).count() > least;
            sees.then_some(Glimpse {
                rig,
                setup,
                stance,
                image,
                findings,
                tiles,
                odom_from_optical: odom_from_lead * lead_from_camera,
            })
        });
        mounts[rig].worked_ns = glimpse.map(|_| time_ns);
        let works = |mount: &Mount| {
            mount.worked_ns.is_some_and(|worked_ns| worked_ns.abs_diff(time_ns) <= SILENCE_NS)
        };
        let working = mounts.iter().enumerate().map(|(rig, mount)| u8::from(works(mount)) << rig).sum();
        let (is_anchored, is_alone) = (mounts[0].body_from_optical.is_some(), working & !(1 << rig) == 0);
        let elapsed_s = match self.past.time_ns.replace(time_ns).map(|last_ns| time_ns.abs_diff(last_ns)) {
            Some(0) if is_alone => USUAL_PERIOD_S,
            elapsed_ns => elapsed_ns.unwrap_or(0) as f64 / 1e9,
        };
        let (odom_from_body, is_lost) =
            (odom_from_lead * body_from_lead.inverse(), odometry.state == Tracking::Lost);
        let moment =
            Moment { odom_from_body, is_lost, elapsed_s, wander_m2: odometry.wander_m2, working, glimpse };
        let sheet = self.map(&program, is_anchored_now, &moment, || meanwhile(results));
        if !matches!(sheet, Ok(Some(_))) {
            meanwhile(results);
        }
        results.locate(Bearings {
            rig,
            odometry,
            odom_from_first: body_from_lead,
            lead_from_camera,
            is_anchored,
            sheet: sheet?,
        });
        Ok(())
    }

    fn map(
        &mut self,
        program: &Program,
        starts_anew: bool,
        moment: &Moment,
        mut meanwhile: impl FnMut(),
    ) -> Result<Option<Arc<Sheet>>> {
        let config = program.config();
        if self.mapper.as_ref().is_some_and(|mapper| !mapper.layout.is_of(&config.settings)) {
            self.start_mapper(&config.settings, config.outputs)?;
        }
        self.surviving(program, |mapper| {
            if starts_anew {
                mapper.clear()?;
            }
            mapper.advance(moment, &mut meanwhile)
        })
    }
}
