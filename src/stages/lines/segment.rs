//! Color segmentation: Luv is reduced to the working size, and looked up in the color map.

use std::sync::{Arc, LazyLock};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_compute::simd::{Simd, vectorized};
use vergence_core::image::Plane;

use super::ColorMap;
use super::scene::{Lanes, MOST_LANES};
use crate::Size;
use crate::stages::luv::{Luv, STEP, ZERO};

/// Lines are sought in an image of about this many pixels, so that one map fits every resolution.
const WORKING_PIXELS: usize = 640 * 480;

/// The byte of `a`, `b` or `odds` that means zero.
pub(crate) const NEUTRAL: u8 = 128;
/// The `paint` of a color that is surely paint. It adds to the tone when ridges are sought.
pub(crate) const FULL_PAINT: u8 = 48;
/// The `ground` of a color that is surely ground.
pub(crate) const FULL_GROUND: u8 = 64;

/// The tone is this times the logarithm of L* + 16, so that exposure and shade only shift it.
const TONE_SCALE: f64 = 128.0;
/// `a` and `b` are this times u* and v* over L* + 16, so that exposure and shade hardly change them.
const CHROMA_SCALE: f64 = 64.0;

/// The lookup table: a column for every second `a`, and a row for every second `b` in each of 16 tones.
pub(crate) const LOOKUP_SIZE: Size = Size::new(128, 128 * 16);

/// What the color map says of a color: its `paint`, `ground` and `odds`, and a spare byte.
pub(crate) type Verdict = [u8; 4];

/// What is known of one place. Every field can be averaged.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Look {
    pub tone: u8,
    pub paint: u8,
    /// Green to red.
    pub a: u8,
    /// Blue to yellow.
    pub b: u8,
    pub ground: u8,
    /// The nearest prototype's log odds of being paint, in points.
    pub odds: u8,
    /// The sizes of the tone's gradient across and down. The pyramid fills them in.
    pub edges: [u8; 2],
}

impl Look {
    /// How far the color lies toward green and yellow, as grass does.
    #[inline(always)]
    pub fn greenness(self) -> i32 {
        i32::from(self.b) - i32::from(self.a)
    }
}

/// By the byte of L: the tone, and 2^12 times the `a` and `b` of a half step of u and a quarter step of v.
static TONES: LazyLock<Arc<Plane<[i16; 4]>>> = LazyLock::new(|| {
    Arc::new(Plane::from_fn(Size::new(256, 1), |byte, _| {
        let lifted = byte as f64 * STEP[0] + 16.0;
        let gain = 4096.0 * CHROMA_SCALE / lifted;
        [TONE_SCALE * libm::log(lifted / 16.0), gain * STEP[1] / 2.0, gain * STEP[2] / 4.0, 0.0]
            .map(|v| v.round() as i16)
    }))
});

/// The zeros of u and v, in half and quarter steps.
const CHROMA_ZERO: [i32; 2] = [(-2.0 * ZERO[1] / STEP[1]) as i32, (-4.0 * ZERO[2] / STEP[2]) as i32];

/// How many pixels, each way, make one pixel of the working image.
pub(crate) fn reduction(size: Size) -> usize {
    ((size.pixels() as f64 / WORKING_PIXELS as f64).sqrt() + 0.4).max(1.0) as usize
}

/// The size of the working image.
pub(crate) fn working_size(size: Size) -> Size {
    let factor = reduction(size);
    Size::new(size.width.div_ceil(factor), size.height.div_ceil(factor))
}

/// The rounded mean of the pixels that make one pixel of the working image.
#[inline(always)]
pub(crate) fn reduce(luv: &Plane<Luv>, factor: usize, x: usize, y: usize) -> Luv {
    if factor == 1 {
        return luv[(x, y)];
    }
    let mut sums = [0_u32; 4];
    for y in y * factor..(y + 1) * factor {
        for x in x * factor..(x + 1) * factor {
            let pixel = luv.clamped(x as isize, y as isize);
            sums.iter_mut().zip(pixel).for_each(|(sum, byte)| *sum += u32::from(byte));
        }
    }
    let count = (factor * factor) as u32;
    sums.map(|sum| ((sum + count / 2) / count) as u8)
}

/// A color's tone, `a` and `b`.
#[inline(always)]
fn normalize(tones: &[[i16; 4]], [l, u, v, _]: Luv) -> [u8; 3] {
    let [tone, gain_u, gain_v, _] = tones[usize::from(l)];
    let scale = |steps: i32, gain: i16| {
        (((steps * i32::from(gain) + 2048) >> 12) + i32::from(NEUTRAL)).clamp(0, 255) as u8
    };
    [
        tone as u8,
        scale(2 * i32::from(u) - CHROMA_ZERO[0], gain_u),
        scale(4 * i32::from(v) - CHROMA_ZERO[1], gain_v),
    ]
}

#[inline(always)]
fn cell([tone, a, b]: [u8; 3]) -> (usize, usize) {
    (a as usize / 2, tone as usize / 16 * LOOKUP_SIZE.width + b as usize / 2)
}

/// Where a color lies in the lookup table.
pub(crate) fn cell_of(color: Luv) -> (usize, usize) {
    cell(normalize(TONES.as_slice(), color))
}

/// The `a` and `b` at the center of a cell of the lookup table.
pub(crate) fn cell_chroma(x: usize, y: usize) -> [f32; 2] {
    [x, y % LOOKUP_SIZE.width].map(|index| 2.0 * index as f32 + 0.5 - f32::from(NEUTRAL))
}

/// The L* at the center of the cells in a row of the lookup table, and the u* or v* of one unit of chroma there.
pub(crate) fn row_lightness(y: usize) -> (f32, f32) {
    let lifted = 16.0 * libm::exp((y / LOOKUP_SIZE.width * 16 + 8) as f64 / TONE_SCALE);
    ((lifted - 16.0) as f32, (lifted / CHROMA_SCALE) as f32)
}

/// Looks a color up. What rectification left blank is neither paint nor ground.
#[inline(always)]
pub(crate) fn look(color: Luv, lookup: &Plane<Verdict>) -> Look {
    let [tone, a, b] = normalize(TONES.as_slice(), color);
    let [paint, ground, odds, _] =
        if color[3] == u8::MAX { lookup[cell([tone, a, b])] } else { [0, 0, NEUTRAL, 0] };
    Look { tone, paint, a, b, ground, odds, edges: [0; 2] }
}

/// [`look`], in vectors.
#[inline(always)]
fn look_all<S: Simd>(
    simd: S,
    colors: [i32; MOST_LANES],
    tones: &[[i16; 4]],
    lookup: &Plane<Verdict>,
) -> [Look; MOST_LANES] {
    let (tones, lookup) = (bytemuck::cast_slice(tones), bytemuck::cast_slice(lookup.as_slice()));
    let (mut words, neutral, side) = ([[0; MOST_LANES]; 2], i32::from(NEUTRAL), LOOKUP_SIZE.width as i32);
    for at in (0..MOST_LANES).step_by(Lanes::<S>::LANES) {
        let color = Lanes::load(simd, &colors[at..]);
        let (first, second) = (((color & 255) * 8).gather(tones), ((color & 255) * 8 + 2).gather(tones));
        let a = (((((color >> 8 & 255) * 2 - CHROMA_ZERO[0]) * (first >> 16) + 2048) >> 12) + neutral)
            .clamp(0, 255);
        let b = (((((color >> 16 & 255) * 4 - CHROMA_ZERO[1]) * (second >> 16) + 2048) >> 12) + neutral)
            .clamp(0, 255);
        let found = (((((first & 255) >> 4) * side + (b >> 1)) * side + (a >> 1)) * 4).gather(lookup);
        let verdict = ((color >> 24 & 255) - 255).is_negative().select(color.all(neutral << 16), found);
        ((first & 255) + (verdict & 255) * 0x100 + a * 0x1_0000 + b * 0x100_0000).store(&mut words[0][at..]);
        (verdict >> 8 & 0xffff).store(&mut words[1][at..]);
    }
    let mut looks = [[0; 2]; MOST_LANES];
    for (at, look) in looks.iter_mut().enumerate() {
        *look = [words[0][at], words[1][at]];
    }
    bytemuck::cast(looks)
}

#[derive(Clone, Copy)]
struct Segment {
    luv: Buf<Luv>,
    tones: Buf<[i16; 4]>,
    lookup: Buf<Verdict>,
    looks: Buf<Look>,
    tone: Buf<u8>,
}

/// Appends the stage. It returns the looks, and their tones alone.
pub(super) fn add(plan: &mut Plan, luv: Buf<Luv>, map: &ColorMap) -> (Buf<Look>, Buf<u8>) {
    let (size, map) = (working_size(luv.size), map.clone());
    let tones = plan.table("tones", Size::new(256, 1), || TONES.clone());
    let lookup = plan.table("color lookup", LOOKUP_SIZE, move || map.lookup());
    let (looks, tone) = (plan.buffer("looks", size), plan.buffer("tone", size));
    let stage = Segment { luv, tones, lookup, looks, tone };
    plan.push("segment", stage, &[luv.id, tones.id, lookup.id], &[looks.id, tone.id]);
    (looks, tone)
}

impl Stage for Segment {
    fn reference(&self, memory: &Memory) {
        let (luv, lookup, mut looks) =
            (memory.read(self.luv), memory.read(self.lookup), memory.write(self.looks));
        let factor = reduction(luv.size());
        looks.fill_with(|x, y| look(reduce(&luv, factor, x, y), &lookup));
        memory.write(self.tone).fill_with(|x, y| looks[(x, y)].tone);
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = super::launch(kernels, "segment").cover(self.looks.size);
        launch.input(self.luv).input(self.tones).input(self.lookup).output(self.looks).output(self.tone);
        launch.value(reduction(self.luv.size) as i32).value(CHROMA_ZERO[0]).value(CHROMA_ZERO[1]);
    }

    fn cpu(&self) -> Option<Worker> {
        let (stage, factor) = (*self, reduction(self.luv.size));
        Some(Box::new(move |memory| {
            let (luv, lookup) = (&*memory.read(stage.luv), &*memory.read(stage.lookup));
            let looks = &mut *memory.write(stage.looks);
            let (mut tone, tones, width) =
                (memory.write(stage.tone), &TONES.as_slice()[..256], stage.tone.size.width);
            let rows =
                looks.as_mut_slice().par_chunks_mut(width).zip(tone.as_mut_slice().par_chunks_mut(width));
            rows.enumerate().for_each(|(y, (looks, tone))| {
                vectorized!(|simd| for (start, looks) in
                    (0..).step_by(MOST_LANES).zip(looks.chunks_mut(MOST_LANES))
                {
                    let mut colors = [Luv::default(); MOST_LANES];
                    for (x, color) in (start..).zip(&mut colors[..looks.len()]) {
                        *color = reduce(luv, factor, x, y);
                    }
                    looks.copy_from_slice(
                        &look_all(simd, bytemuck::cast(colors), tones, lookup)[..looks.len()],
                    );
                });
                tone.iter_mut().zip(looks).for_each(|(tone, look)| *tone = look.tone);
            });
        }))
    }
}
