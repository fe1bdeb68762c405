//! What comes out of one pair.

mod drift;
mod ground;
mod lines;
mod pose;

use ndarray::{ArrayView2, ArrayView3, Axis, Slice};
pub(crate) use pose::{Bearings, Foresight};
use vergence_compute::plan::{Element, Port};
use vergence_core::camera::Geometry;
use vergence_core::image::Rgba;
use vergence_core::pool::Loan;

use crate::stages::{guard, near};
use crate::{Description, Output, Outputs, Program, Size, State, Warning, output};

/// What is known of a pair when it is submitted.
pub(super) struct Label {
    pub program: Program,
    pub outputs: Outputs,
    pub sequence: u64,
    pub time_ns: u64,
}

impl Label {
    /// An export's bytes in the pair's `block`, and its size, if it was computed.
    fn exported<'a>(&self, block: &'a [u8], name: &str) -> Option<(&'a [u8], Size)> {
        let plan = self.program.plan();
        let (export, place) = plan.layout().find(|(export, _)| export.name == name)?;
        export
            .demand
            .intersects(self.outputs.demand())
            .then(|| (&block[place], plan.buffers[export.buffer.0].size))
    }
}

/// The outputs for one pair, in the rectified left image. Arrays are indexed `[row, column]`, and an
/// accessor returns `None` for an output that was not asked for.
///
/// It holds one of the engine's [result buffers](crate::Config::result_buffers) until it is dropped.
/// It can be sent to other threads, and can outlive the engine.
pub struct Results {
    label: Label,
    /// Dropped first, so that the map has a free buffer whenever the engine has one.
    bearings: Option<Bearings>,
    loan: Loan,
}

impl Results {
    pub(super) fn new(label: Label, loan: Loan) -> Self {
        Self { label, bearings: None, loan }
    }

    /// The pair's number, counted from 0.
    pub fn sequence(&self) -> u64 {
        self.label.sequence
    }

    /// Gives it the number that its pair has in a longer stream than the engine saw.
    pub(crate) fn renumber(&mut self, sequence: u64) {
        self.label.sequence = sequence;
    }

    /// The capture time that the pair was submitted with.
    pub fn time_ns(&self) -> u64 {
        self.label.time_ns
    }

    /// The configuration that this pair was processed with.
    pub fn program(&self) -> &Program {
        &self.label.program
    }

    /// The rectified cameras, if there is a calibration.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.program().geometry()
    }

    /// Any output's image as packed rows of what its [description](Output::description) says, and its size.
    pub fn image(&self, output: Output) -> Option<(&[u8], Size)> {
        self.exported(output.description().name)
    }

    /// The image of any output that has one float for each pixel.
    pub fn floats(&self, output: Output) -> Option<ArrayView2<'_, f32>> {
        let Description { name, element, channels, .. } = output.description();
        ((element, channels) == (crate::Element::F32, 1)).then(|| self.array(output.port(name)))?
    }

    /// Disparity in pixels; `+inf` where it is missing.
    pub fn disparity(&self) -> Option<ArrayView2<'_, f32>> {
        self.array(output::DISPARITY)
    }

    /// Each pixel's [`Reason`](crate::Reason), as its number.
    pub fn reason(&self) -> Option<ArrayView2<'_, u8>> {
        self.array(output::REASON)
    }

    /// Higher is surer; 0 where the disparity is missing or filled.
    pub fn confidence(&self) -> Option<ArrayView2<'_, u8>> {
        self.array(output::CONFIDENCE)
    }

    /// The SSD matcher's lowest sum of squared differences; `u32::MAX` where no disparity fits the image.
    pub fn cost(&self) -> Option<ArrayView2<'_, u32>> {
        self.array(output::COST)
    }

    /// Depth along the optical axis in meters: NaN if unknown, `-inf` if too near, `+inf` if too far.
    pub fn depth(&self) -> Option<ArrayView2<'_, f32>> {
        self.array(output::DEPTH)
    }

    /// Each depth's standard deviation in meters: NaN where there is no finite depth, `+inf` where it is filled.
    pub fn depth_sigma(&self) -> Option<ArrayView2<'_, f32>> {
        self.array(output::DEPTH_SIGMA)
    }

    /// Each pixel's x (right), y (down) and z (forward) in meters; NaN where there is no finite depth.
    pub fn cloud(&self) -> Option<ArrayView3<'_, f32>> {
        self.channels(output::CLOUD)
    }

    /// The rectified left image as red, green and blue.
    pub fn left(&self) -> Option<ArrayView3<'_, u8>> {
        self.rgb(output::LEFT)
    }

    /// The rectified right image as red, green and blue.
    pub fn right(&self) -> Option<ArrayView3<'_, u8>> {
        self.rgb(output::RIGHT)
    }

    /// Whatever makes this result less trustworthy.
    pub fn warnings(&self) -> Vec<Warning> {
        let pictures = self.values(guard::PICTURES).and_then(|(pictures, _)| pictures[0].fault.warning());
        let mut warnings = Vec::from_iter(pictures);
        if let (Some((findings, cells)), Ok(range)) =
            (self.values(near::FINDINGS), self.program().config().settings.range())
        {
            warnings.extend(near::warnings(findings, cells, range));
        }
        warnings.extend(self.drift_warnings(!warnings.is_empty()));
        warnings.extend(self.ground_warnings());
        warnings.extend(self.pose_warning());
        warnings.extend(self.line_warnings());
        warnings
    }

    /// Brings `state` up to date with those carried buffers whose copies came with this pair.
    pub(crate) fn update(&self, state: &mut State) {
        for (_, spec, _) in self.program().plan().state() {
            self.exported(spec.name).inspect(|(bytes, _)| state.buffers.keep(spec, bytes));
        }
    }

    fn exported(&self, name: &str) -> Option<(&[u8], Size)> {
        self.label.exported(self.loan.as_ref(), name).or_else(|| self.local_map()?.0.exported(name))
    }

    /// The values of an exported buffer, row by row, and its size.
    pub(crate) fn values<T: Element>(&self, port: Port<T>) -> Option<(&[T], Size)> {
        self.exported(port.name).map(|(bytes, size)| (bytemuck::cast_slice(bytes), size))
    }

    pub(crate) fn array<T: Element>(&self, port: Port<T>) -> Option<ArrayView2<'_, T>> {
        let (values, size) = self.values(port)?;
        ArrayView2::from_shape((size.height, size.width), values).ok()
    }

    fn channels<T: Element, const N: usize>(&self, port: Port<[T; N]>) -> Option<ArrayView3<'_, T>> {
        let (values, size) = self.values(port)?;
        ArrayView3::from_shape((size.height, size.width, N), values.as_flattened()).ok()
    }

    fn rgb(&self, port: Port<Rgba>) -> Option<ArrayView3<'_, u8>> {
        Some(self.channels(port)?.slice_axis_move(Axis(2), Slice::from(..3)))
    }
}

impl std::fmt::Debug for Results {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "results {:?} of pair {}", self.label.outputs, self.label.sequence)
    }
}
