//! The ground results.

use super::Results;
use crate::Warning;
use crate::stages::ground::{self, GroundLine, GroundMap, Setup};

impl Results {
    /// The ground, its map and the virtual laser scan.
    pub fn map(&self) -> Option<GroundMap<'_>> {
        let settings = &self.program().config().settings;
        Some(GroundMap {
            settings: &settings.map,
            setup: Setup::new(self.geometry()?, settings.range().ok()?, &settings.map),
            pose: self.values(ground::POSE)?.0[0],
            cells: self.values(ground::CELLS)?.0,
            heights_mm: self.values(ground::HEIGHTS)?.0,
            beams: self.values(ground::SCAN)?.0,
        })
    }

    /// The painted lines that lie on the [`map`](Self::map)'s ground, in meters. Each call traces them
    /// anew, on the caller's thread.
    pub fn ground_lines(&self) -> Option<Vec<GroundLine>> {
        Some(self.map()?.lay(&self.lines()?))
    }

    pub(super) fn ground_warnings(&self) -> Vec<Warning> {
        let Some(map) = self.map().filter(|map| map.ground().is_none()) else { return Vec::new() };
        let message = if map.settings.mounting.is_some() {
            "no ground is seen where map.mounting puts it, so no cell is free; check the lenses, the view and the mounting"
        } else {
            "no ground is seen, so the whole map is unknown; check the lenses and the view, and give map.mounting if the \
             camera is on its side or looks steeply down"
        };
        vec![Warning::new("no_ground", message)]
    }
}
