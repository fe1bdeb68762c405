//! A few words for each picture, which tell whether it is another's copy and whether the view has moved.

use bytemuck::{Pod, Zeroable};
use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Plan, Stage};
use vergence_core::image::{Plane, Rgba};

use crate::Size;

/// A picture has this many bands of rows, and each band this many places at which edges are looked for.
pub(super) const BANDS: usize = u32::BITS as usize;
/// An edge lies between two squares with this side, whose means have a quarter of a pixel's noise.
const SQUARE_PX: usize = 4;
/// The squares of an edge differ by this many levels of green, so that noise hardly ever turns it over.
const EDGE_LEVELS: i32 = 3;
/// 2³² over the golden ratio: odd, so that multiplying by it loses nothing, and with well mixed bits.
const SCRAMBLE: u32 = 0x9E37_79B9;
/// Enough for the hash to keep up with the memory.
const THREADS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Band {
    /// Of every byte.
    hash: u32,
    /// A bit for each place at which the picture gets brighter to the right, and for each at which it gets
    /// darker. Exposure changes neither.
    brighter: u32,
    darker: u32,
}

impl Band {
    pub fn edges(self) -> u32 {
        self.brighter | self.darker
    }

    /// The places at which both have an edge.
    pub fn shared(self, other: Self) -> u32 {
        self.edges() & other.edges()
    }

    /// The places at which they have opposite edges.
    pub fn turned(self, other: Self) -> u32 {
        self.brighter & other.darker | self.darker & other.brighter
    }

    fn of(raw: &Plane<u8>, rgb: &Plane<Rgba>, band: usize) -> Self {
        let rows = band * raw.size().height / BANDS..(band + 1) * raw.size().height / BANDS;
        let middle = |index: usize, length: usize| ((2 * index + 1) * length / (2 * BANDS)) as isize;
        let square = |x: isize| -> i32 {
            let y = middle(band, rgb.size().height);
            let green = |i| rgb.clamped(x + (i % SQUARE_PX) as isize, y + (i / SQUARE_PX) as isize)[1];
            (0..SQUARE_PX * SQUARE_PX).map(|i| i32::from(green(i))).sum()
        };
        let hash = rows.map(|y| row_hash(raw.row(y), y)).fold(0, u32::wrapping_add);
        let mut found = Self { hash, brighter: 0, darker: 0 };
        for place in 0..BANDS {
            let x = middle(place, rgb.size().width);
            let rise = (square(x) - square(x - SQUARE_PX as isize)) / (SQUARE_PX * SQUARE_PX) as i32;
            found.brighter |= u32::from(rise >= EDGE_LEVELS) << place;
            found.darker |= u32::from(rise <= -EDGE_LEVELS) << place;
        }
        found
    }
}

/// A sum over the row's words, each mixed with its place. The last word is filled up with zeros.
fn row_hash(row: &[u8], y: usize) -> u32 {
    let mix = |x: usize, word: [u8; 4]| {
        let place = ((y << 16) + x) as u32;
        let mixed = (u32::from_le_bytes(word) ^ place.wrapping_mul(SCRAMBLE)).wrapping_mul(SCRAMBLE);
        mixed ^ mixed >> 15
    };
    let (words, rest) = row.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0)));
    let start = last.map_or(0, |word| mix(words.len(), word));
    words.iter().enumerate().fold(start, |sum, (x, word)| sum.wrapping_add(mix(x, *word)))
}

/// The bands of the left picture in the first column, and those of the right one in the second.
pub(super) fn add(plan: &mut Plan, raw: [Buf<u8>; 2], rgb: [Buf<Rgba>; 2]) -> Buf<Band> {
    let bands = plan.buffer("fingerprints", Size::new(2, BANDS));
    let reads = [raw[0].id, raw[1].id, rgb[0].id, rgb[1].id];
    plan.push("guard fingerprints", Fingerprints { raw, rgb, bands }, &reads, &[bands.id]);
    bands
}

pub(super) fn define(launch: &mut Launch) -> &mut Launch {
    launch.define("BANDS", BANDS).define("SQUARE", SQUARE_PX).define("EDGE_LEVELS", EDGE_LEVELS);
    launch.define("SCRAMBLE", SCRAMBLE).define("THREADS", THREADS)
}

struct Fingerprints {
    raw: [Buf<u8>; 2],
    rgb: [Buf<Rgba>; 2],
    bands: Buf<Band>,
}

impl Stage for Fingerprints {
    fn reference(&self, memory: &Memory) {
        let (raw, rgb) = (self.raw.map(|raw| memory.read(raw)), self.rgb.map(|rgb| memory.read(rgb)));
        let (raw, rgb) = ([&*raw[0], &*raw[1]], [&*rgb[0], &*rgb[1]]);
        memory.write(self.bands).par_fill_with(|side, band| Band::of(raw[side], rgb[side], band));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let Self { raw, rgb, bands } = *self;
        let launch = super::launch(kernels, "guard_fingerprints").shape([2, BANDS, 1], [THREADS, 1, 1]);
        launch.input(raw[0]).input(raw[1]).input(rgb[0]).input(rgb[1]).output(bands);
    }
}
