//! An image as the network takes it: red, green, blue, and the *detail*, which is the gray less its local
//! mean, over its local contrast.

use rayon::prelude::*;
use vergence_compute::plan::{Buf, Kernels, Launch, Memory, Plan, Stage, constants};
use vergence_compute::simd::vectorized;
use vergence_core::image::{Plane, Rgba};

use super::Network;
use super::arithmetic::{ONE, divided};
use super::features::{Features, MARGIN_CELLS, MARGIN_ROWS, SIGNED_ZERO, signed};
use crate::Size;

/// A half's four pixels, each with its colors and its detail.
pub(super) const PICTURE_CHANNELS: usize = 16;
const DETAIL_REACH: usize = 3;
const DETAIL_AREA: i32 = (2 * DETAIL_REACH as i32 + 1).pow(2);
/// 1.5 gray levels, so that a sensor's noise stays faint.
const LEAST_CONTRAST: i32 = 3 * DETAIL_AREA * DETAIL_AREA / 2;
/// The columns whose windows are summed at once.
const STRETCH: usize = 122;

pub(super) fn define(launch: &mut Launch) {
    constants!(launch; DETAIL_REACH, DETAIL_AREA, LEAST_CONTRAST);
}

/// The picture by halves, and its detail alone by pixels.
pub(super) fn add(plan: &mut Plan, network: Network, rgb: Buf<Rgba>, gray: Buf<u8>) -> (Features, Features) {
    let halves = network.halves();
    let pixels = Size::new(2 * halves.width, 2 * halves.height);
    let relief = plan.buffer("learned relief", pixels);
    plan.push("learned relief", Relief { network, gray, relief }, &[gray.id], &[relief.id]);
    let picture =
        Features::new(plan, "learned picture", halves, PICTURE_CHANNELS).with_signed(0..PICTURE_CHANNELS);
    let detail = Features::new(plan, "learned detail", pixels, 1);
    let stage = Picture { network, rgb, relief, picture, detail };
    plan.push("learned picture", stage, &[rgb.id, relief.id], &[picture.bytes.id, detail.bytes.id]);
    (picture, detail)
}

/// For a stretch of row `y`, the sums of the magnitudes in each window. The border repeats.
#[inline(always)]
fn boxed<T: bytemuck::Pod + Into<i32>>(plane: &Plane<T>, left: usize, y: usize) -> [i32; STRETCH] {
    let (Size { width, height }, mut columns) = (plane.size(), [0; STRETCH + 2 * DETAIL_REACH]);
    let first = left.saturating_sub(DETAIL_REACH).min(width - 1);
    let (start, count) =
        (DETAIL_REACH.saturating_sub(left), (left + STRETCH + DETAIL_REACH).min(width) - first);
    for row in y..=y + 2 * DETAIL_REACH {
        let row = &plane.row(row.saturating_sub(DETAIL_REACH).min(height - 1))[first..][..count];
        columns[start..].iter_mut().zip(row).for_each(|(sum, value)| *sum += (*value).into().abs());
    }
    let ends = (columns[start], columns[start + count - 1]);
    columns[..start].fill(ends.0);
    columns[start + count..].fill(ends.1);
    let mut sums = [0; STRETCH];
    for offset in 0..=2 * DETAIL_REACH {
        sums.iter_mut().zip(&columns[offset..]).for_each(|(sum, column)| *sum += column);
    }
    sums
}

/// The gray less its local mean, times [`DETAIL_AREA`].
struct Relief {
    network: Network,
    gray: Buf<u8>,
    relief: Buf<i16>,
}

impl Stage for Relief {
    fn reference(&self, memory: &Memory) {
        let (gray, mut relief) = (&*memory.read(self.gray), memory.write(self.relief));
        relief.as_mut_slice().par_chunks_mut(self.relief.size.width).enumerate().for_each(|(y, row)| {
            vectorized!(|_| {
                for (left, stretch) in (0..).step_by(STRETCH).zip(row.chunks_mut(STRETCH)) {
                    for ((x, out), sum) in (left..).zip(stretch).zip(boxed(gray, left, y)) {
                        *out = (DETAIL_AREA * i32::from(gray.clamped(x as isize, y as isize)) - sum) as i16;
                    }
                }
            })
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = self.network.launch(kernels, "learned_relief").cover(self.network.halves());
        launch.input(self.gray).output(self.relief);
    }
}

/// It also writes the picture's margin, which holds the signed zero.
struct Picture {
    network: Network,
    rgb: Buf<Rgba>,
    relief: Buf<i16>,
    picture: Features,
    detail: Features,
}

impl Stage for Picture {
    fn reference(&self, memory: &Memory) {
        let (rgb, relief) = (&*memory.read(self.rgb), &*memory.read(self.relief));
        let (mut picture, mut detail) = (memory.write(self.picture.bytes), memory.write(self.detail.bytes));
        self.detail.fill_rows(&mut detail, |y, row| {
            vectorized!(|_| {
                for (left, stretch) in (0..).step_by(STRETCH).zip(row.chunks_mut(STRETCH)) {
                    let inputs = relief.row(y)[left..].iter().zip(boxed(relief, left, y));
                    for (out, (relief, contrast)) in stretch.iter_mut().zip(inputs) {
                        let value =
                            divided(i32::from(*relief) * DETAIL_AREA * ONE, contrast + LEAST_CONTRAST);
                        *out = value.clamp(-SIGNED_ZERO, SIGNED_ZERO - 1) as i8;
                    }
                }
            })
        });
        picture.as_mut_slice().fill(signed(0));
        let detail = &*detail;
        self.picture.fill_rows(&mut picture, |y, row| {
            for (down, y) in [2 * y, 2 * y + 1].into_iter().enumerate() {
                let (colors, details) = (rgb.row(y.min(rgb.size().height - 1)), detail.row(y + MARGIN_ROWS));
                let pixels = row.as_chunks_mut::<4>().0;
                for (x, detail) in details[MARGIN_CELLS..][..pixels.len() / 2].iter().enumerate() {
                    let [red, green, blue, _] =
                        colors[x.min(colors.len() - 1)].map(|color| (color >> 1) as i8);
                    pixels[x / 2 * 4 + 2 * down + x % 2] = [red, green, blue, signed((*detail).into())];
                }
            }
        });
    }

    fn cuda(&self, kernels: &mut Kernels) {
        let launch = self.network.launch(kernels, "learned_picture");
        launch.cover(Size::new(
            self.picture.bytes.size.width / PICTURE_CHANNELS,
            self.picture.bytes.size.height,
        ));
        launch.input(self.rgb).input(self.relief).output(self.picture.bytes).output(self.detail.bytes);
    }
}
