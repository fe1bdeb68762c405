//! Depth, its standard deviation, and the point cloud.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, Element, Kernels, Memory, Plan, Port, Stage};
use vergence_core::camera::Geometry;

use super::guard::Fault;
use super::matching::{Match, Range, Reason};
use crate::output;
use crate::stages::{kernel_source, noise};

/// The NaN that kernels write too.
const NAN: f32 = f32::from_bits(0x7FC0_0000);

/// The same picture on both sides would put the whole scene at infinity, so it gives no depth at all.
pub(crate) fn add(
    plan: &mut Plan,
    matches: Buf<Match>,
    fault: Buf<Fault>,
    range: Range,
    geometry: &Geometry,
) {
    let view = View::new(range, geometry);
    push(plan, output::DEPTH, "depth", (matches, fault), view, |view, found, _, _| view.depth_m(found));
    push(plan, output::DEPTH_SIGMA, "depth_sigma", (matches, fault), view, |view, found, _, _| {
        view.sigma_m(found)
    });
    push(plan, output::CLOUD, "depth_cloud", (matches, fault), view, View::point_m);
}

/// The least level whose depth passes `test`, which every smaller depth must pass too; past all if none does.
pub(crate) fn first_level(range: Range, geometry: &Geometry, test: impl Fn(f32) -> bool) -> i32 {
    let view = View::new(range, geometry);
    (0..=u16::MAX)
        .take_while(|level| !test(view.depth_m(Match { level: *level, ..Match::default() })))
        .count() as i32
}

fn push<T: Element>(
    plan: &mut Plan,
    port: Port<T>,
    entry: &'static str,
    (matches, fault): (Buf<Match>, Buf<Fault>),
    view: View,
    value: impl Fn(&View, Match, usize, usize) -> T + Send + Sync + 'static,
) {
    let out = plan.buffer(port.name, matches.size);
    plan.push(
        port.name,
        PerPixel { matches, fault, view, out, entry, value },
        &[matches.id, fault.id],
        &[out.id],
    );
    plan.export(port, out);
}

/// The geometry in single precision, as `View` of depth.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct View {
    min_disparity: i32,
    focal_baseline: f32,
    baseline_m: f32,
    cx_px: f32,
    cy_px: f32,
    cx_offset_px: f32,
}

impl View {
    fn new(range: Range, geometry: &Geometry) -> Self {
        Self {
            min_disparity: range.min,
            focal_baseline: (geometry.focal_px * geometry.baseline_m) as f32,
            baseline_m: geometry.baseline_m as f32,
            cx_px: geometry.cx_px as f32,
            cy_px: geometry.cy_px as f32,
            cx_offset_px: geometry.cx_offset_px as f32,
        }
    }

    /// The disparity that cameras with one principal point would see, if the match is at a finite depth.
    #[inline]
    fn parallax_px(&self, found: Match) -> Option<f32> {
        let parallax =
            Range { min: self.min_disparity, count: 0 }.disparity_px(found.level) + self.cx_offset_px;
        (found.has_level() && parallax > 0.0).then_some(parallax)
    }

    #[inline]
    fn depth_m(&self, found: Match) -> f32 {
        match self.parallax_px(found) {
            Some(parallax) => self.focal_baseline / parallax,
            None if found.has_level() || found.is_too_far() => f32::INFINITY,
            None if found.is_too_near() => f32::NEG_INFINITY,
            // Something too near can land on the range's far end by chance, and "too far" would clear it.
            None if found.reason == Reason::OutOfRange as u8 && found.level > 0 => f32::NEG_INFINITY,
            None => NAN,
        }
    }

    #[inline]
    fn sigma_m(&self, found: Match) -> f32 {
        match self.parallax_px(found) {
            Some(parallax) if found.is_valid() => {
                self.focal_baseline / parallax * (noise::sigma_px(found.confidence, parallax) / parallax)
            }
            Some(_) => f32::INFINITY,
            None => NAN,
        }
    }

    #[inline]
    fn point_m(&self, found: Match, x: usize, y: usize) -> [f32; 3] {
        self.parallax_px(found).map_or([NAN; 3], |parallax| {
            let meters_per_pixel = self.baseline_m / parallax;
            [
                (x as f32 - self.cx_px) * meters_per_pixel,
                (y as f32 - self.cy_px) * meters_per_pixel,
                self.focal_baseline / parallax,
            ]
        })
    }
}

/// One value from each match: `value` on the host, and the kernel `entry` on the device.
struct PerPixel<T, F> {
    matches: Buf<Match>,
    fault: Buf<Fault>,
    view: View,
    out: Buf<T>,
    entry: &'static str,
    value: F,
}

impl<T: Element, F: Fn(&View, Match, usize, usize) -> T + Send + Sync + 'static> Stage for PerPixel<T, F> {
    fn reference(&self, memory: &Memory) {
        let matches = &*memory.read(self.matches);
        let mut out = memory.write(self.out);
        if memory.read(self.fault)[(0, 0)] == Fault::SAME_PICTURE {
            let missing = Match::default().reject(Reason::Ambiguous);
            return out.as_mut_slice().fill((self.value)(&self.view, missing, 0, 0));
        }
        out.par_fill_with(|x, y| (self.value)(&self.view, matches[(x, y)], x, y));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = kernels
            .launch(kernel_source!("depth.cu", "noise.cuh"; noise::define), self.entry)
            .cover(self.matches.size);
        launch.define("SAME_PICTURE", bytemuck::cast::<_, u32>(Fault::SAME_PICTURE));
        launch.input(self.matches).input(self.fault).output(self.out).value(self.view);
    }
}

#[cfg(test)]
mod tests {
    use vergence_core::image::Plane;

    use super::*;
    use crate::Size;
    use crate::stages::matching::End;
    use crate::testing::{given, noise, run_everywhere};

    const RANGE: Range = Range { min: -4, count: 64 };

    fn geometry() -> Geometry {
        Geometry::new(Size::new(640, 480), 500.0, [320.0, 240.0], -10.0, 0.1)
    }

    fn at(disparity: i32, reason: Reason) -> Match {
        Match { level: (32 * (disparity - RANGE.min)) as u16, reason: reason as u8, confidence: 255 }
    }

    #[test]
    fn depth_allows_for_unequal_principal_points() {
        let (view, found) = (View::new(RANGE, &geometry()), at(30, Reason::Valid));
        assert_eq!(view.depth_m(found), 2.5);
        let [x, y, z] = view.point_m(found, 420, 40);
        assert!((x - 0.5).abs() < 1e-6 && (y + 1.0).abs() < 1e-6 && z == 2.5);
        assert!((view.sigma_m(found) - 2.5 * 0.2f32.hypot(0.8) / 20.0).abs() < 1e-6);
        assert!(view.sigma_m(Match { confidence: 10, ..found }) > view.sigma_m(found));
    }

    #[test]
    fn unknown_near_and_far_are_told_apart() {
        let view = View::new(RANGE, &geometry());
        assert!(view.depth_m(at(30, Reason::Occluded)).is_nan());
        assert_eq!(view.depth_m(at(59, Reason::OutOfRange)), f32::NEG_INFINITY);
        assert!(view.depth_m(at(RANGE.min, Reason::OutOfRange)).is_nan());
        assert_eq!(view.depth_m(at(10, Reason::Valid)), f32::INFINITY);
        assert_eq!(view.depth_m(Match::beyond(End::Near, 0)), f32::NEG_INFINITY);
        assert_eq!(view.depth_m(Match::beyond(End::Far, 500)), f32::INFINITY);
        assert_eq!(view.sigma_m(at(30, Reason::Filled)), f32::INFINITY);
    }

    #[test]
    fn backends_agree() {
        let (mut plan, random) = (Plan::default(), noise::<Match>(Size::new(45, 13), 1));
        let plausible = |x, y| Match {
            level: random[(x, y)].level % 2048,
            reason: random[(x, y)].reason % 9,
            confidence: random[(x, y)].confidence >> (y % 8),
        };
        let matches = given(&mut plan, Plane::from_fn(random.size(), plausible));
        for fault in [Fault::NONE, Fault::SAME_PICTURE] {
            let fault = given(&mut plan, Plane::from_vec(Size::new(1, 1), vec![fault]));
            add(&mut plan, matches, fault, RANGE, &geometry());
        }
        crate::stages::disparity::add(&mut plan, matches, RANGE);
        run_everywhere(plan);
    }
}
