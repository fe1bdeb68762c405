//! Frames to and from `Image` and `CompressedImage` messages.

use vergence_core::{Error, ImageView, PixelFormat, Result, Size};

use super::{Header, Image};

/// The encodings that are one of our formats as they stand. A format is written with its first name.
const ENCODINGS: [(&str, PixelFormat); 20] = [
    ("mono8", PixelFormat::Gray8),
    ("mono16", PixelFormat::Gray16),
    ("rgb8", PixelFormat::Rgb8),
    ("bgr8", PixelFormat::Bgr8),
    ("rgba8", PixelFormat::Rgba8),
    ("bgra8", PixelFormat::Bgra8),
    ("bayer_rggb8", PixelFormat::BayerRggb8),
    ("bayer_bggr8", PixelFormat::BayerBggr8),
    ("bayer_gbrg8", PixelFormat::BayerGbrg8),
    ("bayer_grbg8", PixelFormat::BayerGrbg8),
    ("yuv422", PixelFormat::Uyvy),
    ("yuv422_yuy2", PixelFormat::Yuyv),
    ("nv12", PixelFormat::Nv12),
    ("uyvy", PixelFormat::Uyvy),
    ("yuyv", PixelFormat::Yuyv),
    ("nv21", PixelFormat::Nv12),
    // These name no colors. They come from OpenCV, whose order is BGR.
    ("8uc1", PixelFormat::Gray8),
    ("8uc3", PixelFormat::Bgr8),
    ("8uc4", PixelFormat::Bgra8),
    ("16uc1", PixelFormat::Gray16),
];

fn format_named(encoding: &str) -> Option<PixelFormat> {
    ENCODINGS.iter().find(|(name, _)| encoding.eq_ignore_ascii_case(name)).map(|&(_, format)| format)
}

/// The 8-bit format that a 16-bit color or Bayer encoding is narrowed to.
fn narrowed_format(encoding: &str) -> Option<PixelFormat> {
    format_named(&encoding.replacen("16", "8", 1)).filter(|_| encoding.contains("16"))
}

impl Image {
    /// A frame as it is, without its padding.
    pub fn from_view(header: Header, view: ImageView) -> Self {
        let (encoding, _) =
            ENCODINGS.iter().find(|(_, format)| *format == view.format()).expect("each format has a name");
        let rows: Vec<&[u8]> = view.rows().collect();
        Self::packed(header, view.size(), encoding, view.format().pixel_bytes(), rows.concat())
    }

    /// An image whose rows have no padding.
    pub fn packed(header: Header, size: Size, encoding: &str, pixel_bytes: usize, data: Vec<u8>) -> Self {
        let [width, height, step] =
            [size.width, size.height, size.width * pixel_bytes].map(|value| value as u32);
        Self { header, height, width, encoding: encoding.to_owned(), is_bigendian: 0, step, data }
    }

    /// The frame that this message holds.
    pub fn into_frame(self) -> Result<vergence_core::Image> {
        let size = Size::new(self.width as usize, self.height as usize);
        if let Some(format) = format_named(&self.encoding) {
            return self.into_format(size, format);
        }
        let Some(format) = narrowed_format(&self.encoding) else {
            return Err(Error::Frame(format!(
                "the encoding {:?} is not supported; use mono, rgb, bgr, rgba, bgra or bayer with 8 or 16 bits, yuv422, yuv422_yuy2, nv12 or nv21",
                self.encoding
            )));
        };
        format.check(size)?;
        let sample = if self.is_bigendian == 0 { u16::from_le_bytes } else { u16::from_be_bytes };
        let bytes = self.unpadded(size.width * format.pixel_bytes() * 2, size.height)?;
        let samples: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| sample(*pair)).collect();
        vergence_core::Image::narrowed(&samples, size, format)
    }

    fn into_format(self, size: Size, format: PixelFormat) -> Result<vergence_core::Image> {
        format.check(size)?;
        let storage = format.storage(size);
        let swapped_from = match format {
            PixelFormat::Gray16 if self.is_bigendian != 0 => Some(0),
            // NV21 is NV12 with V before U.
            PixelFormat::Nv12 if self.encoding.eq_ignore_ascii_case("nv21") => Some(size.pixels()),
            _ => None,
        };
        let mut bytes = self.unpadded(storage.width, storage.height)?;
        if let Some(start) = swapped_from {
            bytes[start..].chunks_exact_mut(2).for_each(<[u8]>::reverse);
        }
        vergence_core::Image::new(bytes, size, format)
    }

    fn unpadded(self, row_bytes: usize, rows: usize) -> Result<Vec<u8>> {
        // Drivers get `step` wrong at times. Without padding there is only one way to read the data.
        if self.data.len() == row_bytes * rows {
            return Ok(self.data);
        }
        let step = self.step as usize;
        if step < row_bytes || self.data.len() < step * (rows - 1) + row_bytes {
            return Err(Error::Frame(format!(
                "its {} bytes do not make a {}x{} {} image with a step of {step}",
                self.data.len(),
                self.width,
                self.height,
                self.encoding
            )));
        }
        Ok(self.data.chunks(step).take(rows).map(|row| &row[..row_bytes]).collect::<Vec<_>>().concat())
    }
}

#[cfg(feature = "files")]
impl super::CompressedImage {
    /// Decodes it. `format` reads like `bayer_rggb8; png compressed`, or is only the codec's name.
    pub fn into_frame(self) -> Result<vergence_core::Image> {
        let format = self.format.to_lowercase();
        if ["h264", "h265", "hevc", "av1", "vp9"].iter().any(|codec| format.contains(codec)) {
            return Err(Error::Frame(format!(
                "its format is {:?}, a video codec; only JPEG, PNG and TIFF are read, so republish the topic as raw images",
                self.format
            )));
        }
        let frame = crate::files::picture::decode(&self.data, "its image")?;
        let (original, stored) = format.split_once(';').unwrap_or_default();
        // The publisher names the encoding that it converted to, if it converted.
        let converted =
            stored.split_once("compressed").map(|(_, name)| name.trim()).filter(|name| !name.is_empty());
        let encoding = converted.unwrap_or(original.trim());
        let mosaic =
            format_named(encoding).or(narrowed_format(encoding)).filter(|_| encoding.starts_with("bayer"));
        match (frame.format(), mosaic) {
            (PixelFormat::Gray8 | PixelFormat::Gray16, Some(order)) => frame.into_mosaic(order),
            // OpenCV's encoder takes BGR, so RGB that it was given comes back with red and blue exchanged.
            (PixelFormat::Rgb8, _)
                if encoding.starts_with("rgb") && (converted.is_some() || stored.contains("tiff")) =>
            {
                frame.relabeled(PixelFormat::Bgr8)
            }
            _ => Ok(frame),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: Size = Size::new(8, 8);

    fn message(encoding: &str, pixel: &[u8]) -> Image {
        Image::packed(Header::default(), SIZE, encoding, pixel.len(), pixel.repeat(SIZE.pixels()))
    }

    #[test]
    fn every_format_comes_back_as_it_went() {
        for (_, format) in ENCODINGS {
            let bytes: Vec<u8> = (0..=u8::MAX).take(format.storage(SIZE).pixels()).collect();
            let view = ImageView::new(&bytes, SIZE, format).unwrap();
            let frame = Image::from_view(Header::default(), view).into_frame().unwrap();
            assert_eq!((frame.format(), frame.bytes()), (format, &bytes[..]));
        }
    }

    #[test]
    fn byte_order_and_depth_are_undone() {
        let first = |image: Image| {
            image.into_frame().map(|frame| (frame.format(), frame.bytes()[..3].to_vec())).unwrap()
        };
        let big = |image| Image { is_bigendian: 1, ..image };
        assert_eq!(first(big(message("mono16", &[1, 2]))), (PixelFormat::Gray16, vec![2, 1, 2]));
        assert_eq!(first(message("bayer_gbrg16", &[0xf0, 0x0a])), (PixelFormat::BayerGbrg8, vec![0xaf; 3]));
        assert_eq!(
            first(big(message("bgr16", &[0xff, 0, 0x80, 0, 1, 0]))),
            (PixelFormat::Bgr8, vec![255, 128, 1])
        );

        let nv21 = Image { data: [[9; 64].as_slice(), &[1, 2].repeat(16)].concat(), ..message("nv21", &[0]) };
        assert_eq!(nv21.into_frame().unwrap().bytes()[63..66], [9, 2, 1]);
    }

    #[test]
    fn padding_is_dropped_and_missing_bytes_are_refused() {
        let padded = Image { step: 10, data: (0..80).collect(), ..message("mono8", &[0]) };
        assert_eq!(padded.clone().into_frame().unwrap().bytes()[7..9], [7, 10]);
        assert!(Image { data: vec![0; 77], ..padded.clone() }.into_frame().is_err());
        assert!(Image { width: u32::MAX, height: u32::MAX, ..padded }.into_frame().is_err());
        let error = message("32FC1", &[0; 4]).into_frame().unwrap_err();
        assert!(error.to_string().contains("\"32FC1\" is not supported"), "{error}");
    }

    #[test]
    #[cfg(feature = "files")]
    fn a_compressed_image_is_what_its_publisher_converted_it_to() {
        use PixelFormat::{BayerGrbg8, Bgr8, Gray8};
        use image::ColorType::{L8, L16, Rgb8};
        use image::DynamicImage;
        for (color, format, expected) in [
            (L8, "bayer_grbg8; png compressed ", BayerGrbg8),
            (L16, "bayer_grbg16; png compressed ", BayerGrbg8),
            (L8, "bayer_grbg8; jpeg compressed bayer_grbg8", BayerGrbg8),
            (L8, "bayer_grbg8; jpeg compressed mono8", Gray8),
            (L8, "bayer_rggb16; jpeg compressed mono8", Gray8),
            (L8, "png", Gray8),
            (Rgb8, "bayer_rggb8; jpeg compressed bgr8", PixelFormat::Rgb8),
            (Rgb8, "rgb8; jpeg compressed bgr8", PixelFormat::Rgb8),
            (Rgb8, "bgr8; jpeg compressed rgb8", Bgr8),
            (Rgb8, "rgb8; tiff compressed ", Bgr8),
        ] {
            let mut file = std::io::Cursor::new(Vec::new());
            DynamicImage::new(8, 8, color).write_to(&mut file, image::ImageFormat::Png).unwrap();
            let message = super::super::CompressedImage {
                format: format.into(),
                data: file.into_inner(),
                ..Default::default()
            };
            assert_eq!(message.into_frame().unwrap().format(), expected, "{format}");
        }
    }
}
