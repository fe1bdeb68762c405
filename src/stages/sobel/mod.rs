//! The 3×3 Sobel gradient.

use vergence_compute::plan::{Buf, Kernels, Memory, Plan, Stage, Worker};
use vergence_core::image::Plane;

use super::windows::{fill_from_windows, window};
use crate::stages::kernel_source;

/// Right minus left, and below minus above, each from −1020 to 1020.
pub(crate) type Gradient = [i16; 2];

/// The gradient at one pixel. The border repeats outward.
#[inline]
pub(crate) fn gradient(gray: &Plane<u8>, x: usize, y: usize) -> Gradient {
    gradient_of(window(gray, x, y))
}

#[inline(always)]
fn gradient_of([a, b, c, d, _, f, g, h, i]: [u8; 9]) -> Gradient {
    let side = |first: u8, middle: u8, last: u8| i16::from(first) + 2 * i16::from(middle) + i16::from(last);
    [side(c, f, i) - side(a, d, g), side(g, h, i) - side(a, b, c)]
}

#[derive(Clone, Copy)]
struct Sobel {
    gray: Buf<u8>,
    gradients: Buf<Gradient>,
}

/// Appends the stage.
pub(crate) fn add(plan: &mut Plan, gray: Buf<u8>) -> Buf<Gradient> {
    let gradients = plan.buffer("gradients", gray.size);
    plan.push("sobel", Sobel { gray, gradients }, &[gray.id], &[gradients.id]);
    gradients
}

impl Stage for Sobel {
    fn reference(&self, memory: &Memory) {
        let gray = memory.read(self.gray);
        memory.write(self.gradients).fill_with(|x, y| gradient(&gray, x, y));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        kernels
            .launch(kernel_source!("sobel.cu"), "sobel")
            .cover(self.gray.size)
            .input(self.gray)
            .output(self.gradients);
    }

    fn cpu(&self) -> Option<Worker> {
        let stage = *self;
        Some(Box::new(move |memory| {
            fill_from_windows(&memory.read(stage.gray), &mut memory.write(stage.gradients), gradient_of);
        }))
    }
}
