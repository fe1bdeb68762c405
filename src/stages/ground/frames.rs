//! Pixels, the body frame and cells, and the ways between them. `kernels/ground.cuh` mirrors this
//! file operation for operation, since the order of float operations decides the bytes.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Launch, constants};
use vergence_core::camera::Geometry;
use vergence_core::image::Plane;

use super::floor::up_of;
use super::{MapLines, MapSettings, Mounting};
use crate::Size;
use crate::stages::matching::{LEVELS_PER_PIXEL, Match, Range};
use crate::stages::noise::{self, SIGMA_PX};

/// Nearer than this to the camera's plane, a point is not in view.
pub(crate) const NEAREST_M: f32 = 0.01;

pub(crate) type Vec3 = [f32; 3];

#[inline(always)]
pub(crate) fn dot(a: Vec3, b: Vec3) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// What is fixed from frame to frame: the camera, the grid and the robot.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Setup {
    pub focal: f32,
    pub cx: f32,
    pub cy: f32,
    pub baseline: f32,
    /// The parallax of level 0. Parallax is disparity counted from infinity: `focal · baseline / depth`.
    pub parallax_base: f32,
    pub camera_x: f32,
    pub camera_y: f32,
    pub cos_yaw: f32,
    pub sin_yaw: f32,
    pub origin_x: f32,
    pub origin_y: f32,
    pub resolution: f32,
    pub cells_per_m: f32,
    pub robot_height: f32,
    pub step: f32,
    pub max_grade: f32,
    pub hole: f32,
    /// Not 0 if the robot may drive on line cells.
    pub crosses_lines: u32,
}

/// The camera's pose over the ground in one frame.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Stance {
    /// One of the constants below.
    pub source: u32,
    pub height: f32,
    /// The body's axes in the optical frame.
    pub forward: Vec3,
    pub left: Vec3,
    pub up: Vec3,
    /// The share of the image that shows the ground.
    pub support: f32,
    /// The deviation of the ground's disparities in pixels, from noise and roughness together.
    pub noise: f32,
}

impl Stance {
    /// No floor is known. Obstacles are placed as if the camera were level, halfway up the robot.
    pub const NONE: u32 = 0;
    /// The floor is known, but was not seen by a rig that can be trusted. Obstacles are placed.
    pub const ASSUMED: u32 = 1;
    /// The one state in which cells can be free.
    pub const SEEN: u32 = 2;

    /// As a mounting has it, on a rig that rectification turns by `turn_rad`.
    pub fn mounted(mounting: &Mounting, turn_rad: f32, setup: &Setup) -> Self {
        Self::new(
            Self::ASSUMED,
            mounting.height_m,
            up_of(mounting.pitch_rad, mounting.roll_rad + turn_rad),
            setup,
        )
    }

    pub(super) fn new(source: u32, height: f32, up: Vec3, setup: &Setup) -> Self {
        let level = (1.0 - up[2] * up[2]).sqrt();
        let ahead = [-up[2] * up[0] / level, -up[2] * up[1] / level, level];
        let aside = [up[1] / level, -up[0] / level, 0.0];
        let forward = [0, 1, 2].map(|i| setup.cos_yaw * ahead[i] - setup.sin_yaw * aside[i]);
        let left = [0, 1, 2].map(|i| setup.sin_yaw * ahead[i] + setup.cos_yaw * aside[i]);
        Self { source, height, forward, left, up, support: 0.0, noise: 0.0 }
    }
}

/// A pixel, and the parallax that some point would have there.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    pub pixel: (usize, usize),
    pub parallax: f32,
}

/// The middle of a cell, as the camera sees it from above.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub x: f32,
    pub y: f32,
    pub range: f32,
    /// The unit vector away from the camera.
    pub out_x: f32,
    pub out_y: f32,
}

impl Setup {
    pub fn new(geometry: &Geometry, range: Range, settings: &MapSettings) -> Self {
        let ([camera_x, camera_y], yaw) = settings.camera_place();
        let [origin_x, origin_y] = settings.corner_m();
        Self {
            focal: geometry.focal_px as f32,
            cx: geometry.cx_px as f32,
            cy: geometry.cy_px as f32,
            baseline: geometry.baseline_m as f32,
            parallax_base: (f64::from(range.min) + geometry.cx_offset_px) as f32,
            camera_x,
            camera_y,
            cos_yaw: libm::cosf(yaw),
            sin_yaw: libm::sinf(yaw),
            origin_x,
            origin_y,
            resolution: settings.resolution_m,
            cells_per_m: 1.0 / settings.resolution_m,
            robot_height: settings.robot_height_m,
            step: settings.step_m,
            max_grade: settings.max_grade,
            hole: settings.hole_m,
            crosses_lines: u32::from(settings.lines == MapLines::Cross),
        }
    }

    #[inline(always)]
    pub(crate) fn parallax(&self, found: Match) -> f32 {
        self.parallax_of(found.level)
    }

    #[inline(always)]
    pub(super) fn parallax_of(&self, level: u16) -> f32 {
        self.parallax_base + f32::from(level) * (1.0 / LEVELS_PER_PIXEL as f32)
    }

    /// The pixel's direction in the optical frame. Times `baseline / parallax`, it is the point.
    #[inline(always)]
    pub(crate) fn ray(&self, x: f32, y: f32) -> Vec3 {
        [x - self.cx, y - self.cy, self.focal]
    }

    /// Where `image` shows a point of the body frame.
    #[inline(always)]
    pub(super) fn sight(&self, pose: &Stance, image: &Plane<Match>, [x, y, z]: Vec3) -> Option<Sight> {
        let way = [x - self.camera_x, y - self.camera_y, z - pose.height];
        let optical = |i: usize| dot(way, [pose.forward[i], pose.left[i], pose.up[i]]);
        let depth = optical(2);
        let scale = self.focal / depth;
        let (column, row) = (optical(0) * scale + self.cx + 0.5, optical(1) * scale + self.cy + 0.5);
        let size = image.size();
        let inside = depth > NEAREST_M
            && column >= 0.0
            && row >= 0.0
            && column < size.width as f32
            && row < size.height as f32;
        inside.then_some(Sight {
            pixel: (column as u32 as usize, row as u32 as usize),
            parallax: scale * self.baseline,
        })
    }

    /// The cell of `grid` that holds a point.
    #[inline(always)]
    pub(crate) fn cell<T: Pod>(&self, grid: &Plane<T>, x: f32, y: f32) -> Option<(usize, usize)> {
        self.cell_in(grid.size(), x, y)
    }

    #[inline(always)]
    pub(super) fn cell_in(&self, size: Size, x: f32, y: f32) -> Option<(usize, usize)> {
        let (column, row) = ((x - self.origin_x) * self.cells_per_m, (y - self.origin_y) * self.cells_per_m);
        let inside = column >= 0.0 && row >= 0.0 && column < size.width as f32 && row < size.height as f32;
        inside.then_some((column as u32 as usize, row as u32 as usize))
    }

    /// The value of the cell that lies `distance` farther from the camera than `place`.
    #[inline(always)]
    pub(super) fn beyond<T: Pod>(&self, grid: &Plane<T>, place: &Place, distance: f32) -> Option<T> {
        self.cell(grid, place.x + place.out_x * distance, place.y + place.out_y * distance)
            .map(|cell| grid[cell])
    }

    #[inline(always)]
    pub(super) fn place(&self, column: usize, row: usize) -> Place {
        let x = self.origin_x + (column as f32 + 0.5) * self.resolution;
        let y = self.origin_y + (row as f32 + 0.5) * self.resolution;
        let (dx, dy) = (x - self.camera_x, y - self.camera_y);
        let range = (dx * dx + dy * dy).sqrt().max(NEAREST_M);
        Place { x, y, range, out_x: dx / range, out_y: dy / range }
    }

    /// The depth of the ground's plane at a place.
    #[inline(always)]
    pub(super) fn depth(&self, pose: &Stance, place: &Place) -> f32 {
        let way = [place.x - self.camera_x, place.y - self.camera_y, -pose.height];
        dot(way, [pose.forward[2], pose.left[2], pose.up[2]]).max(NEAREST_M)
    }

    /// A sure point's deviation along its ray, as a share of its distance.
    #[inline(always)]
    pub(crate) fn spread(&self, depth: f32) -> f32 {
        SIGMA_PX * depth / (self.focal * self.baseline)
    }
}

/// Gives kernels the constants of this file.
pub(crate) fn define(launch: &mut Launch) {
    noise::define(launch);
    constants!(launch; NEAREST_M);
}
