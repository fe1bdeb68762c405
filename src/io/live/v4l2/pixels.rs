//! The V4L2 pixel formats that we read, and how a driver's buffer becomes a frame.

use ::image::{ImageFormat, ImageReader};

use super::sys::Format;
use crate::PixelFormat::{self, *};
use crate::pipeline::gather;
use crate::source::Pixels;
use crate::{Error, Image, ImagePool, ImageView, Result, Size};

#[derive(Clone, Copy)]
enum Encoding {
    Plain(PixelFormat),
    /// A mosaic of this many bits in two bytes, of which the top eight are used.
    Deep(PixelFormat, u32),
    Jpeg,
}

use Encoding::{Deep, Jpeg, Plain};

/// The best first: lossless color, gray, mosaics, and last what is compressed.
const ENCODINGS: [(&[u8; 4], Encoding); 33] = [
    (b"YUYV", Plain(Yuyv)),
    (b"UYVY", Plain(Uyvy)),
    (b"NV12", Plain(Nv12)),
    (b"RGB3", Plain(Rgb8)),
    (b"BGR3", Plain(Bgr8)),
    (b"XR24", Plain(Bgra8)),
    (b"AR24", Plain(Bgra8)),
    (b"XB24", Plain(Rgba8)),
    (b"AB24", Plain(Rgba8)),
    (b"GREY", Plain(Gray8)),
    (b"Y10 ", Plain(Gray16)),
    (b"Y12 ", Plain(Gray16)),
    (b"Y14 ", Plain(Gray16)),
    (b"Y16 ", Plain(Gray16)),
    (b"BGR4", Plain(Bgra8)),
    (b"RGGB", Plain(BayerRggb8)),
    (b"BA81", Plain(BayerBggr8)),
    (b"GBRG", Plain(BayerGbrg8)),
    (b"GRBG", Plain(BayerGrbg8)),
    (b"RG10", Deep(BayerRggb8, 10)),
    (b"BG10", Deep(BayerBggr8, 10)),
    (b"GB10", Deep(BayerGbrg8, 10)),
    (b"BA10", Deep(BayerGrbg8, 10)),
    (b"RG12", Deep(BayerRggb8, 12)),
    (b"BG12", Deep(BayerBggr8, 12)),
    (b"GB12", Deep(BayerGbrg8, 12)),
    (b"BA12", Deep(BayerGrbg8, 12)),
    (b"RG16", Deep(BayerRggb8, 16)),
    (b"BYR2", Deep(BayerBggr8, 16)),
    (b"GB16", Deep(BayerGbrg8, 16)),
    (b"GR16", Deep(BayerGrbg8, 16)),
    (b"MJPG", Jpeg),
    (b"JPEG", Jpeg),
];

/// Where a format stands in our order of preference. `None` if we cannot read it.
pub(super) fn rank(fourcc: [u8; 4]) -> Option<usize> {
    ENCODINGS.iter().position(|(known, _)| **known == fourcc)
}

/// Copies a frame out of the driver's buffer. JPEG is decoded later, if the frame is used at all.
pub(super) fn read(bytes: &[u8], format: Format, pool: Option<&ImagePool>) -> Result<Pixels> {
    let size = Size::new(format.width as usize, format.height as usize);
    let view = |pixels: PixelFormat| {
        let stride_bytes = (format.stride_bytes as usize).max(pixels.storage(size).width);
        // Drivers may pad the buffer beyond the frame.
        let span = ImageView::span_bytes(size, pixels, stride_bytes)?;
        let short = || Error::Frame(format!("the frame is cut short: {} of {span} bytes", bytes.len()));
        ImageView::strided(bytes.get(..span).ok_or_else(short)?, size, pixels, stride_bytes)
    };
    let rank = rank(format.fourcc).ok_or_else(|| Error::Frame("the pixel format is unknown".into()))?;
    match ENCODINGS[rank].1 {
        Plain(pixels) => gather(view(pixels)?.rows(), size, pixels, pool).map(Pixels::Ready),
        Deep(pixels, bits) => {
            let top = |sample: &[u8; 2]| (u16::from_le_bytes(*sample) >> (bits - 8)).min(255) as u8;
            let narrow: Vec<u8> =
                view(Gray16)?.rows().flat_map(|row| row.as_chunks().0.iter().map(top)).collect();
            Image::new(narrow, size, pixels).map(Pixels::Ready)
        }
        Jpeg => {
            let jpeg = as_motion_jpeg(bytes)?;
            Ok(Pixels::Encoded(Box::new(move || decode_jpeg(&jpeg, size))))
        }
    }
}

/// Cameras leave out the standard Huffman tables, and the decoder supplies them only for frames
/// with an `AVI1` segment, so this adds one.
fn as_motion_jpeg(bytes: &[u8]) -> Result<Vec<u8>> {
    const START: &[u8] = b"\xff\xd8";
    const END: &[u8] = b"\xff\xd9";
    const AVI1: &[u8] = b"\xff\xe0\x00\x10AVI1\0\0\0\0\0\0\0\0\0\0";
    // The decoder would paint the missing part of a frame gray, and say nothing.
    match bytes.strip_prefix(START).filter(|rest| rest.windows(2).rev().any(|two| two == END)) {
        Some(rest) => Ok([START, AVI1, rest].concat()),
        None => Err(Error::Frame("the JPEG frame is incomplete".into())),
    }
}

fn decode_jpeg(jpeg: &[u8], size: Size) -> Result<Image> {
    let mut reader = ImageReader::with_format(std::io::Cursor::new(jpeg), ImageFormat::Jpeg);
    let mut limits = ::image::Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(size.width as u32), Some(size.height as u32));
    reader.limits(limits);
    reader.decode().map_err(|cause| Error::Frame(format!("the JPEG frame is damaged: {cause}")))?.try_into()
}

#[cfg(test)]
mod tests {
    use ::image::{Rgb, RgbImage};

    use super::*;

    fn image(bytes: &[u8], fourcc: &[u8; 4], stride_bytes: u32) -> Result<Image> {
        read(bytes, Format { fourcc: *fourcc, width: 16, height: 8, stride_bytes }, None)?.decode()
    }

    #[test]
    fn the_stride_and_the_buffers_padding_are_left_out() {
        let bytes: Vec<u8> = (0..4096).map(|at| (at % 64) as u8).collect();
        assert!(image(&bytes, b"YUYV", 64).unwrap().view().rows().all(|row| row.iter().copied().eq(0..32)));
        assert!(image(&bytes[..400], b"YUYV", 64).unwrap_err().to_string().contains("cut short"));
    }

    #[test]
    fn a_deep_mosaic_keeps_its_top_bits() {
        let narrow = image(&0x0321_u16.to_le_bytes().repeat(16 * 8), b"RG10", 32).unwrap();
        assert_eq!((narrow.format(), narrow.bytes()), (BayerRggb8, &[0xc8; 16 * 8][..]));
    }

    #[test]
    fn jpeg_is_read_without_its_tables_but_not_without_its_end() {
        let mut jpeg = std::io::Cursor::new(Vec::new());
        RgbImage::from_fn(16, 8, |x, y| Rgb([200, x as u8 * 8, y as u8 * 8]))
            .write_to(&mut jpeg, ImageFormat::Jpeg)
            .unwrap();
        let whole = jpeg.into_inner();
        let mut bare = whole.clone();
        while let Some(at) = bare.windows(2).position(|marker| marker == b"\xff\xc4") {
            bare.drain(at..at + 2 + usize::from(u16::from_be_bytes([bare[at + 2], bare[at + 3]])));
        }
        assert!(bare.len() < whole.len());
        let expected = Image::try_from(::image::load_from_memory(&whole).unwrap()).unwrap();
        assert_eq!(image(&whole, b"MJPG", 0).unwrap().bytes(), expected.bytes());
        assert_eq!(image(&bare, b"MJPG", 0).unwrap().bytes(), expected.bytes());
        assert!(image(&whole[..whole.len() - 9], b"MJPG", 0).is_err());
    }
}
