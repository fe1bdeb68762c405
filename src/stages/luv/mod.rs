//! sRGB to CIE L\*u\*v\* under D65, in integers.
//!
//! The encoding is OpenCV's for eight bits, whose steps are 100/255, 354/255 and 262/255. Each of the 2²⁴ colors is
//! within 0.6 of a step of the CIE formula; rounding alone is 0.5.

use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_compute::simd::vectorized;
use vergence_core::image::{Plane, Rgba};

use crate::Size;
use crate::stages::kernel_source;

/// L\*, u\* and v\* as OpenCV stores them in bytes, then the source's fourth byte.
pub(crate) type Luv = [u8; 4];

/// What one step of each byte is worth, and what a byte of zero means.
pub(crate) const STEP: [f64; 3] = [100.0 / 255.0, 354.0 / 255.0, 262.0 / 255.0];
pub(crate) const ZERO: [f64; 3] = [0.0, -134.0, -140.0];

/// The rows of sRGB's matrix to XYZ.
const XYZ_FROM_RGB: [[f64; 3]; 3] =
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]];

/// Linear light has this many fractional bits.
const LIGHT_BITS: u32 = 24;
/// The lightness table is indexed by this many fractional bits of Y.
const INDEX_BITS: u32 = 14;
/// The chromaticity's denominator is cut to this many bits, so that its division takes 32.
const DIVISOR_BITS: u32 = 16;
/// The white point's X and Y over X + 15Y + 3Z, times 2^19.
const WHITE: [i32; 2] = [25_931, 27_283];
/// Steps of u and v per step of L and unit of those ratios, times 2^8: 13·4·100/354 and 13·9·100/262.
const GAIN: [i32; 2] = [3760, 11432];
/// The bytes of u = 0 and v = 0, plus a half for rounding, times 2^16.
const ORIGIN: [i32; 2] = [6_358_658, 8_962_673];

/// What each value of red, then green, then blue adds to X, Y and X + 15Y + 3Z.
static TERMS: LazyLock<Arc<Plane<[u32; 4]>>> = LazyLock::new(|| {
    Arc::new(Plane::from_fn(Size::new(256, 3), |value, channel| {
        let [x, y, z] =
            XYZ_FROM_RGB.map(|row| row[channel] * linear(value as u8) * f64::from(1 << LIGHT_BITS));
        [x, y, x + 15.0 * y + 3.0 * z, 0.0].map(|term| term.round() as u32)
    }))
});

/// The byte of L times 256, by rounded Y.
static LIGHTNESS: LazyLock<Arc<Plane<u16>>> = LazyLock::new(|| {
    Arc::new(Plane::from_fn(Size::new((1 << INDEX_BITS) + 1, 1), |index, _| {
        (lightness(index as f64 / f64::from(1 << INDEX_BITS)) / STEP[0] * 256.0).round() as u16
    }))
});

fn linear(value: u8) -> f64 {
    let value = f64::from(value) / 255.0;
    if value <= 0.04045 { value / 12.92 } else { libm::pow((value + 0.055) / 1.055, 2.4) }
}

fn lightness(y: f64) -> f64 {
    if y <= 216.0 / 24389.0 { y * 24389.0 / 27.0 } else { 116.0 * libm::cbrt(y) - 16.0 }
}

/// Converts single pixels.
#[derive(Clone, Copy)]
pub(crate) struct Converter {
    terms: &'static [[u32; 4]],
    lightness: &'static [u16],
}

impl Converter {
    pub fn new() -> Self {
        Self { terms: TERMS.as_slice(), lightness: LIGHTNESS.as_slice() }
    }

    /// X, Y, the chromaticity's divisor, and the lightness.
    #[inline(always)]
    fn looked_up(self, [r, g, b, _]: Rgba) -> [u32; 4] {
        let terms = &self.terms[..768];
        let (r, g, b) = (terms[r as usize], terms[256 + g as usize], terms[512 + b as usize]);
        let (y, shift) = (r[1] + g[1] + b[1], LIGHT_BITS - INDEX_BITS);
        [
            r[0] + g[0] + b[0],
            y,
            r[2] + g[2] + b[2],
            self.lightness[((y + (1 << (shift - 1))) >> shift) as usize].into(),
        ]
    }

    #[inline]
    pub fn convert(self, color: Rgba) -> Luv {
        finished(self.looked_up(color), color[3], |dividend, divisor| dividend / divisor)
    }

    /// The tuned version. It looks a run of pixels up first, so that the rest vectorizes.
    #[inline(always)]
    fn convert_row(self, colors: &[Rgba], out: &mut [Luv]) {
        const RUN: usize = 64;
        // A quotient has 17 bits, so the doubles' is never rounded up to a whole number.
        let divide = |dividend: u32, divisor: u32| {
            ((f64::from(dividend) / f64::from(divisor)).floor() + (1_u64 << 52) as f64).to_bits() as u32
        };
        let mut parts = [[0; RUN]; 4];
        for (colors, out) in colors.chunks(RUN).zip(out.chunks_mut(RUN)) {
            for (i, color) in (0..RUN).zip(colors) {
                [parts[0][i], parts[1][i], parts[2][i], parts[3][i]] = self.looked_up(*color);
            }
            for ((i, color), out) in (0..RUN).zip(colors).zip(out) {
                *out = finished([parts[0][i], parts[1][i], parts[2][i], parts[3][i]], color[3], divide);
            }
        }
    }
}

#[inline(always)]
fn finished([x, y, divisor, light]: [u32; 4], alpha: u8, divide: impl Fn(u32, u32) -> u32) -> Luv {
    // X and Y are under an eighth of the divisor, so they have room for three more bits.
    let up = (divisor | 1).leading_zeros();
    let divisor = ((divisor | 1) << up) >> (32 - DIVISOR_BITS);
    let chroma = |part: u32, axis: usize| {
        let ratio = divide((part << up << 3) + divisor / 2, divisor) as i32;
        let tint = ((ratio - WHITE[axis]) * GAIN[axis]) >> 15;
        ((((tint * (light as i32 >> 1)) >> 3) + ORIGIN[axis]) >> 16) as u8
    };
    [((light + 128) >> 8) as u8, chroma(x, 0), chroma(y, 1), alpha]
}

#[derive(Clone, Copy)]
struct ToLuv {
    image: Buf<Rgba>,
    terms: Buf<[u32; 4]>,
    lightness: Buf<u16>,
    luv: Buf<Luv>,
}

/// Appends the conversion.
pub(crate) fn add(plan: &mut Plan, image: Buf<Rgba>) -> Buf<Luv> {
    let terms = plan.table("luv terms", Size::new(256, 3), || TERMS.clone());
    let lightness = plan.table("luv lightness", Size::new((1 << INDEX_BITS) + 1, 1), || LIGHTNESS.clone());
    let luv = plan.buffer("luv", image.size);
    plan.push("luv", ToLuv { image, terms, lightness, luv }, &[image.id, terms.id, lightness.id], &[luv.id]);
    luv
}

impl Stage for ToLuv {
    fn reference(&self, memory: &Memory) {
        let (image, converter) = (memory.read(self.image), Converter::new());
        memory.write(self.luv).fill_with(|x, y| converter.convert(image[(x, y)]));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = kernels.launch(kernel_source!("luv.cu"), "luv_convert").cover_quads(self.luv.size);
        launch.input(self.image).input(self.terms).input(self.lightness).output(self.luv);
        launch.value(WHITE).value(GAIN).value(ORIGIN);
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, converter) = (*self, Converter::new());
        Some(Box::new(move |memory| {
            let (image, mut luv) = (&*memory.read(stage.image), memory.write(stage.luv));
            let rows = luv.as_mut_slice().par_chunks_mut(image.size().width).enumerate();
            rows.for_each(|(y, row)| vectorized!(|_| converter.convert_row(image.row(y), row)));
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chromaticity([x, y, z]: [f64; 3]) -> [f64; 2] {
        let divisor = (x + 15.0 * y + 3.0 * z).max(f64::MIN_POSITIVE);
        [4.0 * x / divisor, 9.0 * y / divisor]
    }

    #[test]
    fn every_color_is_within_six_tenths_of_a_step_of_the_cie_formula() {
        let (converter, white) = (Converter::new(), chromaticity([0.95047, 1.0, 1.08883]));
        let light: Vec<f64> = (0..=255).map(linear).collect();
        let mut worst = [0.0_f64; 3];
        for color in 0..1_u32 << 24 {
            let [r, g, b, _] = color.to_le_bytes();
            let (red, green, blue) = (light[r as usize], light[g as usize], light[b as usize]);
            let [to_x, to_y, to_z] = XYZ_FROM_RGB;
            let mix = |row: [f64; 3]| row[0] * red + row[1] * green + row[2] * blue;
            let (l, [u, v]) = (lightness(mix(to_y)), chromaticity([mix(to_x), mix(to_y), mix(to_z)]));
            let exact = [l, 13.0 * l * (u - white[0]), 13.0 * l * (v - white[1])];
            let bytes = converter.convert([r, g, b, 255]);
            for axis in 0..3 {
                let error = f64::from(bytes[axis]) - (exact[axis] - ZERO[axis]) / STEP[axis];
                worst[axis] = worst[axis].max(error.abs());
            }
        }
        println!("largest errors in steps: {worst:?}");
        assert!(worst.iter().all(|&error| error < 0.6), "{worst:?}");
    }

    #[test]
    fn red_has_its_published_value() {
        // L* 53.24, u* 175.01, v* 37.76.
        assert_eq!(Converter::new().convert([255, 0, 0, 7]), [136, 223, 173, 7]);
    }
}
