//! Result files.

pub(crate) mod lines;
pub(crate) mod map;
