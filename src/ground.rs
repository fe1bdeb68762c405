//! The ground, its map and the virtual laser scan.

pub use crate::stages::ground::{Beam, Cell, Ground, GroundMap, Mounting, Scan};
