//! The Sobel prefilter.
