//! The range of values that a frame of more than 8 bits uses, which few formats state.

use super::{Image, PixelFormat, Size};
use crate::Result;

/// One sample in this many may lie beyond white, and is clipped. That leaves room for hot pixels, a hot
/// column, or a row of a sensor's metadata.
const SAMPLES_PER_STRAY: usize = 128;
/// Sensors have an even number of bits. Going by those also keeps the brightness steady between frames.
const BITS_PER_STEP: u32 = 2;
/// How far beyond its nominal white a floating-point image may go: resampling overshoots at edges.
const OVERSHOOT: f32 = 1.0625;

/// How many of so many samples may lie beyond white.
pub fn most_strays(samples: usize) -> usize {
    samples / SAMPLES_PER_STRAY
}

/// How many low bits to drop, so that all of the `count` samples but strays fit in a byte.
pub fn spare_bits(samples: impl Iterator<Item = u16> + Clone, count: usize) -> u32 {
    let fit = |spare: &u32| {
        let white = u16::MAX >> (u8::BITS - spare);
        samples.clone().map(|sample| u32::from(sample > white)).sum::<u32>() as usize <= most_strays(count)
    };
    (0..u8::BITS).find(fit).unwrap_or(u8::BITS)
}

/// What the bytes of a narrowed frame stand for: `black + byte * step`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Levels {
    black: f32,
    step: f32,
}

impl Image {
    /// A frame of an 8-bit `format` from 16-bit samples, with the top eight of the bits that are in use.
    pub fn narrowed(samples: &[u16], size: Size, format: PixelFormat) -> Result<Self> {
        let spare = spare_bits(samples.iter().copied(), samples.len());
        Self::shifted(samples, spare.next_multiple_of(BITS_PER_STEP), size, format)
    }

    /// As [`narrowed`](Self::narrowed), where the number of `spare` bits is known.
    pub fn shifted(samples: &[u16], spare: u32, size: Size, format: PixelFormat) -> Result<Self> {
        let bytes: Vec<u8> = samples.iter().map(|sample| (sample >> spare).min(255) as u8).collect();
        Self::with_levels(bytes, Levels { black: 0.0, step: (1 << spare) as f32 }, size, format)
    }

    /// A frame of an 8-bit `format` from samples on any scale, such as 0 to 1, 0 to 255 or −1 to 1.
    pub fn from_floats(samples: &[f32], size: Size, format: PixelFormat) -> Result<Self> {
        let reach = |measure: fn(f32) -> f32| {
            let mut values: Vec<f32> =
                samples.iter().copied().filter(|s| s.is_finite()).map(measure).collect();
            let strays = most_strays(values.len());
            values.push(0.0);
            *values.select_nth_unstable_by(strays, |a, b| b.total_cmp(a)).1
        };
        let steps = libm::log2f(reach(f32::abs).max(f32::EPSILON) / OVERSHOOT) / BITS_PER_STEP as f32;
        let top = libm::exp2f(steps.ceil() * BITS_PER_STEP as f32);
        // Whole numbers that were stored as floats end just under a power of two.
        let white = if top > 1.0 { top / 256.0 * 255.0 } else { top };
        let black = if reach(|sample| -sample) > white * (OVERSHOOT - 1.0) { -white } else { 0.0 };
        let step = (white - black) / 255.0;
        let bytes = samples.iter().map(|sample| ((sample - black) / step + 0.5) as u8).collect();
        Self::with_levels(bytes, Levels { black, step }, size, format)
    }

    fn with_levels(bytes: Vec<u8>, levels: Levels, size: Size, format: PixelFormat) -> Result<Self> {
        let mut image = Self::new(bytes, size, format)?;
        image.levels = Some(levels);
        Ok(image)
    }

    /// Puts two views on one scale, if each was narrowed to 8 bits by itself. A lamp that only one camera
    /// sees would otherwise leave the other view several times brighter.
    pub fn share_levels(&mut self, other: &mut Self) {
        let Some((first, second)) = self.levels.zip(other.levels) else { return };
        let shared = if first.step >= second.step { first } else { second };
        for (image, own) in [(self, first), (other, second)].into_iter().filter(|(_, own)| *own != shared) {
            let table: [u8; 256] = std::array::from_fn(|byte| {
                ((own.black + byte as f32 * own.step - shared.black) / shared.step) as u8
            });
            image.bytes_mut().iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
            image.levels = Some(shared);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: Size = Size::new(32, 32);
    const GRAY: PixelFormat = PixelFormat::Gray8;

    fn ramp() -> impl Iterator<Item = u8> {
        (0..=u8::MAX).cycle().take(SIZE.pixels())
    }

    #[test]
    fn hot_pixels_are_clipped_at_every_depth() {
        for spare in [0, 2, 4, 6, 8] {
            let mut samples: Vec<u16> = ramp().map(|byte| u16::from(byte) << spare).collect();
            samples[..5].fill(u16::MAX);
            let image = Image::narrowed(&samples, SIZE, GRAY).unwrap();
            assert!(image.bytes().iter().copied().eq([255; 5].into_iter().chain(ramp().skip(5))), "{spare}");
        }
    }

    #[test]
    fn floats_on_any_usual_scale_give_the_same_bytes() {
        for (black, white) in [(0.0, 1.0), (0.0, 255.0), (0.0, 1023.0), (0.0, 65535.0), (-1.0, 1.0)] {
            let mut samples: Vec<f32> =
                ramp().map(|byte| black + f32::from(byte) / 255.0 * (white - black)).collect();
            samples[..3].copy_from_slice(&[f32::NAN, f32::INFINITY, 1e9]);
            let image = Image::from_floats(&samples, SIZE, GRAY).unwrap();
            let off = image.bytes().iter().zip(ramp()).skip(3).map(|(found, byte)| found.abs_diff(byte));
            assert!(off.max() <= Some(u8::from(white > 255.0)), "{black} to {white}");
            assert_eq!(image.bytes()[..3], [0, 255, 255]);
        }
        assert_eq!(Image::from_floats(&[f32::NAN; 1024], SIZE, GRAY).unwrap().bytes(), [0; 1024]);
    }

    #[test]
    fn a_lamp_in_one_view_leaves_both_equally_bright() {
        let dark: Vec<u16> = ramp().map(|byte| u16::from(byte) << 2).collect();
        let lit = [&[4000; 64], &dark[64..]].concat();
        let [mut left, mut right] = [dark, lit].map(|samples| Image::narrowed(&samples, SIZE, GRAY).unwrap());
        left.share_levels(&mut right);
        assert_eq!(left.bytes()[64..], right.bytes()[64..]);
        assert_eq!(right.bytes()[0], 250);
    }
}
