//! The stages. Each folder has an `add` function that appends its stage to a plan.

pub(crate) mod body;
pub(crate) mod color;
pub(crate) mod components;
pub(crate) mod depth;
pub(crate) mod disparity;
pub(crate) mod drift;
pub(crate) mod fill;
pub(crate) mod filter;
pub(crate) mod flip;
pub(crate) mod gray;
pub(crate) mod ground;
pub(crate) mod guard;
pub(crate) mod height;
mod kernel_file;
pub(crate) mod learned;
pub(crate) mod left_right;
mod levels;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod luv;
pub(crate) mod matching;
pub(crate) mod median;
pub(crate) mod morphology;
pub(crate) mod near;
pub(crate) mod noise;
mod pointwise;
pub(crate) mod prefilter;
pub(crate) mod rectify;
pub(crate) mod sgm;
pub(crate) mod sobel;
pub(crate) mod ssd;
pub(crate) mod temporal;
pub(crate) mod threshold;
pub(crate) mod tracking;
mod windows;

pub(crate) use kernel_file::kernel_source;
