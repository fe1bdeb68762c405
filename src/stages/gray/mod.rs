//! RGB to gray, by the BT.601 weights.

use crate::image::Rgba;
use crate::plan::{Buf, Kernels, Memory, Plan, Stage, Worker, kernel_source};

pub(crate) fn add(plan: &mut Plan, rgb: [Buf<Rgba>; 2]) -> [Buf<u8>; 2] {
    [("gray left", rgb[0]), ("gray right", rgb[1])].map(|(name, rgb)| {
        let gray = plan.buffer("gray", rgb.size);
        plan.push(name, Gray { rgb, gray }, &[rgb.id], &[gray.id]);
        gray
    })
}

/// The weights sum to 256, so gray stays as it is.
#[inline]
pub(crate) fn gray_of([r, g, b, _]: Rgba) -> u8 {
    ((77 * u32::from(r) + 150 * u32::from(g) + 29 * u32::from(b) + 128) >> 8) as u8
}

struct Gray {
    rgb: Buf<Rgba>,
    gray: Buf<u8>,
}

impl Stage for Gray {
    fn reference(&self, memory: &Memory) {
        let rgb = &*memory.read(self.rgb);
        memory.write(self.gray).par_fill_with(|x, y| gray_of(rgb[(x, y)]));
    }

    fn cuda(&self, kernels: &mut Kernels) {
        kernels
            .launch(kernel_source!("gray.cu"), "gray")
            .cover_quads(self.gray.size)
            .input(self.rgb)
            .output(self.gray);
    }

    fn cpu(&self) -> Option<Worker> {
        super::pointwise::worker(self.rgb.id, self.gray, gray_of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gray_stays_as_it_is() {
        assert!((0..=255).all(|gray| gray_of([gray, gray, gray, 255]) == gray));
    }
}
