//! Stereo photographs, which hold both views and say how: MPO (CIPA DC-007), JPS, and PNG's `sTER` or PNS.

use std::path::{Path, PathBuf};

use vergence_core::source::Side;
use vergence_core::{Error, Image, Result, Size};

use super::listing::{Listing, has_extension};
use super::stills::Stills;
use super::{Beside, Found, Frames, near, picture};
use crate::pairing::gather;

pub(super) const EXTENSIONS: [&str; 3] = ["mpo", "jps", "pns"];
/// What describes the views follows the other metadata, whose segments have up to 64 KiB each.
const HEAD_BYTES: u64 = 1 << 20;

/// The recording of one photograph, or `None` if the file is none.
pub(super) fn of_file(file: &Path) -> Option<Found> {
    is_photograph(file).then(|| recording(vec![file.to_owned()], near(file)))
}

/// The photographs in a folder. Cameras save a plain JPEG beside each, which is passed over.
pub(super) fn in_folder(folder: &Listing) -> Option<Result<Found>> {
    let mut files = folder.pictures.clone();
    if files.iter().any(|file| has_extension(file, &EXTENSIONS)) {
        files.retain(|file| has_extension(file, &EXTENSIONS));
    }
    is_photograph(files.first()?).then(|| Ok(recording(files, Beside::Among(folder.others.clone()))))
}

/// Whether the input is a photograph, or a folder of them, so that no flag needs to say where the views lie.
pub(crate) fn is_given(inputs: &[PathBuf]) -> bool {
    let [input] = inputs else { return false };
    is_photograph(input) || Listing::of(input).is_ok_and(|folder| in_folder(&folder).is_some())
}

fn recording(files: Vec<PathBuf>, calibration: Beside) -> Found {
    let stills = Stills::named(files);
    let views = [Side::Left, Side::Right].map(|side| Stills { view: Some(side), ..stills.clone() });
    Found::of("stereo photographs", Frames::Stills(views), calibration)
}

/// By its name too, so that one which cannot be used is reported as such.
fn is_photograph(path: &Path) -> bool {
    picture::head(path, HEAD_BYTES)
        .is_ok_and(|head| has_extension(path, &EXTENSIONS) || views(&head, path).is_some())
}

/// One view of a photograph.
pub fn read(path: &Path, side: Side) -> Result<Image> {
    let bytes = picture::head(path, picture::MOST_JPEG_BYTES)?;
    view(&bytes, path, side).map_err(|problem| Error::file(path, problem))
}

pub(crate) fn view(bytes: &[u8], path: &Path, side: Side) -> Result<Image, String> {
    let decode = |bytes| picture::decode_from(std::io::Cursor::new(bytes));
    let nth = usize::from(side == Side::Right);
    match views(bytes, path)
        .ok_or("is no MPO, JPS or PNS photograph with two views; give a left and a right image")?
    {
        Views::Apart(starts) => decode(
            bytes
                .get(starts[nth]..)
                .filter(|rest| !rest.is_empty())
                .ok_or("is an MPO file that is cut short; copy it again")?,
        ),
        Views::Joined { packing, left_first } => {
            packing.cut(&decode(bytes)?, if left_first { nth } else { 1 - nth })
        }
    }
}

/// Where a photograph has its views.
enum Views {
    /// Where the left and the right JPEG start.
    Apart([usize; 2]),
    Joined {
        packing: Packing,
        left_first: bool,
    },
}

#[derive(Clone, Copy)]
enum Packing {
    /// With so many columns between the views.
    SideBySide(usize),
    /// Side by side, with the second view at a multiple of eight columns.
    Aligned,
    /// With so many rows between the views.
    Stacked(usize),
    AlternateRows,
}

impl Packing {
    fn cut(self, both: &Image, nth: usize) -> Result<Image, String> {
        let Size { width, height } = both.size();
        let half = |length: usize, gap| length.saturating_sub(gap) / 2;
        let (size, row_step) = match self {
            Self::SideBySide(gap) => (Size::new(half(width, gap), height), 1),
            Self::Aligned => (Size::new(half(width, width.next_multiple_of(16) - width), height), 1),
            Self::Stacked(gap) => (Size::new(width, half(height, gap)), 1),
            Self::AlternateRows => (Size::new(width, height / 2), 2),
        };
        let (x, y) =
            (nth * (width - size.width), if row_step == 2 { nth } else { nth * (height - size.height) });
        let pixel_bytes = both.format().pixel_bytes();
        let rows = both.view().rows().skip(y).step_by(row_step).take(size.height);
        let rows = rows.map(|row| &row[x * pixel_bytes..][..size.width * pixel_bytes]);
        gather(rows, size, both.format(), None).map_err(|refusal| refusal.to_string())
    }
}

/// `bytes` need only be the file's head.
fn views(bytes: &[u8], path: &Path) -> Option<Views> {
    if let Some(descriptor) = segment(bytes, b"_JPSJPS_") {
        return jps(&bytes[descriptor..]);
    }
    // Where nothing else is said, they are made for crossed eyes.
    let crossed = Views::Joined { packing: Packing::SideBySide(0), left_first: false };
    (mpo(bytes, has_extension(path, &["mpo"])).or_else(|| stereo_png(bytes))).or(has_extension(
        path,
        &["jps", "pns"],
    )
    .then_some(crossed))
}

/// Where the contents of a JPEG's application segment start, after its `name`.
fn segment(jpeg: &[u8], name: &[u8]) -> Option<usize> {
    const START_OF_SCAN: u8 = 0xDA;
    let mut at = jpeg.starts_with(b"\xff\xd8").then_some(2)?;
    loop {
        at += match *jpeg.get(at..)? {
            [0xFF, 0xFF, ..] => 1,
            [0xFF, 0xE0..=0xEF, _, _, ref contents @ ..] if contents.starts_with(name) => {
                return Some(at + 4 + name.len());
            }
            [0xFF, marker, high, low, ..] if marker != START_OF_SCAN => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => return None,
        };
    }
}

fn jps(descriptor: &[u8]) -> Option<Views> {
    const STEREO: u8 = 1;
    const LEFT_FIRST: u8 = 4;
    let [_, _, gap, flags, layout, STEREO, ..] = *descriptor else { return None };
    let packing = match layout {
        1 => Packing::AlternateRows,
        2 => Packing::SideBySide(gap.into()),
        3 => Packing::Stacked(gap.into()),
        // An anaglyph has only some colors of each view.
        _ => return None,
    };
    Some(Views::Joined { packing, left_first: flags & LEFT_FIRST != 0 })
}

fn stereo_png(png: &[u8]) -> Option<Views> {
    let mut chunks = png.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
    loop {
        let (length, rest) = chunks.split_first_chunk()?;
        chunks = match rest.split_first_chunk()? {
            (b"sTER", [mode, ..]) => {
                return Some(Views::Joined { packing: Packing::Aligned, left_first: *mode == 1 });
            }
            (b"IDAT", _) => return None,
            (_, rest) => rest.get(u32::from_be_bytes(*length) as usize + size_of::<u32>()..)?,
        };
    }
}

/// The two leftmost viewpoints. Phones put previews and gain maps in the same kind of index, so unless the
/// file `is_named` an MPO, only pictures that are marked as stereo views count.
fn mpo(bytes: &[u8], is_named: bool) -> Option<Views> {
    const ENTRIES: usize = 0xB002;
    const ENTRY_BYTES: usize = 16;
    const VIEWPOINT: usize = 0xB101;
    const STEREO: usize = 0x02_0002;
    /// Undefined, multi-angle and primary pictures.
    const UNMARKED: [usize; 3] = [0, 0x02_0003, 0x03_0000];

    let index = Directories::of(bytes)?;
    let (length, first) = index.tag(ENTRIES)?;
    let mut pictures = Vec::new();
    for (position, at) in (1..).zip((first..first + length.min(u16::MAX.into())).step_by(ENTRY_BYTES)) {
        let (kind, offset) = (index.number(at, 4)? & 0xFF_FFFF, index.number(at + 8, 4)?);
        let start = if offset == 0 { 0 } else { index.start + offset };
        let viewpoint =
            bytes.get(start..).and_then(Directories::of).and_then(|own| Some(own.tag(VIEWPOINT)?.1));
        // Viewpoints count from 1 at the left. Number 0 is a composite.
        if viewpoint != Some(0) && (kind == STEREO || is_named && UNMARKED.contains(&kind)) {
            pictures.push((kind != STEREO, viewpoint.unwrap_or(position), viewpoint.is_none(), start));
        }
    }
    pictures.sort_unstable();
    Some(Views::Apart(pictures.first_chunk()?.map(|(.., start)| start)))
}

/// A JPEG's multi-picture segment, which is laid out as a TIFF file.
struct Directories<'a> {
    jpeg: &'a [u8],
    /// What its offsets count from.
    start: usize,
}

impl<'a> Directories<'a> {
    fn of(jpeg: &'a [u8]) -> Option<Self> {
        Some(Self { jpeg, start: segment(jpeg, b"MPF\0")? })
    }

    fn number(&self, at: usize, length: usize) -> Option<usize> {
        let bytes = self.jpeg.get(self.start + at..)?.get(..length)?.iter();
        let append = |number, byte: &u8| number << 8 | usize::from(*byte);
        Some(if self.jpeg[self.start] == b'M' { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    }

    /// A tag's count, and its value or where that lies. The first picture has two directories.
    fn tag(&self, wanted: usize) -> Option<(usize, usize)> {
        const TAG_BYTES: usize = 12;
        let mut link = 4;
        for _ in 0..2 {
            let directory = self.number(link, 4).filter(|at| *at != 0)?;
            link = directory + 2 + self.number(directory, 2)? * TAG_BYTES;
            let mut tags = (directory + 2..link).step_by(TAG_BYTES);
            if let Some(at) = tags.find(|at| self.number(*at, 2) == Some(wanted)) {
                return self.number(at + 4, 4).zip(self.number(at + 8, 4));
            }
        }
        None
    }
}
