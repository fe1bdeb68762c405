//! The ground map as files.
