//! Tests: bags.
