//! The local map's plan, its executor, and what the host keeps beside them.

use std::collections::VecDeque;
use std::sync::Arc;

use bytemuck::Zeroable;
use vergence_compute::executor::Executor;
use vergence_compute::plan::{Buf, History, Plan, Port};
use vergence_core::camera::Pose;
use vergence_core::image::Plane;
use vergence_core::pool::{Loan, Pool};

use super::fuse::Fuse;
use super::spot::{FRESH, Spot, TRODDEN};
use super::view::{Moment, View, on_plane};
use super::{LocalMapSettings, relief};
use crate::stages::ground::{Finding, TILE_GRID, Tile};
use crate::{Error, Output, Outputs, Result, Settings, Size, output};

pub(super) const SPOTS: Port<Spot> = Output::LocalMap.port("local spots");
/// Ground is forgotten when the pose may have strayed by this much since it was seen.
const MOST_WANDER_M: f64 = 0.2;
/// The robot has moved once it has gone or turned by this much, which shifts the view's edge by half a cell.
const MOVED_M: f64 = 0.05;
const MOVED_RAD: f64 = 0.02;
/// The robot's path is kept as this many points, this far apart.
const PATH_POINTS: usize = 256;
const PATH_STEP_M: f64 = 0.2;

/// All that a map's plan is made from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub settings: LocalMapSettings,
    pub resolution_m: f32,
    /// The cells of a frame's map.
    pub(super) findings: Size,
    pub outputs: Outputs,
}

impl Layout {
    pub fn new(settings: &Settings, outputs: Outputs) -> Self {
        let outputs = outputs.among(Outputs::MAPPED).with(Output::LocalMap);
        Self {
            settings: settings.local_map.clone(),
            resolution_m: settings.map.resolution_m,
            findings: settings.map.cells(),
            outputs,
        }
    }

    pub fn is_of(&self, settings: &Settings) -> bool {
        (&self.settings, self.resolution_m, self.findings)
            == (&settings.local_map, settings.map.resolution_m, settings.map.cells())
    }

    pub(super) fn size(&self) -> Size {
        let side = (self.settings.size_m / self.resolution_m).round() as usize;
        Size::new(side, side)
    }

    /// The resolution as it was written, so that origins are round numbers.
    pub(super) fn cell_m(&self) -> f64 {
        (f64::from(self.resolution_m) * 1e6).round() / 1e6
    }

    pub(super) fn add(
        &self,
        plan: &mut Plan,
        view: Buf<View>,
        findings: Buf<Finding>,
        tiles: Buf<Tile>,
    ) -> Fuse {
        let corners = self.settings.footprint_m.corners();
        let row = Size::new(corners.len(), 1);
        let footprint = plan.table("footprint", row, move || Arc::new(Plane::from_vec(row, corners)));
        let ([kept, spots], cells) =
            (plan.carried(SPOTS, self.size(), History::Whole), plan.buffer("local cells", self.size()));
        let fuse = Fuse { view, findings, tiles, footprint, kept, spots, cells };
        plan.push(
            "local fuse",
            fuse,
            &[view.id, findings.id, tiles.id, footprint.id, kept.id],
            &[kept.id, spots.id, cells.id],
        );
        plan.export(output::LOCAL_CELLS, cells);
        relief::add(plan, spots, cells, self.resolution_m);
        plan.prune(self.outputs.demand());
        fuse
    }
}

/// The map after one frame.
pub(crate) struct Sheet {
    pub(super) layout: Arc<Layout>,
    plan: Arc<Plan>,
    loan: Loan,
    /// The first cell's number along odom's x and y.
    pub corner: [i64; 2],
    pub(super) odom_from_body: Pose,
    pub(super) path_m: Vec<[f32; 2]>,
}

impl Sheet {
    /// An exported buffer's bytes and size.
    pub fn exported(&self, name: &str) -> Option<(&[u8], Size)> {
        let (export, place) = self.plan.layout().find(|(export, _)| export.name == name)?;
        Some((&self.loan.as_ref()[place], self.plan.buffers[export.buffer.0].size))
    }

    pub fn spots(&self) -> &[Spot] {
        bytemuck::cast_slice(self.exported(SPOTS.name).expect("every map exports them").0)
    }
}

/// A map apart from any backend.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    /// With the cells' side. They are empty before the first frame.
    spots: (Vec<Spot>, f32),
    trace: Trace,
}

/// What the host keeps.
#[derive(Clone, Default)]
struct Trace {
    corner: [i64; 2],
    path_m: VecDeque<[f64; 2]>,
    /// A frame has had a pose, so the robot may have left its start.
    has_started: bool,
    /// Where the robot last came to stand.
    stand: Option<Pose>,
}

pub(crate) struct Mapper {
    pub executor: Box<dyn Executor>,
    pub plan: Arc<Plan>,
    pub layout: Arc<Layout>,
    fuse: Fuse,
    sheets: Pool,
    /// The map survives the loss of the GPU in this, or before the first frame in `restored`.
    latest: Option<Arc<Sheet>>,
    restored: Memory,
    trace: Trace,
}

impl Mapper {
    /// Up to `held` sheets may be out at once. `start` makes an executor for a plan and its outputs.
    pub fn new(
        layout: Layout,
        held: usize,
        start: impl FnOnce(Arc<Plan>, Outputs) -> Result<Box<dyn Executor>>,
    ) -> Result<Self> {
        let mut plan = Plan::default();
        let (view, tiles) = (plan.argument("view", Size::new(1, 1)), plan.argument("tiles", TILE_GRID));
        let findings = plan.argument("findings", layout.findings);
        let (fuse, plan) = (layout.add(&mut plan, view, findings, tiles), Arc::new(plan));
        let executor = start(plan.clone(), layout.outputs)?;
        let sheets = Pool::new(held + 1, || executor.host_block(plan.result_bytes()))?;
        let (latest, restored, trace) = Default::default();
        Ok(Self { executor, plan, layout: Arc::new(layout), fuse, sheets, latest, restored, trace })
    }

    pub fn save(&self) -> Memory {
        let of = |sheet: &Arc<Sheet>| Memory {
            spots: (sheet.spots().to_vec(), self.layout.resolution_m),
            trace: self.trace.clone(),
        };
        self.latest.as_ref().map_or_else(|| self.restored.clone(), of)
    }

    /// The cells of another size or resolution are dropped.
    pub fn restore(&mut self, memory: &Memory) -> Result<()> {
        let (cells, mut spots) = (self.layout.size().pixels(), memory.spots.0.clone());
        if (spots.len(), memory.spots.1) != (cells, self.layout.resolution_m) {
            spots = vec![Spot::default(); cells];
        }
        (self.latest, self.restored, self.trace) = (None, memory.clone(), memory.trace.clone());
        self.executor.write(self.fuse.kept.id, bytemuck::cast_slice(&spots))
    }

    /// Forgets the cells and the path, but not that the robot has started.
    pub fn clear(&mut self) -> Result<()> {
        self.restore(&Memory {
            trace: Trace { has_started: self.trace.has_started, ..Trace::default() },
            ..Memory::default()
        })
    }

    /// If it fails, the map is as it was. The host does `meanwhile` while a GPU works.
    pub fn advance(&mut self, moment: &Moment, meanwhile: impl FnOnce()) -> Result<Arc<Sheet>> {
        let (cell_m, side, at) =
            (self.layout.cell_m(), self.layout.size().width as i64, moment.odom_from_body.translation);
        let corner = [at.x, at.y].map(|at| ((at / cell_m).round() as i64).saturating_sub(side / 2));
        let origin_m = corner.map(|cells| cells as f64 * cell_m);
        let on_body = on_plane(&moment.odom_from_body, origin_m, cell_m).filter(|_| !moment.is_lost);
        let aged = moment.elapsed_s / f64::from(self.layout.settings.memory_s)
            + moment.wander_m2 / (MOST_WANDER_M * MOST_WANDER_M);
        let stand = self.trace.stand.filter(|stand| {
            let since = stand.inverse() * moment.odom_from_body;
            since.translation.norm() < MOVED_M
                && (since.rotation - Pose::IDENTITY.rotation).amax() < MOVED_RAD
        });
        let mut view = View {
            has_moved: u32::from(stand.is_none()),
            shift: [0, 1]
                .map(|axis| corner[axis].saturating_sub(self.trace.corner[axis]).clamp(-side, side) as i32),
            wear: (aged * f64::from(FRESH)).ceil() as u32,
            ..View::zeroed()
        };
        if let Some(on_body) = on_body {
            (view.on_body, view.vouching) = (on_body, u32::from(moment.working | TRODDEN));
            view.clear_m = if self.trace.has_started { 0.0 } else { self.layout.settings.start_clear_m };
            if let Some(glimpse) = &moment.glimpse {
                view.take(glimpse, origin_m, cell_m);
                self.executor.give(self.fuse.findings.id, bytemuck::cast_slice(glimpse.findings));
                self.executor.give(self.fuse.tiles.id, bytemuck::cast_slice(glimpse.tiles));
            }
        }
        self.executor.give(self.fuse.view.id, bytemuck::bytes_of(&view));
        self.executor.start(&[], self.layout.outputs.demand(), self.sheets.take().ok_or(Error::Busy)?)?;
        meanwhile();
        let loan = self.executor.finish()?;

        let Trace { path_m, has_started, .. } = &mut self.trace;
        *has_started |= on_body.is_some();
        if path_m.back().is_none_or(|last| libm::hypot(last[0] - at.x, last[1] - at.y) >= PATH_STEP_M) {
            path_m.drain(..(path_m.len() + 1).saturating_sub(PATH_POINTS));
            path_m.push_back([at.x, at.y]);
        }
        let path_m = path_m.iter().map(|point| point.map(|at| at as f32)).collect();
        (self.trace.corner, self.trace.stand) = (corner, stand.or(Some(moment.odom_from_body)));
        let sheet = Sheet {
            layout: self.layout.clone(),
            plan: self.plan.clone(),
            loan,
            corner,
            odom_from_body: moment.odom_from_body,
            path_m,
        };
        Ok(self.latest.insert(Arc::new(sheet)).clone())
    }
}
