//! A register of lanes, and its ways to and from memory.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Simd, WIDEST};

/// As many values of `T` as fill a register of `S`. Arithmetic wraps, and a mask has all bits or none
/// set in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, T> {
    pub(super) simd: S,
    pub(super) register: S::Register,
    pub(super) lane: PhantomData<T>,
}

impl<S: Simd, T: Pod> Vector<S, T> {
    pub const LANES: usize = S::BYTES / size_of::<T>();

    /// The first lanes of `values`. It panics if there are too few.
    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        let values = &values[..Self::LANES];
        // SAFETY: the slice has a register's bytes, and any bytes make a register.
        let register = unsafe { values.as_ptr().cast::<S::Register>().read_unaligned() };
        Self { simd, register, lane: PhantomData }
    }

    /// Overwrites the first values of `to`. It panics if there are too few.
    #[inline(always)]
    pub fn store(self, to: &mut [T]) {
        let to = &mut to[..Self::LANES];
        // SAFETY: the slice has a register's bytes, and any bytes make a `T`.
        unsafe { to.as_mut_ptr().cast::<S::Register>().write_unaligned(self.register) }
    }

    /// The same bits as other lanes.
    #[inline(always)]
    pub fn cast<U>(self) -> Vector<S, U> {
        Vector { simd: self.simd, register: self.register, lane: PhantomData }
    }
}

/// Asks for `values` to be brought near, for a read that the processor cannot foresee.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    for line in values.iter().step_by(WIDEST / size_of::<T>()).map(std::ptr::from_ref) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing that a program can see, and every x86-64 has it.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line.cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch changes nothing that a program can see.
        unsafe {
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
        let _ = line;
    }
}
