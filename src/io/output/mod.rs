//! Result files.

pub(crate) mod atomic;
mod cloud;
pub(crate) mod floats;
pub(crate) mod folder;
pub(crate) mod kind;
pub(crate) mod ledger;
pub(crate) mod lines;
pub(crate) mod map;
pub(crate) mod png;
pub(crate) mod preview;
pub(crate) mod summary;
