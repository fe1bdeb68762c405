//! The ground results.

use super::Results;
use crate::stages::ground::{self, GroundLine, GroundMap, MapDocument, Setup};
use crate::stages::{drift, guard};
use crate::{Warning, output};

impl Results {
    /// The ground, its map and the virtual laser scan.
    pub fn map(&self) -> Option<GroundMap<'_>> {
        let settings = &self.program().config().settings;
        Some(GroundMap {
            settings: &settings.map,
            setup: Setup::new(self.geometry()?, settings.range().ok()?, &settings.map),
            pose: self.values(ground::POSE)?.0[0],
            cells: self.values(output::MAP_CELLS)?.0,
            heights_mm: self.values(ground::HEIGHTS)?.0,
            beams: self.values(ground::SCAN)?.0,
        })
    }

    /// The painted lines that lie on the [`map`](Self::map)'s ground, in meters. Each call traces them
    /// anew, on the caller's thread.
    pub fn ground_lines(&self) -> Option<Vec<GroundLine>> {
        Some(self.map()?.lay(&self.lines()?))
    }

    /// The map's pose, grid, lines and scan, to be serialized.
    pub fn map_document(&self) -> Option<MapDocument> {
        Some(MapDocument::new(&self.map()?, self.ground_lines()?))
    }

    /// Whether the two pictures are those of two cameras that run.
    fn has_sound_pictures(&self) -> bool {
        self.values(guard::PICTURES).is_some_and(|(pictures, _)| pictures[0].fault == guard::Fault::NONE)
    }

    /// Whether no guard has found a fault with the rig.
    pub(crate) fn is_trusted(&self) -> bool {
        self.has_sound_pictures() && self.fit().is_none_or(|fit| fit.fault == drift::Fault::NONE)
    }

    pub(super) fn ground_warnings(&self) -> Option<Warning> {
        let map = self.map().filter(|map| map.ground().is_none())?;
        let floor = self.values(ground::FLOOR)?.0[0];
        let message = if !self.is_trusted() {
            "the rig cannot be trusted, so no cell is free; the frame's other warnings say why".into()
        } else if map.settings.mounting.is_some() {
            "no ground is seen where map.mounting puts it, so no cell is free; check the lenses, the view and the mounting"
                .into()
        } else if floor.is_known() {
            format!(
                "no ground is seen where the first floor lay, {:.2} m below the camera, so no cell is free; check the \
                 view, and if the camera's height has changed, start again or reset the engine",
                floor.height
            )
        } else {
            "no ground is seen, so no cell is free; check the lenses and the view, and give map.mounting if the camera \
             is on its side or looks steeply down"
                .into()
        };
        Some(Warning::new("no_ground", message))
    }
}
