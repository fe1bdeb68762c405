//! Image stages on their own.
