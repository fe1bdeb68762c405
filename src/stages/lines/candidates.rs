//! Picks the pixels of a row that lie on a ridge, and has their cues measured in full vectors.

use vergence_compute::simd::{Simd, vectorized};

use super::cues::{Batch, LEAST_CLARITY};
use super::ridge::{MIN_HEIGHT, RUN, Ridge, Ridges};
use super::scene::{Lanes, MOST_LANES, Place, Scene};

/// Pixels that wait until they fill a vector.
struct Waiting {
    columns: [i32; RUN + MOST_LANES],
    ridges: [i32; RUN + MOST_LANES],
    count: usize,
}

/// Calls `visit` with the columns and the cues of the pixels of a row that lie on a ridge, a few at a time. The row's
/// number comes with whether ridges count that are not clear. `search` gives the ridges from a column on.
pub(crate) fn visit_row(
    scene: &Scene,
    which: (usize, bool),
    search: &dyn Fn(isize) -> [Ridge; RUN],
    visit: &mut dyn FnMut(&[i32], &Batch),
) {
    vectorized!(|simd| visit_with(simd, scene, which, search, visit));
}

#[inline(always)]
fn visit_with<S: Simd>(
    simd: S,
    scene: &Scene,
    (y, grain): (usize, bool),
    search: &dyn Fn(isize) -> [Ridge; RUN],
    visit: &mut dyn FnMut(&[i32], &Batch),
) {
    let (width, below, lanes) = (scene.looks.size.width, scene.upright_below(y), Lanes::<S>::LANES);
    let (row, mut batch) = (Lanes::splat(simd, y as i32), Batch::EMPTY);
    // Unclear ridges and clear ones wait apart, since only the latter need the network.
    let mut kinds = [(); 2].map(|()| Waiting { columns: [0; _], ridges: [0; _], count: 0 });
    for start in (0..width).step_by(RUN) {
        let (mut columns, mut packed, mut clarities) = ([0; RUN], [0; RUN], [0; RUN]);
        for (at, ridge) in search(start as isize).into_iter().enumerate() {
            (columns[at], packed[at]) = ((start + at) as i32, ridge.packed());
        }
        for at in (0..RUN.min(width - start)).step_by(lanes) {
            let ridges =
                Ridges::new(Place(Lanes::load(simd, &columns[at..]), row), Lanes::load(simd, &packed[at..]));
            let is_low = (ridges.height - MIN_HEIGHT).is_negative();
            is_low.select(is_low, scene.clarity(&ridges).0).store(&mut clarities[at..]);
        }
        let wanted = [0..LEAST_CLARITY, LEAST_CLARITY..i32::MAX];
        for (kind, waiting) in kinds.iter_mut().enumerate().skip(usize::from(!grain)) {
            let (mut count, mut done) = (waiting.count, 0);
            for at in 0..RUN.min(width - start) {
                (waiting.columns[count], waiting.ridges[count]) = (columns[at], packed[at]);
                count += usize::from(wanted[kind].contains(&clarities[at]));
            }
            while count - done >= lanes || start + RUN >= width && done < count {
                let place = Place(Lanes::load(simd, &waiting.columns[done..]), row);
                scene.cues(
                    &Ridges::new(place, Lanes::load(simd, &waiting.ridges[done..])),
                    below,
                    kind == 1,
                    &mut batch,
                );
                visit(&waiting.columns[done..count.min(done + lanes)], &batch);
                done = count.min(done + lanes);
            }
            waiting.columns.copy_within(done..count, 0);
            waiting.ridges.copy_within(done..count, 0);
            waiting.count = count - done;
        }
    }
}
