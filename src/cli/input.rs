//! Opening `INPUT...`.
