//! The instruction sets, and the choice among them.
//!
//! `VERGENCE_SIMD` forces a lower set: `portable`, `avx2`, `avx512` or `neon`.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
use std::arch::{aarch64::uint8x16_t, is_aarch64_feature_detected as detected};
#[cfg(target_arch = "x86_64")]
use std::arch::{
    is_x86_feature_detected as detected,
    x86_64::{__m256i, __m512i},
};
use std::sync::LazyLock;

use vergence_core::{Error, Result};

/// Names an instruction set to use in place of the best one.
const OVERRIDE: &str = "VERGENCE_SIMD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// A value of such a type proves that the processor has its instructions.
///
/// # Safety
/// A value may exist only if the processor has `LEVEL`, and `Register` must be that level's register.
pub unsafe trait Simd: Copy {
    /// Which set it is.
    const LEVEL: Level;
    /// The length of a vector.
    const BYTES: usize = size_of::<Self::Register>();
    /// The machine's type for a vector.
    type Register: Copy;
}

macro_rules! instruction_sets {
    ($($(#[$arch:meta])? $level:ident, $name:literal, $register:ty, [$($feature:tt),*];)*) => {
        $(
            $(#[$arch])?
            #[derive(Clone, Copy)]
            #[doc = concat!("Proof that the processor has ", stringify!($level), ".")]
            pub struct $level(());

            $(#[$arch])?
            // SAFETY: only `Chosen::supported` makes one, after it has found the features.
            unsafe impl Simd for $level {
                const LEVEL: Level = Level::$level;
                type Register = $register;
            }

            $(#[$arch])?
            impl $level {
                /// Calls `body`, which is compiled with these instructions as far as it is inlined.
                #[inline]
                pub fn enable<R>(self, body: impl FnOnce() -> R) -> R {
                    $(#[target_feature(enable = $feature)])*
                    unsafe fn enabled<R>(body: impl FnOnce() -> R) -> R {
                        body()
                    }
                    // SAFETY: `self` proves that the processor has the features.
                    unsafe { enabled(body) }
                }
            }
        )*

        /// An instruction set that this processor has.
        #[derive(Clone, Copy)]
        pub enum Chosen {
            $(#[doc = stringify!($level)] $(#[$arch])? $level($level),)*
        }

        impl Chosen {
            /// From the worst to the best.
            pub fn supported() -> Vec<Self> {
                let mut supported = Vec::new();
                $(
                    $(#[$arch])?
                    supported.extend((true $(&& detected!($feature))*).then_some(Self::$level($level(()))));
                )*
                supported
            }

            /// Its name in `VERGENCE_SIMD`.
            pub fn name(self) -> &'static str {
                match self {
                    $($(#[$arch])? Self::$level(_) => $name,)*
                }
            }
        }
    };
}

instruction_sets! {
    Portable, "portable", [u8; 16], [];
    #[cfg(target_arch = "x86_64")]
    Avx2, "avx2", __m256i, ["avx2", "bmi1", "bmi2", "lzcnt", "popcnt"];
    // Counting the bits of bytes and their dot products came with Ice Lake and Zen 4. Older AVX-512 also slows the clock.
    #[cfg(target_arch = "x86_64")]
    Avx512, "avx512", __m512i,
        ["avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vbmi", "avx512bitalg", "avx512vnni", "bmi1", "bmi2", "lzcnt", "popcnt"];
    #[cfg(target_arch = "aarch64")]
    Neon, "neon", uint8x16_t, ["neon"];
}

static CHOICE: LazyLock<Result<Chosen>> = LazyLock::new(|| {
    let supported = Chosen::supported();
    let wanted = std::env::var_os(OVERRIDE).filter(|name| !name.is_empty());
    let chosen = supported.iter().rfind(|set| wanted.as_ref().is_none_or(|name| name == set.name()));
    chosen.copied().ok_or_else(|| {
        let names: Vec<_> = supported.iter().map(|set| set.name()).collect();
        let (wanted, names) = (wanted.unwrap_or_default(), names.join(", "));
        Error::Settings(format!("{OVERRIDE} is {wanted:?}; unset it, or give one that this CPU has: {names}"))
    })
});

impl Chosen {
    /// The best instruction set, or the one that `VERGENCE_SIMD` names.
    pub fn checked() -> Result<Self> {
        CHOICE.clone()
    }

    /// As [`checked`](Self::checked), for code that runs after the check.
    #[inline]
    pub fn get() -> Self {
        *CHOICE.as_ref().unwrap_or(&Self::Portable(Portable(())))
    }
}

/// Evaluates an expression with `simd` bound to the chosen instruction set.
#[macro_export]
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        $crate::simd::vectorized!($crate::simd::Chosen::get(), |$simd| $body)
    };
    ($chosen:expr, |$simd:pat_param| $body:expr) => {
        match $chosen {
            $crate::simd::Chosen::Portable(set) => $crate::simd::vectorized!(@with set, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Chosen::Avx2(set) => $crate::simd::vectorized!(@with set, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Chosen::Avx512(set) => $crate::simd::vectorized!(@with set, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Chosen::Neon(set) => $crate::simd::vectorized!(@with set, $simd, $body),
        }
    };
    (@with $set:ident, $simd:pat_param, $body:expr) => {{
        let $simd = $set;
        $set.enable(
            #[inline(always)]
            || $body,
        )
    }};
}
pub use vectorized;
