//! How an operation on vectors is written once for each instruction set.

use std::array::from_fn;

/// Makes a vector from the one of four expressions that suits `S`. Inside each, the operands are the
/// registers or arrays that it needs.
macro_rules! pick {
    ($simd:expr, [$($operand:ident),*], $portable:expr, $avx2:expr, $avx512:expr, $neon:expr $(,)?) => {{
        $(let $operand = $operand.register;)*
        // SAFETY: `$simd` proves that the processor has the instructions of its level. In that level's arm
        // each operand and the result are plain data of the register's size, and loads stay in their slice.
        let register = unsafe {
            match S::LEVEL {
                Level::Portable => pick!(@arm [$($operand),*], $portable),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => pick!(@arm [$($operand),*], $avx2),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => pick!(@arm [$($operand),*], $avx512),
                #[cfg(target_arch = "aarch64")]
                Level::Neon => pick!(@arm [$($operand),*], $neon),
            }
        };
        Vector { simd: $simd, register, lane: std::marker::PhantomData }
    }};
    (@arm [$($operand:ident),*], $result:expr) => {{
        $(let $operand = std::mem::transmute_copy(&$operand);)*
        std::mem::transmute_copy(&$result)
    }};
}

#[inline(always)]
pub(super) fn each<T: Copy, const N: usize>(a: [T; N], b: [T; N], op: impl Fn(T, T) -> T) -> [T; N] {
    from_fn(|lane| op(a[lane], b[lane]))
}

/// Operations that pair the lanes of two vectors and are one instruction everywhere.
macro_rules! lanewise {
    ($($lane:ty, $(impl $trait:ident)? fn $name:ident: $portable:expr, $avx2:ident, $avx512:ident, $neon:ident;)*) => {
        $(lanewise!(@one $lane, [$($trait)?], $name, $portable, $avx2, $avx512, $neon);)*
    };
    (@one $lane:ty, [$trait:ident], $($method:tt)*) => {
        impl<S: Simd> $trait for Vector<S, $lane> {
            type Output = Self;
            lanewise!(@method pub(self), $lane, $($method)*);
        }
    };
    (@one $lane:ty, [], $($method:tt)*) => {
        impl<S: Simd> Vector<S, $lane> {
            lanewise!(@method pub, $lane, $($method)*);
        }
    };
    (@method pub(self), $($method:tt)*) => { lanewise!(@body [], $($method)*); };
    (@method pub, $($method:tt)*) => { lanewise!(@body [pub], $($method)*); };
    (@body [$($public:tt)?], $lane:ty, $name:ident, $portable:expr, $avx2:ident, $avx512:ident, $neon:ident) => {
        #[doc = concat!("The `", stringify!($name), "` of each pair of lanes.")]
        #[inline(always)]
        $($public)? fn $name(self, b: Self) -> Self {
            let a = self;
            let portable = $portable;
            pick!(
                self.simd,
                [a, b],
                each::<$lane, { 16 / size_of::<$lane>() }>(a, b, portable),
                $avx2(a, b),
                $avx512(a, b),
                $neon(a, b),
            )
        }
    };
}

pub(super) use {lanewise, pick};
