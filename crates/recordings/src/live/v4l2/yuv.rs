//! The ways of coding color as YUV that drivers state, and the conversion of those that the engine lacks.

use vergence_core::{Image, PixelFormat, Result};

/// The weights of red and blue in luma, by the standard that gives them.
const BT_601: [f32; 2] = [0.299, 0.114];
const BT_709: [f32; 2] = [0.2126, 0.0722];
const BT_2020: [f32; 2] = [0.2627, 0.0593];
const SMPTE_240M: [f32; 2] = [0.2122, 0.0865];
const FRACTION_BITS: u32 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Coding {
    weights: [f32; 2],
    full_range: bool,
}

impl Coding {
    /// What the engine takes YUV to be.
    pub(crate) const ENGINES: Self = Self { weights: BT_601, full_range: false };

    /// From the fields of a `v4l2_pix_format`. An encoding or quantization of 0 follows the color space.
    pub fn stated(colorspace: u32, encoding: u32, quantization: u32) -> Self {
        const JPEG: u32 = 7;
        const FULL_RANGE: u32 = 1;
        let weights = match (encoding, colorspace) {
            (2 | 4, _) | (0, 3 | 12) => BT_709,
            (6 | 7, _) | (0, 10) => BT_2020,
            (8, _) | (0, 2) => SMPTE_240M,
            _ => BT_601,
        };
        Self { weights, full_range: quantization == FULL_RANGE || (quantization, colorspace) == (0, JPEG) }
    }

    /// Converts a YUYV, UYVY or NV12 frame.
    pub(crate) fn to_rgb(self, frame: &Image) -> Result<Image> {
        let [red, blue] = self.weights;
        let (black, luma, chroma) =
            if self.full_range { (0, 1.0, 1.0) } else { (16, 255.0 / 219.0, 255.0 / 224.0) };
        let [v_red, u_blue] = [red, blue].map(|weight| 2.0 * (1.0 - weight) * chroma);
        let [v_green, u_green] = [red * v_red, blue * u_blue].map(|share| share / (1.0 - red - blue));
        let [luma, v_red, u_blue, v_green, u_green] = [luma, v_red, u_blue, v_green, u_green]
            .map(|gain| (gain * (1 << FRACTION_BITS) as f32).round() as i32);
        let two_pixels = |[first, u, second, v]: [u8; 4]| {
            let [u, v] = [u, v].map(|byte| i32::from(byte) - 128);
            [first, second].map(|y| {
                let y = luma * (i32::from(y) - black) + (1 << (FRACTION_BITS - 1));
                [v_red * v, -u_green * u - v_green * v, u_blue * u]
                    .map(|color| ((y + color) >> FRACTION_BITS).clamp(0, 255) as u8)
            })
        };
        let (size, bytes) = (frame.size(), frame.bytes());
        let pixels: Vec<_> = match frame.format() {
            PixelFormat::Yuyv => bytes.as_chunks().0.iter().copied().map(two_pixels).collect(),
            PixelFormat::Uyvy => {
                bytes.as_chunks().0.iter().map(|&[u, a, v, b]| two_pixels([a, u, b, v])).collect()
            }
            _ => {
                let (lumas, colors) = bytes.split_at(size.pixels());
                let colors =
                    colors.chunks(size.width).flat_map(|row| [row; 2]).flat_map(|row| row.as_chunks().0);
                lumas
                    .as_chunks()
                    .0
                    .iter()
                    .zip(colors)
                    .map(|(&[a, b], &[u, v])| two_pixels([a, u, b, v]))
                    .collect()
            }
        };
        Image::new(pixels.into_flattened().into_flattened(), size, PixelFormat::Rgb8)
    }
}
