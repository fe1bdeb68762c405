//! The line results.
