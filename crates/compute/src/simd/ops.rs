//! Each operation on vectors of unsigned lanes, in each instruction set. The portable form is its definition.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute_copy;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use super::pick::{each, lanewise, pick};
use super::{Level, Simd, Vector};

lanewise! {
    u8, impl Add fn add: u8::wrapping_add, _mm256_add_epi8, _mm512_add_epi8, vaddq_u8;
    u8, impl Sub fn sub: u8::wrapping_sub, _mm256_sub_epi8, _mm512_sub_epi8, vsubq_u8;
    u8, impl BitAnd fn bitand: u8::bitand, _mm256_and_si256, _mm512_and_si512, vandq_u8;
    u8, impl BitXor fn bitxor: u8::bitxor, _mm256_xor_si256, _mm512_xor_si512, veorq_u8;
    u8, fn min: u8::min, _mm256_min_epu8, _mm512_min_epu8, vminq_u8;
    u8, fn max: u8::max, _mm256_max_epu8, _mm512_max_epu8, vmaxq_u8;
    u8, fn saturating_sub: u8::saturating_sub, _mm256_subs_epu8, _mm512_subs_epu8, vqsubq_u8;
    u8, fn mean_rounded_up: |a: u8, b: u8| (a | b) - (a ^ b) / 2, _mm256_avg_epu8, _mm512_avg_epu8, vrhaddq_u8;
    u16, impl Add fn add: u16::wrapping_add, _mm256_add_epi16, _mm512_add_epi16, vaddq_u16;
    u16, impl Sub fn sub: u16::wrapping_sub, _mm256_sub_epi16, _mm512_sub_epi16, vsubq_u16;
    u16, impl Mul fn mul: u16::wrapping_mul, _mm256_mullo_epi16, _mm512_mullo_epi16, vmulq_u16;
    u16, impl BitAnd fn bitand: u16::bitand, _mm256_and_si256, _mm512_and_si512, vandq_u16;
    u16, impl BitOr fn bitor: u16::bitor, _mm256_or_si256, _mm512_or_si512, vorrq_u16;
    u16, impl BitXor fn bitxor: u16::bitxor, _mm256_xor_si256, _mm512_xor_si512, veorq_u16;
    u16, fn min: u16::min, _mm256_min_epu16, _mm512_min_epu16, vminq_u16;
    u16, fn max: u16::max, _mm256_max_epu16, _mm512_max_epu16, vmaxq_u16;
    u32, impl Add fn add: u32::wrapping_add, _mm256_add_epi32, _mm512_add_epi32, vaddq_u32;
    u32, impl Sub fn sub: u32::wrapping_sub, _mm256_sub_epi32, _mm512_sub_epi32, vsubq_u32;
    u32, fn min: u32::min, _mm256_min_epu32, _mm512_min_epu32, vminq_u32;
    u32, fn max: u32::max, _mm256_max_epu32, _mm512_max_epu32, vmaxq_u32;
}

impl<S: Simd> Vector<S, u8> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: u8) -> Self {
        pick!(
            simd,
            [],
            [value; 16],
            _mm256_set1_epi8(value as i8),
            _mm512_set1_epi8(value as i8),
            vdupq_n_u8(value)
        )
    }

    /// The absolute value of each lane, read as signed.
    #[inline(always)]
    pub fn magnitude(self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[i8; 16]>::map(a, i8::unsigned_abs),
            _mm256_abs_epi8(a),
            _mm512_abs_epi8(a),
            vabsq_s8(a)
        )
    }

    /// The number of bits that are set in each lane.
    #[inline(always)]
    pub fn count_ones(self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[u8; 16]>::map(a, |lane| lane.count_ones() as u8),
            {
                let ones = _mm256_broadcastsi128_si256(_mm_setr_epi8(
                    0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4,
                ));
                let nibble = _mm256_set1_epi8(0xf);
                let (low, high) =
                    (_mm256_and_si256(a, nibble), _mm256_and_si256(_mm256_srli_epi16::<4>(a), nibble));
                _mm256_add_epi8(_mm256_shuffle_epi8(ones, low), _mm256_shuffle_epi8(ones, high))
            },
            _mm512_popcnt_epi8(a),
            vcntq_u8(a),
        )
    }

    /// The first half of the lanes, and the second.
    #[inline(always)]
    pub fn widen(self) -> [Vector<S, u16>; 2] {
        let (a, b) = (self, self);
        [
            pick!(
                self.simd,
                [a],
                <[[u8; 8]; 2]>::as_slice(&a)[0].map(u16::from),
                _mm256_cvtepu8_epi16(_mm256_castsi256_si128(a)),
                _mm512_cvtepu8_epi16(_mm512_castsi512_si256(a)),
                vmovl_u8(vget_low_u8(a)),
            ),
            pick!(
                self.simd,
                [b],
                <[[u8; 8]; 2]>::as_slice(&b)[1].map(u16::from),
                _mm256_cvtepu8_epi16(_mm256_extracti128_si256::<1>(b)),
                _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(b)),
                vmovl_high_u8(b),
            ),
        ]
    }
}

impl<S: Simd> Shr<u32> for Vector<S, u8> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        (self.cast::<u16>() >> bits).cast() & Self::splat(self.simd, u8::MAX >> bits)
    }
}

impl<S: Simd> Shl<u32> for Vector<S, u16> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[u16; 8]>::map(a, |lane| lane << bits),
            _mm256_sll_epi16(a, _mm_cvtsi32_si128(bits as i32)),
            _mm512_sll_epi16(a, _mm_cvtsi32_si128(bits as i32)),
            vshlq_u16(a, vdupq_n_s16(bits as i16)),
        )
    }
}

impl<S: Simd> Shr<u32> for Vector<S, u16> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[u16; 8]>::map(a, |lane| lane >> bits),
            _mm256_srl_epi16(a, _mm_cvtsi32_si128(bits as i32)),
            _mm512_srl_epi16(a, _mm_cvtsi32_si128(bits as i32)),
            vshlq_u16(a, vdupq_n_s16(-(bits as i16))),
        )
    }
}

impl<S: Simd> Vector<S, u16> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: u16) -> Self {
        pick!(
            simd,
            [],
            [value; 8],
            _mm256_set1_epi16(value as i16),
            _mm512_set1_epi16(value as i16),
            vdupq_n_u16(value)
        )
    }

    /// The absolute value of each lane, read as signed.
    #[inline(always)]
    pub fn magnitude(self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a],
            <[i16; 8]>::map(a, i16::unsigned_abs),
            _mm256_abs_epi16(a),
            _mm512_abs_epi16(a),
            vabsq_s16(a)
        )
    }

    /// The mask of the lanes that are less than those of `b`, both read as signed.
    #[inline(always)]
    pub fn less_signed(self, b: Self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a, b],
            each::<i16, 8>(a, b, |a, b| -i16::from(a < b)),
            _mm256_cmpgt_epi16(b, a),
            _mm512_movm_epi16(_mm512_cmplt_epi16_mask(a, b)),
            vcltq_s16(a, b),
        )
    }

    /// The mask of the lanes that are at most `distance` from those of `center`.
    #[inline(always)]
    pub fn within(self, center: Self, distance: u16) -> Self {
        // It moves the interval to the bottom of the signed range, where one comparison tests both ends.
        let bottom = i16::MIN as u16;
        let shift = center - Self::splat(self.simd, bottom + distance);
        (self - shift).less_signed(Self::splat(self.simd, bottom + 2 * distance + 1))
    }

    /// `set` where this mask is set, and `clear` elsewhere.
    #[inline(always)]
    pub fn select(self, set: Self, clear: Self) -> Self {
        clear ^ (self & (set ^ clear))
    }

    /// The least lane's value.
    #[inline(always)]
    pub fn least(self) -> u16 {
        let a = self;
        let least: Self = pick!(
            self.simd,
            [a],
            [<[u16; 8]>::into_iter(a).fold(u16::MAX, u16::min); 8],
            _mm256_zextsi128_si256(least_of_16(a)),
            _mm512_zextsi128_si512(least_of_16(_mm256_min_epu16(
                _mm512_castsi512_si256(a),
                _mm512_extracti64x4_epi64::<1>(a)
            ))),
            vdupq_n_u16(vminvq_u16(a)),
        );
        // SAFETY: the first two bytes of a register are its first lane.
        unsafe { transmute_copy(&least) }
    }

    /// The first lane that holds `value`, or at least [`LANES`](Self::LANES) if none does.
    #[inline(always)]
    pub fn position(self, value: u16) -> usize {
        let (a, b) = (&self, &Self::splat(self.simd, value));
        // SAFETY: as in `pick!`.
        let lane = unsafe {
            match S::LEVEL {
                Level::Portable => {
                    transmute_copy::<_, [u16; 8]>(a).iter().take_while(|lane| **lane != value).count() as u32
                }
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => {
                    _mm256_movemask_epi8(_mm256_cmpeq_epi16(transmute_copy(a), transmute_copy(b)))
                        .trailing_zeros()
                        / 2
                }
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => {
                    _mm512_cmpeq_epi16_mask(transmute_copy(a), transmute_copy(b)).trailing_zeros()
                }
                #[cfg(target_arch = "aarch64")]
                Level::Neon => {
                    let bytes = vmovn_u16(vceqq_u16(transmute_copy(a), transmute_copy(b)));
                    vget_lane_u64::<0>(vreinterpret_u64_u8(bytes)).trailing_zeros() / 8
                }
            }
        };
        lane as usize
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn least_of_16(lanes: __m256i) -> __m128i {
    _mm_minpos_epu16(_mm_min_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes)))
}

impl<S: Simd> Vector<S, u32> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: u32) -> Self {
        pick!(
            simd,
            [],
            [value; 4],
            _mm256_set1_epi32(value as i32),
            _mm512_set1_epi32(value as i32),
            vdupq_n_u32(value)
        )
    }

    /// Reads each lane as two signed halves, and gives the dot product with those of `b`.
    #[inline(always)]
    pub fn dot_halves(self, b: Self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a, b],
            each::<i32, 4>(a, b, |a, b| (i32::from(a as i16) * i32::from(b as i16))
                .wrapping_add((a >> 16) * (b >> 16))),
            _mm256_madd_epi16(a, b),
            _mm512_madd_epi16(a, b),
            vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)),
        )
    }

    /// Adds to each lane the dot product of four bytes of `small`, which are below 128, and four signed ones of `b`.
    #[inline(always)]
    pub fn add_products(self, small: Self, b: Self) -> Self {
        let a = self;
        pick!(
            self.simd,
            [a, small, b],
            {
                let (sums, small, b): ([i32; 4], [[i8; 4]; 4], [[i8; 4]; 4]) = (a, small, b);
                let product = |lane: usize, i: usize| i32::from(small[lane][i]) * i32::from(b[lane][i]);
                from_fn::<_, 4, _>(|lane| {
                    (0..4).map(|i| product(lane, i)).fold(sums[lane], i32::wrapping_add)
                })
            },
            _mm256_add_epi32(a, _mm256_madd_epi16(_mm256_maddubs_epi16(small, b), _mm256_set1_epi16(1))),
            _mm512_dpbusd_epi32(a, small, b),
            vpadalq_s16(a, vpaddq_s16(vmull_s8(vget_low_s8(small), vget_low_s8(b)), vmull_high_s8(small, b))),
        )
    }

    /// Deals the pairs of lanes of this vector and then of `b` to two vectors in turn.
    #[inline(always)]
    pub fn deal_pairs(self, b: Self) -> [Self; 2] {
        let a = self;
        let (c, d) = (a, b);
        [
            pick!(
                self.simd,
                [a, b],
                [a, b].map(|pairs: [u64; 2]| pairs[0]),
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_unpacklo_epi64(a, b)),
                _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b),
                vuzp1q_u64(a, b),
            ),
            pick!(
                self.simd,
                [c, d],
                [c, d].map(|pairs: [u64; 2]| pairs[1]),
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_unpackhi_epi64(c, d)),
                _mm512_permutex2var_epi64(c, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), d),
                vuzp2q_u64(c, d),
            ),
        ]
    }
}
