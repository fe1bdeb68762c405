//! The flags for live runs.
