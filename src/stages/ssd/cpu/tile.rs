//! The search over one tile of the image.

use std::hint::select_unpredictable;

use super::strip::Strip;
use super::{BARRED, PIXEL_HEADROOM, Shape};
use crate::image::Plane;
use crate::simd::{Sheet, Simd, Vector};
use crate::stages::matching::Match;
use crate::stages::ssd::reference::{Found, is_textured, judge, search};

/// Sets each of `sums` to the sum of `side` columns from its own on.
#[inline(always)]
fn slide(columns: &[u32], side: usize, sums: &mut [u32]) {
    let mut running: u32 = columns[..side - 1].iter().sum();
    for ((sum, entering), leaving) in sums.iter_mut().zip(&columns[side - 1..]).zip(columns) {
        *sum = running + entering;
        running = running.wrapping_add(entering.wrapping_sub(*leaving));
    }
}

pub(super) struct Tile {
    shape: Shape,
    base: Strip,
    other: Strip,
    /// For each column after a blank one, −2 Σ base·other down the window.
    products: Sheet<u32>,
    blank_keys: Sheet<u32>,
    /// The current pixel's keys, without `other_keys`.
    keys: Sheet<u32>,
    /// Σ other² for each window of the other image, as part of a key.
    other_keys: Sheet<u32>,
    /// Σ base and Σ base² for each window.
    windows: Sheet<u32>,
    /// Judging waits for the whole row, so that its branches do not hold up the vectors.
    found: Vec<Found>,
}

impl Tile {
    pub fn new(shape: Shape) -> Self {
        let (columns, keys) = (shape.tile_width + shape.side - 1, Sheet::new(shape.lanes, 1));
        let other_keys = Sheet::new(shape.tile_width + keys.stride(), 1);
        Self {
            shape,
            base: Strip::new(columns),
            other: Strip::new(other_keys.stride() + shape.side),
            products: Sheet::new(shape.lanes, 1 + columns),
            blank_keys: Sheet::from_fn(shape.lanes, |lane| shape.blank_key(lane)),
            keys,
            other_keys,
            windows: Sheet::new(shape.tile_width, 2),
            found: (0..shape.tile_width)
                .map(|_| Found { index: 0, cost: 0, neighbors: [0; 2], rival: 0 })
                .collect(),
        }
    }

    /// Fills one tile of a band's `matches` and `costs`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        [base, other]: [&Plane<u8>; 2],
        (left, top): (usize, usize),
        matches: &mut [Match],
        costs: &mut [u32],
    ) {
        let Shape { stage, side, index_bits, .. } = self.shape;
        let (width, radius) = (base.size().width, side as isize / 2);
        let pixels = self.shape.tile_width.min(width - left);
        let other_left = left as isize - stage.range.min as isize - stage.range.count as isize;
        let other_bits = index_bits.min(PIXEL_HEADROOM);
        let (base_scale, other_scale) = (2 << (index_bits - other_bits), 1 << other_bits);
        for sums in [&mut self.products, &mut self.base.columns, &mut self.other.columns] {
            sums.all_mut().fill(0);
        }
        for row in 1 - side as isize..(matches.len() / width) as isize {
            let bottom = top as isize + row + radius;
            let leaving = (row > 0).then_some(bottom - side as isize);
            self.base.advance(base, left as isize - radius, bottom, leaving, [-base_scale, base_scale]);
            self.other.advance(other, other_left - radius, bottom, leaving, [other_scale; 2]);
            self.start_row(simd, if row < 0 { pixels + side - 1 } else { side - 1 });
            if row >= 0 {
                self.sum_windows(other_left, width);
                self.search_row(simd, pixels);
                let at = row as usize * width + left;
                self.judge_row(&mut matches[at..][..pixels], &mut costs[at..][..pixels]);
            }
        }
    }

    /// Updates the first columns, which complete no window, and starts the keys with them.
    #[inline(always)]
    fn start_row<S: Simd>(&mut self, simd: S, columns: usize) {
        let count = self.shape.lanes.div_ceil(Vector::<S, u32>::LANES);
        self.keys.all_mut().copy_from_slice(self.blank_keys.all());
        let keys = Vector::slice_mut(simd, self.keys.all_mut(), count);
        for x in 0..columns {
            let base = Vector::<S, u32>::splat(simd, self.base.pairs.all()[x]);
            let others = Vector::slice(simd, &self.other.pairs.all()[x..], count);
            let products = Vector::slice_mut(simd, self.products.row_mut(1 + x), count);
            for i in 0..count {
                let column = products[i] + base.dot_halves(others[i]);
                (products[i], keys[i]) = (column, keys[i] + column);
            }
        }
    }

    #[inline(always)]
    fn sum_windows(&mut self, other_left: isize, width: usize) {
        for kind in 0..2 {
            slide(self.base.columns.row(kind), self.shape.side, self.windows.row_mut(kind));
        }
        let keys = self.other_keys.all_mut();
        slide(self.other.columns.row(1), self.shape.side, keys);
        for (x, key) in keys.iter_mut().enumerate() {
            let inside = ((other_left as i32 + x as i32) as u32) < width as u32;
            *key = *key << self.shape.index_bits | if inside { 0 } else { BARRED };
        }
    }

    #[inline(always)]
    fn search_row<S: Simd>(&mut self, simd: S, pixels: usize) {
        let (shape, stride) = (self.shape, self.products.stride());
        let count = shape.lanes.div_ceil(Vector::<S, u32>::LANES);
        let (keys, products) = (self.keys.all_mut(), self.products.all_mut());
        let (base_pairs, other_pairs) = (self.base.pairs.all(), self.other.pairs.all());
        for (x, (found, squares)) in self.found[..pixels].iter_mut().zip(self.windows.row(1)).enumerate() {
            let entering = x + shape.side - 1;
            let base = Vector::<S, u32>::splat(simd, base_pairs[entering]);
            let (others, other_keys) =
                (Vector::slice(simd, &other_pairs[entering..], count), &self.other_keys.all()[x..]);
            let (old, new) = products[x * stride..].split_at_mut(shape.side * stride);
            let (old, new) = (Vector::slice(simd, old, count), Vector::slice_mut(simd, new, count));
            let (sums, additions) =
                (Vector::slice_mut(simd, keys, count), Vector::slice(simd, other_keys, count));
            let mut best = BestTwo([Vector::<S, u32>::splat(simd, u32::MAX); 2]);
            for i in 0..count {
                let column = new[i] + base.dot_halves(others[i]);
                let sum = sums[i] + column - old[i];
                (new[i], sums[i]) = (column, sum);
                best.offer(sum + additions[i]);
            }
            // The lanes beyond the range count here, as long as they are inside the image.
            let cost_at = |index: i32| {
                let lane = (shape.stage.range.count as i32 - index) as usize;
                shape.cost(
                    (keys[lane].wrapping_add(other_keys[lane]) % BARRED) | (other_keys[lane] & BARRED),
                    *squares,
                )
            };
            if shape.index_bits == 0 {
                *found = search(shape.stage.range.count, cost_at);
                continue;
            }
            let [winner, rival] = best.winner_and_rival(shape.index_mask());
            // Field by field, since a copy of the whole would wait for the stores of its parts.
            found.index = (winner & shape.index_mask()) as i32;
            (found.cost, found.rival) = (shape.cost(winner, *squares), shape.cost(rival, *squares));
            found.neighbors = [cost_at(found.index - 1), cost_at(found.index + 1)];
        }
    }

    #[inline(always)]
    fn judge_row(&self, matches: &mut [Match], costs: &mut [u32]) {
        let (stage, windows) = (self.shape.stage, self.windows.row(0).iter().zip(self.windows.row(1)));
        for (((pixel, cost), found), (sum, squares)) in
            matches.iter_mut().zip(costs).zip(&self.found).zip(windows)
        {
            (*pixel, *cost) = (judge(&stage, found, is_textured(&stage, *sum, *squares)), found.cost);
        }
    }
}

/// The two least keys that each lane has seen.
struct BestTwo<S: Simd>([Vector<S, u32>; 2]);

impl<S: Simd> BestTwo<S> {
    #[inline(always)]
    fn offer(&mut self, keys: Vector<S, u32>) {
        let [first, second] = self.0;
        self.0 = [first.min(keys), first.max(keys).min(second)];
    }

    #[inline(always)]
    fn fold<const DISTANCE: usize>(&mut self) {
        if DISTANCE < Vector::<S, u32>::LANES {
            let [first, second] = self.0;
            self.0[1] = second.min(second.swapped::<DISTANCE>());
            self.offer(first.swapped::<DISTANCE>());
        }
    }

    /// Folding keeps even and odd lanes apart, which gives the reference's four leaders.
    #[inline(always)]
    fn winner_and_rival(mut self, index_mask: u32) -> [u32; 2] {
        self.fold::<8>();
        self.fold::<4>();
        self.fold::<2>();
        let ([even, odd], [next_even, next_odd]) = (self.0[0].first_two(), self.0[1].first_two());
        let winner = even.min(odd);
        let unless_near = |key: u32| {
            select_unpredictable((key & index_mask).abs_diff(winner & index_mask) > 1, key, u32::MAX)
        };
        [winner, unless_near(even.max(odd)).min(unless_near(next_even)).min(unless_near(next_odd))]
    }
}
