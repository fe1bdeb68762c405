//! The owner thread and its channels.
