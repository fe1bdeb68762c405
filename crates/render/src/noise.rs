//! Seeded noise that depends only on position, so that threads and platforms agree.

#[inline(always)]
pub(super) fn hash(x: u32, y: u32, seed: u32) -> u32 {
    let mut h = x.wrapping_mul(0x9E37_79B1) ^ y.wrapping_mul(0x85EB_CA77) ^ seed.wrapping_mul(0xC2B2_AE3D);
    h = (h ^ (h >> 15)).wrapping_mul(0x2C1B_3C6D);
    h = (h ^ (h >> 13)).wrapping_mul(0x297A_2D39);
    h ^ (h >> 16)
}

/// Folds a seed to the 32 bits that [`hash`] takes.
pub(super) fn fold(seed: u64) -> u32 {
    hash(seed as u32, (seed >> 32) as u32, 1)
}

/// A nearly normal value with deviation 1: the sum of a hash's four bytes.
#[inline(always)]
pub(super) fn normal(hash: u32) -> f32 {
    const MEAN: f32 = 510.0;
    const DEVIATION: f32 = 147.8;
    let [a, b, c, d] = hash.to_le_bytes();
    (f32::from(a) + f32::from(b) + f32::from(c) + f32::from(d) - MEAN) / DEVIATION
}

/// `floor` is a library call on baseline x86-64.
#[inline(always)]
pub(super) fn floor(x: f32) -> i32 {
    let toward_zero = x as i32;
    toward_zero.wrapping_sub(i32::from(x < toward_zero as f32))
}

#[inline(always)]
pub(super) fn saturate(x: f32) -> f32 {
    x.clamp(0.0, 1.0)
}

/// 0 at `from`, 1 at `to`, with flat ends.
#[inline(always)]
pub(super) fn smoothstep(from: f32, to: f32, x: f32) -> f32 {
    let t = saturate((x - from) / (to - from));
    t * t * (3.0 - 2.0 * t)
}

/// The share of a box of width `blur` around `x` that lies between `from` and `to`.
#[inline(always)]
pub(super) fn coverage(from: f32, to: f32, x: f32, blur: f32) -> f32 {
    let sharpness = 1.0 / blur.max(1e-6);
    saturate((to - x) * sharpness + 0.5) - saturate((from - x) * sharpness + 0.5)
}

/// Smooth noise between −1 and 1, with one random value per unit square.
#[inline(always)]
pub(super) fn value(x: f32, y: f32, seed: u32) -> f32 {
    let (column, row) = (floor(x), floor(y));
    let ease = |t: f32| t * t * (3.0 - 2.0 * t);
    let (s, t) = (ease(x - column as f32), ease(y - row as f32));
    let at = |dx: i32, dy: i32| {
        hash(column.wrapping_add(dx) as u32, row.wrapping_add(dy) as u32, seed) as i32 as f32
    };
    let (a, b, c, d) = (at(0, 0), at(1, 0), at(0, 1), at(1, 1));
    let (top, bottom) = (a + (b - a) * s, c + (d - c) * s);
    (top + (bottom - top) * t) / i32::MAX as f32
}

/// Where a pixel meets a surface, in that surface's own two coordinates.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub at: [f32; 2],
    /// How far the point moves for one pixel to the right.
    pub across: [f32; 2],
    /// How far the point moves for one pixel down.
    pub down: [f32; 2],
}

impl Patch {
    /// The pixel's extent along a direction, in units of that direction's inverse length.
    #[inline(always)]
    pub fn extent(&self, [x, y]: [f32; 2]) -> f32 {
        let across = self.across[0] * x + self.across[1] * y;
        let down = self.down[0] * x + self.down[1] * y;
        (across * across + down * down).sqrt()
    }
}

/// One layer of a texture.
#[derive(Clone, Copy)]
pub(super) struct Octave {
    /// The lattice's two axes, in cells per unit.
    axes: [[f32; 2]; 2],
    amplitude: f32,
}

impl Octave {
    /// Cells of `length` by `width`, whose long side rises by `slope` against the first coordinate.
    pub(crate) const fn streaks(length: f32, width: f32, slope: f32, amplitude: f32) -> Octave {
        let axes = [[1.0 / length, slope / length], [-slope / width, 1.0 / width]];
        Octave { axes, amplitude }
    }

    /// Square cells, turned so that the lattice does not line up with the image.
    pub const fn grain(size: f32, amplitude: f32) -> Octave {
        Octave::streaks(size * 1.1, size * 1.1, 0.45, amplitude)
    }
}

/// Sums the octaves, fading out each one whose cells shrink toward a pixel, where it would alias.
pub(super) fn texture(octaves: &[Octave], patch: &Patch, mut seed: u32) -> f32 {
    const SHARP_CELLS_PER_PIXEL: f32 = 0.5;
    const GONE_CELLS_PER_PIXEL: f32 = 1.1;
    let [x, y] = patch.at;
    let mut sum = 0.0;
    for &Octave { axes: [u, v], amplitude } in octaves {
        seed = seed.wrapping_add(1);
        let cells = patch.extent(u).max(patch.extent(v));
        if cells < GONE_CELLS_PER_PIXEL {
            let weight =
                saturate((GONE_CELLS_PER_PIXEL - cells) / (GONE_CELLS_PER_PIXEL - SHARP_CELLS_PER_PIXEL));
            sum += amplitude * weight * value(u[0] * x + u[1] * y, v[0] * x + v[1] * y, seed);
        }
    }
    sum
}
