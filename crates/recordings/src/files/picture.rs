//! Image files.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use ::image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use vergence_core::image::{gray_of, jpeg};
use vergence_core::{Error, Image, PixelFormat, Result, Size};

use super::{measured, photograph};

/// A frame takes a few reads of this size, and hundreds of the default one.
const READ_BYTES: usize = 120 << 10;
const FORMATS: &str = "PNG, JPEG, TIFF, BMP or PNM";
/// Keeps a file that only starts like a JPEG from being read into memory whole.
pub(super) const MOST_JPEG_BYTES: u64 = 128 << 20;

/// Reads an image file, whose kind is told by its content. Gray stays gray, at 8 or 16 bits, and
/// everything else becomes RGB.
pub fn read(path: &Path) -> Result<Image> {
    decode_from(open(path)?).map_err(|problem| Error::file(path, problem))
}

/// Makes the `image` from `path` like its recording's other frames, or refuses it.
pub(super) fn conform(image: Image, path: &Path, size: Size, format: PixelFormat) -> Result<Image> {
    // Tools that shrink PNG files save a color image as gray when it happens to have no color.
    let bytes: Vec<u8> = match (image.format(), format) {
        (found, _) if (image.size(), found) == (size, format) => return Ok(image),
        (PixelFormat::Gray8, PixelFormat::Rgb8) if image.size() == size => {
            image.bytes().iter().flat_map(|&gray| [gray; 3]).collect()
        }
        (PixelFormat::Rgb8, PixelFormat::Gray8) if image.size() == size => {
            image.bytes().as_chunks().0.iter().map(|&[r, g, b]| gray_of([r, g, b, 255])).collect()
        }
        _ => {
            let problem = format!(
                "is a {image:?}, but the recording's frames are {size} {format:?}; all must have the same size and format"
            );
            return Err(Error::file(path, problem));
        }
    };
    Image::new(bytes, size, format)
}

/// Decodes an image file in memory, as [`read`] does. Errors call it `name`.
pub(crate) fn decode(bytes: &[u8], name: &str) -> Result<Image> {
    decode_from(Cursor::new(bytes)).map_err(|problem| Error::Frame(format!("{name}: {problem}")))
}

/// The size and format that [`read`] would give, from the file's header where that tells them.
pub(super) fn header(path: &Path) -> Result<(Size, PixelFormat)> {
    let from_header = |file| {
        let decoder = guess_format(file).ok()?.into_decoder().ok()?;
        let color = decoder.color_type();
        let format = match (color.has_color(), color.bytes_per_pixel() / color.channel_count()) {
            (true, _) => PixelFormat::Rgb8,
            (false, 1) => PixelFormat::Gray8,
            (false, _) => PixelFormat::Gray16,
        };
        Some((checked_size(&decoder).ok()?, format))
    };
    from_header(open(path)?).map_or_else(|| read(path).map(|image| (image.size(), image.format())), Ok)
}

/// A file's first bytes.
pub(super) fn head(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .take(most_bytes)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::file(path, unreadable(cause)))?;
    Ok(bytes)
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
    ) || super::listing::has_extension(path, &photograph::EXTENSIONS)
}

fn open(path: &Path) -> Result<BufReader<File>> {
    let unreadable = |cause| Error::file(path, format!("cannot be read: {cause}; check the path"));
    // Opening a pipe would wait for a writer.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Error::file(path, format!("is not a file; give a {FORMATS} image")));
    }
    File::open(path).map(|file| BufReader::with_capacity(READ_BYTES, file)).map_err(unreadable)
}

fn guess_format<R: BufRead + Seek>(file: R) -> Result<ImageReader<R>, String> {
    ImageReader::new(file).with_guessed_format().map_err(unreadable)
}

fn unreadable(cause: std::io::Error) -> String {
    format!("cannot be read: {cause}")
}

pub(super) fn decode_from(mut file: impl BufRead + Seek) -> Result<Image, String> {
    let reader = guess_format(&mut file)?;
    if reader.format() == Some(ImageFormat::Jpeg) {
        let mut bytes = Vec::new();
        reader.into_inner().take(MOST_JPEG_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        return jpeg::decode(&bytes).map_err(|problem| format!("{problem}; copy or save it again"));
    }
    let refusal = match reader.into_decoder() {
        Ok(decoder) => {
            checked_size(&decoder)?;
            let image = DynamicImage::from_decoder(decoder).map_err(explain)?;
            return image.try_into().map_err(|refusal: Error| refusal.to_string());
        }
        Err(refusal) => refusal,
    };
    file.rewind().map_err(unreadable)?;
    measured::decode(file).ok_or_else(|| explain(refusal))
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
    fn floats_from_0_to_255_are_neither_white_nor_refused() {
        use tiff::encoder::TiffEncoder;
        use tiff::encoder::colortype::{ColorType, Gray32Float, Gray64Float, RGB32Float, RGBA32Float};
        fn first_bytes<C: ColorType<Inner: From<u8>>>() -> Vec<u8>
        where
            [C::Inner]: tiff::encoder::TiffValue,
        {
            let samples: Vec<C::Inner> =
                (0..=255).flat_map(|byte| C::BITS_PER_SAMPLE.iter().map(move |_| byte.into())).collect();
            let mut file = Cursor::new(Vec::new());
            TiffEncoder::new(&mut file).unwrap().write_image::<C>(16, 16, &samples).unwrap();
            let image = decode(file.get_ref(), "floats").unwrap();
            image.bytes().iter().copied().step_by(image.format().pixel_bytes()).collect()
        }
        for bytes in [
            first_bytes::<Gray32Float>(),
            first_bytes::<Gray64Float>(),
            first_bytes::<RGB32Float>(),
            first_bytes::<RGBA32Float>(),
        ] {
            assert!(bytes.into_iter().eq(0..=255));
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
