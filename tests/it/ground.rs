//! Tests: ground.
