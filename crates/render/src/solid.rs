//! The shapes that objects are built from, and where a ray meets them.

use super::vector::{UP, V3, v3};
use super::{Finish, Surface};

/// Hits nearer than this belong to the surface that the ray leaves.
pub(super) const CLEARANCE_M: f32 = 1e-3;

#[derive(Clone, Copy)]
pub(super) struct Ray {
    pub origin: V3,
    pub direction: V3,
}

impl Ray {
    #[inline(always)]
    pub fn at(&self, t: f32) -> V3 {
        self.origin + self.direction * t
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Material {
    Sky,
    Floor,
    Soil,
    /// Orange plastic with white bands.
    Barrel,
    Rubber,
    /// Red and white bands.
    Pole,
    Wood,
    /// One color, with no texture at all.
    Blank,
    Finished(Finish),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sphere {
    pub center: V3,
    pub radius: f32,
}

/// The points with `normal · p ≤ offset`.
#[derive(Clone, Copy, Debug)]
pub(super) struct HalfSpace {
    pub normal: V3,
    pub offset: f32,
}

impl HalfSpace {
    pub fn through(point: V3, normal: V3) -> HalfSpace {
        HalfSpace { normal, offset: normal.dot(point) }
    }
}

/// A convex body: an intersection of half spaces, and of an upright cylinder if it has one.
#[derive(Clone, Debug)]
pub(super) struct Solid {
    pub faces: Vec<HalfSpace>,
    /// A point of the axis, and the radius.
    pub cylinder: Option<(V3, f32)>,
    pub bounds: Sphere,
    /// Spheres that hold it together, and fit a long thin body far better than one.
    pub beads: Vec<Sphere>,
    pub material: Material,
    pub surface: Surface,
    /// The index of the course's object that this is a part of.
    pub object: usize,
}

/// Where a ray enters a solid.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub t: f32,
    pub normal: V3,
    pub face: usize,
}

impl Solid {
    pub fn cylinder([x, y]: [f32; 2], radius: f32, [bottom, top]: [f32; 2], material: Material) -> Solid {
        let center = v3(x, y, 0.5 * (bottom + top));
        Solid {
            faces: vec![
                HalfSpace { normal: UP, offset: top },
                HalfSpace { normal: UP * -1.0, offset: -bottom },
            ],
            cylinder: Some((center, radius)),
            bounds: Sphere { center, radius: v3(radius, 0.0, top - center.z).length() },
            beads: beads(center, UP, top - bottom, radius),
            material,
            surface: Surface::Obstacle,
            object: 0,
        }
    }

    /// A box that is turned by `yaw` about the vertical.
    pub(crate) fn cuboid(center: V3, size: V3, yaw: f32, material: Material) -> Solid {
        Solid::leaning(center, size, [yaw, 0.0], material)
    }

    /// A box that is turned by `yaw` about the vertical, and then by `roll` about its own x axis.
    pub(crate) fn leaning(center: V3, size: V3, [yaw, roll]: [f32; 2], material: Material) -> Solid {
        let [(sin, cos), (rise, level)] = [yaw, roll].map(libm::sincosf);
        let left = v3(-sin, cos, 0.0);
        let axes = [
            (v3(cos, sin, 0.0), size.x),
            (left * level + UP * rise, size.y),
            (UP * level - left * rise, size.z),
        ];
        let mut by_length = axes;
        by_length.sort_by(|a, b| a.1.total_cmp(&b.1));
        let [(_, thickness), (_, width), (spine, length)] = by_length;
        let faces = axes.into_iter().flat_map(|(axis, size)| {
            [axis, axis * -1.0].map(|normal| HalfSpace::through(center + normal * (0.5 * size), normal))
        });
        Solid {
            faces: faces.collect(),
            cylinder: None,
            bounds: Sphere { center, radius: 0.5 * size.length() },
            beads: beads(center, spine, length, 0.5 * libm::hypotf(thickness, width)),
            material,
            surface: Surface::Obstacle,
            object: 0,
        }
    }

    /// Where the ray's line enters the solid, if it leaves it ahead of the origin. `t` is negative
    /// for a ray that starts inside.
    pub fn entry(&self, ray: &Ray) -> Option<Entry> {
        let mut entry = Entry { t: f32::NEG_INFINITY, normal: UP, face: self.faces.len() };
        let mut exit = f32::INFINITY;
        if let Some((axis, radius)) = self.cylinder {
            [entry.t, exit] = cylinder_span(axis, radius, ray)?;
            let out = ray.at(entry.t) - axis;
            entry.normal = v3(out.x / radius, out.y / radius, 0.0);
        }
        for (face, &HalfSpace { normal, offset }) in self.faces.iter().enumerate() {
            let (approach, depth) = (normal.dot(ray.direction), offset - normal.dot(ray.origin));
            if approach > 0.0 {
                exit = exit.min(depth / approach);
            } else if approach < 0.0 {
                let t = depth / approach;
                if t > entry.t {
                    entry = Entry { t, normal, face };
                }
            } else if depth < 0.0 {
                return None;
            }
        }
        (entry.t < exit && exit > CLEARANCE_M).then_some(entry)
    }
}

/// A row of spheres that holds all that lies within `girth` of a stretch of an axis.
fn beads(center: V3, axis: V3, length: f32, girth: f32) -> Vec<Sphere> {
    /// About a tile's width at a few meters. Finer beads would cost more than they save.
    const SHORTEST_M: f32 = 0.1;
    let count = (length / girth.max(SHORTEST_M)).ceil().max(1.0);
    let radius = libm::hypotf(girth, 0.5 * length / count);
    let bead =
        |index| Sphere { center: center + axis * (length * ((index as f32 + 0.5) / count - 0.5)), radius };
    (0..count as usize).map(bead).collect()
}

/// Where a ray's line enters and leaves an endless upright cylinder.
pub(super) fn cylinder_span(axis: V3, radius: f32, ray: &Ray) -> Option<[f32; 2]> {
    let (from, along) = (ray.origin - axis, ray.direction);
    let speed = along.x * along.x + along.y * along.y;
    if speed == 0.0 {
        let inside = from.x * from.x + from.y * from.y < radius * radius;
        return inside.then_some([f32::NEG_INFINITY, f32::INFINITY]);
    }
    // Going by the nearest approach keeps thin, far poles exact.
    let nearest = -(from.x * along.x + from.y * along.y) / speed;
    let miss = from + along * nearest;
    let room = radius * radius - miss.x * miss.x - miss.y * miss.y;
    (room > 0.0).then(|| {
        let half = (room / speed).sqrt();
        [nearest - half, nearest + half]
    })
}
