//! Live cameras.
