//! Image files.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use ::image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use crate::{Error, Image, PixelFormat, Result, Size};

const FORMATS: &str = "PNG, JPEG, TIFF, BMP or PNM";
/// Keeps a file that only starts like a JPEG from being read into memory whole.
const MOST_JPEG_BYTES: u64 = 128 << 20;
/// Even a blank JPEG spends a bit on each block of 8×8 pixels.
const MOST_JPEG_PIXELS_PER_BYTE: usize = 8 * 64;

/// Reads an image file, whose kind is told by its content. Gray stays gray, at 8 or 16 bits, and
/// everything else becomes RGB.
pub(crate) fn read(path: &Path) -> Result<Image> {
    read_dynamic(path)?.try_into()
}

/// Reads one of a recording's frames, which must be like the others.
pub(super) fn read_as(path: &Path, size: Size, format: PixelFormat) -> Result<Image> {
    let image = read_dynamic(path)?;
    let is_8_bit = image.color().bytes_per_pixel() == image.color().channel_count();
    // Tools that shrink PNG files save a color image as gray when it happens to have no color.
    let image = Image::try_from(match format {
        PixelFormat::Rgb8 if is_8_bit => DynamicImage::from(image.into_rgb8()),
        PixelFormat::Gray8 if is_8_bit => DynamicImage::from(image.into_luma8()),
        _ => image,
    })?;
    if (image.size(), image.format()) != (size, format) {
        let problem = format!(
            "is a {image:?}, but the recording's frames are {size} {format:?}; all must have the same size and format"
        );
        return Err(Error::file(path, problem));
    }
    Ok(image)
}

/// As [`read`], for code that works with the `image` crate.
pub(crate) fn read_dynamic(path: &Path) -> Result<DynamicImage> {
    decode_from(open(path)?).map_err(|problem| Error::file(path, problem))
}

/// Decodes an image file in memory, as [`read`] does. Errors call it `name`.
pub(crate) fn decode(bytes: &[u8], name: &str) -> Result<Image> {
    decode_from(Cursor::new(bytes)).map_err(|problem| Error::Frame(format!("{name}: {problem}")))?.try_into()
}

/// The size and format that [`read`] would give, from the file's header alone.
pub(super) fn header(path: &Path) -> Result<(Size, PixelFormat)> {
    let read = |file| {
        let decoder = guess_format(file)?.into_decoder().map_err(explain)?;
        let color = decoder.color_type();
        let format = match (color.has_color(), color.bytes_per_pixel() / color.channel_count()) {
            (true, _) => PixelFormat::Rgb8,
            (false, 1) => PixelFormat::Gray8,
            (false, _) => PixelFormat::Gray16,
        };
        Ok((checked_size(&decoder)?, format))
    };
    read(open(path)?).map_err(|problem: String| Error::file(path, problem))
}

/// Whether the file is a still image, by its name or else by its first bytes.
pub(super) fn is_picture(path: &Path) -> bool {
    has_picture_name(path)
        || open(path).is_ok_and(|file| {
            // A Motion JPEG stream starts like one JPEG.
            let is_stream = super::listing::has_extension(path, &["mjpg", "mjpeg"]);
            !is_stream
                && guess_format(file)
                    .is_ok_and(|reader| reader.format().is_some_and(|format| format.reading_enabled()))
        })
}

pub(super) fn has_picture_name(path: &Path) -> bool {
    super::listing::has_extension(
        path,
        &["png", "jpg", "jpeg", "tif", "tiff", "bmp", "pgm", "ppm", "pnm", "webp"],
    )
}

fn open(path: &Path) -> Result<BufReader<File>> {
    let unreadable = |cause| Error::file(path, format!("cannot be read: {cause}; check the path"));
    // Opening a pipe would wait for a writer.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Error::file(path, format!("is not a file; give a {FORMATS} image")));
    }
    File::open(path).map(BufReader::new).map_err(unreadable)
}

fn guess_format<R: BufRead + Seek>(file: R) -> Result<ImageReader<R>, String> {
    ImageReader::new(file).with_guessed_format().map_err(|cause| format!("cannot be read: {cause}"))
}

fn decode_from(file: impl BufRead + Seek) -> Result<DynamicImage, String> {
    let reader = guess_format(file)?;
    if reader.format() == Some(ImageFormat::Jpeg) {
        return decode_jpeg(reader.into_inner());
    }
    let decoder = reader.into_decoder().map_err(explain)?;
    checked_size(&decoder)?;
    DynamicImage::from_decoder(decoder).map_err(explain)
}

/// The JPEG decoder fills in whatever a file lacks with gray and says nothing, hence the checks.
fn decode_jpeg(file: impl Read) -> Result<DynamicImage, String> {
    let mut bytes = Vec::new();
    file.take(MOST_JPEG_BYTES).read_to_end(&mut bytes).map_err(|cause| format!("cannot be read: {cause}"))?;
    let decoder =
        ImageReader::with_format(Cursor::new(&bytes), ImageFormat::Jpeg).into_decoder().map_err(explain)?;
    let size = checked_size(&decoder)?;
    if !reaches_end_of_image(&bytes) || size.pixels() / MOST_JPEG_PIXELS_PER_BYTE > bytes.len() {
        return Err(format!("is cut short: it lacks part of its {size} pixels; copy it again"));
    }
    DynamicImage::from_decoder(decoder).map_err(explain)
}

/// Steps over the segments before the first scan, where a thumbnail has an end marker of its own.
pub(crate) fn reaches_end_of_image(mut jpeg: &[u8]) -> bool {
    const START_OF_IMAGE: u8 = 0xD8;
    const END_OF_IMAGE: u8 = 0xD9;
    const START_OF_SCAN: u8 = 0xDA;
    loop {
        jpeg = match jpeg {
            [] => return false,
            [0xFF, START_OF_SCAN, scans @ ..] => {
                return scans.windows(2).any(|pair| pair == [0xFF, END_OF_IMAGE]);
            }
            [0xFF, 0xC0..=0xFE, high, low, ..] if jpeg[1] != START_OF_IMAGE => {
                jpeg.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, rest @ ..] => rest,
        };
    }
}

fn checked_size(decoder: &impl ImageDecoder) -> Result<Size, String> {
    let (width, height) = decoder.dimensions();
    Size::new(width as usize, height as usize).check().map_err(|refusal| refusal.to_string())
}

fn explain(error: ImageError) -> String {
    match error {
        ImageError::Unsupported(cause) => {
            format!("is not an image that can be read ({cause}); convert it to {FORMATS}")
        }
        ImageError::Limits(_) => format!(
            "claims a size that is not supported; an image may have {} megapixels at most",
            Size::MAX_PIXELS / 1_000_000
        ),
        cause => format!("is damaged or cut short ({}); copy it again", cause.to_string().trim()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(format: ImageFormat) -> Vec<u8> {
        let image = ::image::GrayImage::from_fn(64, 64, |x, y| [(x * y * 37) as u8].into());
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused_in_every_format() {
        for format in
            [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Bmp, ImageFormat::Tiff, ImageFormat::Pnm]
        {
            let bytes = encoded(format);
            assert_eq!(decode(&bytes, "whole").unwrap().size(), Size::new(64, 64));
            let error = decode(&bytes[..bytes.len() * 3 / 4], "cut").unwrap_err().to_string();
            assert!(error.contains("cut short"), "{format:?}: {error}");
        }
    }

    #[test]
    fn a_header_that_claims_too_much_is_refused() {
        assert!(decode(b"P5 16000 16000 255 ", "huge").unwrap_err().to_string().contains("megapixels"));
        let mut jpeg = encoded(ImageFormat::Jpeg);
        let frame_header = jpeg.windows(2).position(|pair| pair == [0xFF, 0xC0]).unwrap();
        jpeg[frame_header + 5..][..4].copy_from_slice(&[0x1F, 0, 0x1F, 0]);
        assert!(decode(&jpeg, "hollow").unwrap_err().to_string().contains("7936x7936"));
    }
}
