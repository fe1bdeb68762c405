//! What the tuned CPU code is made of: vectors for each instruction set, padded rows, and a way to
//! share work among threads.
//!
//! A function that is generic over [`Simd`] is compiled once for each instruction set, and
//! [`vectorized!`] picks one at run time. It must be `#[inline(always)]`, and so must every function
//! or closure through which it reaches a [`Vector`]: otherwise it is still right, but slow.

mod crew;
mod level;
mod ops;
mod pick;
mod sheet;
mod signed;
mod streaming;
#[cfg(test)]
mod tests;
mod vector;

pub use crew::{Crew, band_rows};
pub(crate) use level::Level;
pub use level::{Chosen, Simd, vectorized};
pub use sheet::Sheet;
pub(crate) use streaming::copy_past_cache;
pub use vector::{Vector, prefetch};

/// The bytes of the widest vector, which are also those of a cache line.
pub const WIDEST: usize = 64;
