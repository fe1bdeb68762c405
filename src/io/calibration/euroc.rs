//! EuRoC's `sensor.yaml`, one for each camera.

use super::document::Document;
use super::draft::{Draft, Unit};
use super::{Format, Hints, both, kalibr, two};
use crate::Result;

pub(super) const FORMAT: Format =
    Format { name: "EuRoC sensor.yaml", recognizes: |document| document.has("T_BS"), read };

fn read(documents: &[Document], _: &Hints) -> Result<Draft> {
    let files = two(documents)?;
    let cameras = both(files, |file| kalibr::camera(&file.root(), "distortion_coefficients"))?;
    let [body_from_left, body_from_right] = both(files, |file| file.root().get("T_BS")?.pose())?;
    let mut right_from_left = body_from_right.inverse() * body_from_left;
    if body_from_left.translation == body_from_right.translation {
        // The same file twice must give a baseline of zero, not one of rounding errors.
        right_from_left.translation.fill(0.0);
    }
    Ok(Draft::new(cameras, right_from_left, Unit::UsuallyMeters))
}
