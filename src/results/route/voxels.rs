//! The frames' points, fused into one for each small cube.

use std::collections::HashMap;

use crate::results::cloud;
use crate::results::kind::values;
use crate::stages::noise::SIGMA_PX;
use crate::{Reason, Result, Results, output};

/// About so many of a frame's pixels are taken.
const PIXELS: usize = 120_000;
/// A point is taken if its depth is sure to within this many cubes. Farther ones would only blur the near.
const MOST_SIGMA_CUBES: f64 = 3.0;
/// A cube counts once this many frames have met it, which leaves out wrong matches.
const FEWEST_FRAMES: u32 = 2;

/// The weighted means of a cube's points.
#[derive(Clone, Copy, Default)]
struct Voxel {
    point: [f32; 3],
    color: [f32; 3],
    weight: f32,
    frames: u32,
    latest_frame: u32,
}

#[derive(Default)]
pub(super) struct Voxels {
    cubes: HashMap<[i32; 3], Voxel>,
    frames: u32,
}

impl Voxels {
    pub fn add(&mut self, results: &Results, side_m: f32) -> Result<()> {
        let (Some(geometry), Some(pose), true) =
            (results.geometry(), results.odom_from_optical(), results.is_trusted())
        else {
            return Ok(());
        };
        let ((disparities, size), colors) =
            (values(results, output::DISPARITY)?, values(results, output::LEFT)?.0);
        let reasons = values(results, output::REASON)?.0;
        let (stride, side_m) = (size.pixels().div_ceil(PIXELS).isqrt().max(1), f64::from(side_m));
        self.frames += 1;
        for (x, y) in (0..size.height)
            .step_by(stride)
            .flat_map(|y| (0..size.width).step_by(stride).map(move |x| (x, y)))
        {
            let (pixel, parallax) =
                (y * size.width + x, f64::from(disparities[y * size.width + x]) + geometry.cx_offset_px);
            let scale = geometry.baseline_m / parallax;
            let sigma_m = f64::from(SIGMA_PX) * geometry.focal_px * scale / parallax;
            if reasons[pixel] != Reason::Valid as u8 || parallax <= 0.0 || sigma_m > MOST_SIGMA_CUBES * side_m
            {
                continue;
            }
            let point = pose.apply(
                [x as f64 - geometry.cx_px, y as f64 - geometry.cy_px, geometry.focal_px]
                    .map(|along| along * scale),
            );
            let voxel = self.cubes.entry(point.map(|at| (at / side_m).floor() as i32)).or_default();
            let weight = (1.0 / (sigma_m * sigma_m)) as f32;
            voxel.weight += weight;
            voxel.frames += u32::from(std::mem::replace(&mut voxel.latest_frame, self.frames) != self.frames);
            for axis in 0..3 {
                voxel.point[axis] += (point[axis] as f32 - voxel.point[axis]) * (weight / voxel.weight);
                voxel.color[axis] +=
                    (f32::from(colors[pixel][axis]) - voxel.color[axis]) * (weight / voxel.weight);
            }
        }
        Ok(())
    }

    pub fn ply(&self, is_left_out: impl Fn([f32; 3]) -> bool) -> Vec<u8> {
        let is_kept =
            |voxel: &Voxel| voxel.frames >= FEWEST_FRAMES.min(self.frames) && !is_left_out(voxel.point);
        let mut kept: Vec<_> = self.cubes.iter().filter(|(_, voxel)| is_kept(voxel)).collect();
        kept.sort_unstable_by_key(|(cube, _)| **cube);
        let colored = |(_, voxel): (_, &Voxel)| {
            (voxel.point, [0, 1, 2, 0].map(|channel| voxel.color[channel].round() as u8))
        };
        let (points, colors): (Vec<_>, Vec<_>) = kept.into_iter().map(colored).unzip();
        cloud::ply_after(cloud::ODOM_PLY_START, &points, &colors)
    }
}
