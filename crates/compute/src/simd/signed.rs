//! Vectors of `i32`, for code that works on several pixels as it would on one.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, Div, Mul, Shr, Sub};

use super::pick::{each, lanewise, pick};
use super::{Level, Simd, Vector};

lanewise! {
    i32, impl Add fn add: i32::wrapping_add, _mm256_add_epi32, _mm512_add_epi32, vaddq_s32;
    i32, impl Sub fn sub: i32::wrapping_sub, _mm256_sub_epi32, _mm512_sub_epi32, vsubq_s32;
    i32, impl Mul fn mul: i32::wrapping_mul, _mm256_mullo_epi32, _mm512_mullo_epi32, vmulq_s32;
    i32, impl BitAnd fn bitand: i32::bitand, _mm256_and_si256, _mm512_and_si512, vandq_s32;
    i32, fn min: i32::min, _mm256_min_epi32, _mm512_min_epi32, vminq_s32;
    i32, fn max: i32::max, _mm256_max_epi32, _mm512_max_epi32, vmaxq_s32;
}

/// Lets a number stand for a vector of it, on an operator's right side.
macro_rules! with_numbers {
    ($($trait:ident $name:ident),*) => {$(
        impl<S: Simd> $trait<i32> for Vector<S, i32> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, number: i32) -> Self {
                self.$name(self.all(number))
            }
        }
    )*};
}

with_numbers!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand);

impl<S: Simd> Shr<i32> for Vector<S, i32> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: i32) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[i32; 4]>::map(a, |lane| lane >> bits),
            _mm256_sra_epi32(a, _mm_cvtsi32_si128(bits)),
            _mm512_sra_epi32(a, _mm_cvtsi32_si128(bits)),
            vshlq_s32(a, vdupq_n_s32(-bits)),
        )
    }
}

/// It goes through floats, so it equals the integers' division only for lanes within ±2²³.
impl<S: Simd> Div for Vector<S, i32> {
    type Output = Self;

    #[inline(always)]
    fn div(self, b: Self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a, b],
            each::<i32, 4>(a, b, |a, b| (a as f32 / b as f32) as i32),
            _mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(a), _mm256_cvtepi32_ps(b))),
            _mm512_cvttps_epi32(_mm512_div_ps(_mm512_cvtepi32_ps(a), _mm512_cvtepi32_ps(b))),
            vcvtq_s32_f32(vdivq_f32(vcvtq_f32_s32(a), vcvtq_f32_s32(b))),
        )
    }
}

impl<S: Simd> Vector<S, i32> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: i32) -> Self {
        Vector::<S, u32>::splat(simd, value as u32).cast()
    }

    /// As [`splat`](Self::splat), with this vector's instruction set.
    #[inline(always)]
    pub fn all(self, value: i32) -> Self {
        Self::splat(self.simd, value)
    }

    /// Each lane, kept from `low` to `high`.
    #[inline(always)]
    pub fn clamp(self, low: i32, high: i32) -> Self {
        self.max(self.all(low)).min(self.all(high))
    }

    /// How far each lane is from that of `b`.
    #[inline(always)]
    pub fn abs_diff(self, b: Self) -> Self {
        self.max(b) - self.min(b)
    }

    /// The mask of the negative lanes.
    #[inline(always)]
    pub fn is_negative(self) -> Self {
        self >> 31
    }

    /// `set` where this mask is set, and `clear` elsewhere.
    #[inline(always)]
    pub fn select(self, set: Self, clear: Self) -> Self {
        self.cast::<u16>().select(set.cast(), clear.cast()).cast()
    }

    /// The four bytes at each lane's offset in `bytes`. An offset that lies outside gives the last four.
    #[inline(always)]
    pub fn gather(self, bytes: &[u8]) -> Self {
        let last =
            i32::try_from(bytes.len().wrapping_sub(size_of::<i32>())).expect("it has 4 bytes to 2 GiB");
        let a = self.cast::<u32>().min(self.all(last).cast());
        let word =
            |offset: u32| i32::from_le_bytes(std::array::from_fn(|byte| bytes[offset as usize + byte]));
        pick!(
            self.simd,
            [a],
            <[u32; 4]>::map(a, word),
            _mm256_i32gather_epi32::<1>(bytes.as_ptr().cast(), a),
            _mm512_i32gather_epi32::<1>(a, bytes.as_ptr().cast()),
            <[u32; 4]>::map(a, word),
        )
    }
}
