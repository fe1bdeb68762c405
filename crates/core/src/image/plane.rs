use std::ops::{Index, IndexMut};

use bytemuck::Pod;

use super::Size;

/// A grid of values in host memory, row by row with no padding. Index it as `plane[(x, y)]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane<T> {
    size: Size,
    values: Vec<T>,
}

impl<T: Pod> Plane<T> {
    /// A plane of zeros.
    pub fn new(size: Size) -> Self {
        Self { size, values: bytemuck::zeroed_vec(size.pixels()) }
    }

    /// `values` must fill `size`, row by row.
    pub fn from_vec(size: Size, values: Vec<T>) -> Self {
        assert_eq!(values.len(), size.pixels());
        Self { size, values }
    }

    /// `value` gets each column and row.
    pub fn from_fn(size: Size, value: impl FnMut(usize, usize) -> T) -> Self {
        let mut plane = Self::new(size);
        plane.fill_with(value);
        plane
    }

    /// Sets each element to `value(x, y)`, in row order.
    #[inline]
    pub fn fill_with(&mut self, mut value: impl FnMut(usize, usize) -> T) {
        for (y, row) in self.values.chunks_exact_mut(self.size.width).enumerate() {
            for (x, element) in row.iter_mut().enumerate() {
                *element = value(x, y);
            }
        }
    }

    /// As [`fill_with`](Self::fill_with), with the rows shared among threads.
    #[inline]
    pub fn par_fill_with(&mut self, value: impl Fn(usize, usize) -> T + Sync)
    where
        T: Send,
    {
        use rayon::prelude::*;
        self.values.par_chunks_exact_mut(self.size.width).enumerate().for_each(|(y, row)| {
            for (x, element) in row.iter_mut().enumerate() {
                *element = value(x, y);
            }
        });
    }

    /// Its columns and rows.
    #[inline]
    pub fn size(&self) -> Size {
        self.size
    }

    /// All values, row by row.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// All values, row by row.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The values of row `y`.
    #[inline]
    pub fn row(&self, y: usize) -> &[T] {
        &self.values[y * self.size.width..][..self.size.width]
    }

    /// The values of row `y`.
    #[inline]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        &mut self.values[y * self.size.width..][..self.size.width]
    }

    /// The element at `(x, y)`, or `None` outside the plane.
    #[inline(always)]
    pub fn get(&self, x: isize, y: isize) -> Option<T> {
        let (x, y) = (x as usize, y as usize);
        (x < self.size.width && y < self.size.height).then(|| self[(x, y)])
    }

    /// The element nearest to `(x, y)`: the border repeats outward.
    #[inline(always)]
    pub fn clamped(&self, x: isize, y: isize) -> T {
        let clamp = |at: isize, length: usize| (at.max(0) as usize).min(length - 1);
        self[(clamp(x, self.size.width), clamp(y, self.size.height))]
    }
}

impl<T> Index<(usize, usize)> for Plane<T> {
    type Output = T;

    #[inline]
    fn index(&self, (x, y): (usize, usize)) -> &T {
        debug_assert!(x < self.size.width);
        &self.values[y * self.size.width + x]
    }
}

impl<T> IndexMut<(usize, usize)> for Plane<T> {
    #[inline]
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut T {
        debug_assert!(x < self.size.width);
        &mut self.values[y * self.size.width + x]
    }
}
