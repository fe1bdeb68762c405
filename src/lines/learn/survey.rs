//! The cues of a whole image, by the stages' own code.

use vergence_core::image::Plane;

use crate::lines::ColorMap;
use crate::stages::lines::cues::{Batch, Cues};
use crate::stages::lines::pyramid::{self, Stack};
use crate::stages::lines::scene::Scene;
use crate::stages::lines::{candidates, ridge, segment, upright};
use crate::stages::luv::Luv;
use crate::stages::sobel;

/// Each pixel that lies on a ridge, by its index, with its cues.
pub(super) struct Survey(pub Vec<(u32, Cues)>);

impl Survey {
    pub fn of(luv: &Plane<Luv>, map: &ColorMap) -> Self {
        let mut candidates = Vec::new();
        Self::visit(luv, map, |index, batch, lane| candidates.push((index as u32, batch.cues(lane))));
        candidates.sort_unstable_by_key(|(index, _)| *index);
        Self(candidates)
    }

    /// Gives `visit` each of them, with a batch and its lane in that.
    pub fn visit(luv: &Plane<Luv>, map: &ColorMap, mut visit: impl FnMut(usize, &Batch, usize)) {
        let (size, lookup) = (luv.size(), map.lookup());
        let sharp = Plane::from_fn(size, |x, y| segment::look(luv[(x, y)], &lookup));
        let tone = Plane::from_fn(size, |x, y| sharp[(x, y)].tone);
        let gradients = Plane::from_fn(size, |x, y| sobel::gradient(&tone, x, y));
        let (mut looks, mut saliences) =
            (Plane::new(pyramid::stacked(size)), Plane::new(pyramid::stacked(size)));
        pyramid::build(&sharp, &gradients, &mut looks, &mut saliences);
        let looks = Stack::new(&looks);
        let bands = Plane::from_fn(upright::bands(size), |_, band| upright::fullness(looks, band));

        let scene = Scene { looks, saliences: Stack::new(&saliences), upright_bands: bands.as_slice() };
        for y in 0..size.height {
            let search = |start| ridge::search_run(scene.saliences, map.scales(), start, y as isize);
            candidates::visit_row(&scene, (y, true), &search, &mut |columns, batch| {
                columns
                    .iter()
                    .enumerate()
                    .for_each(|(lane, x)| visit(y * size.width + *x as usize, batch, lane));
            });
        }
    }
}
