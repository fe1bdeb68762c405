//! The factory calibration of a ZED camera, `SN*.conf`, with a section for each resolution.

use super::document::Document;
use super::draft::{Distortion, Draft, DraftCamera, Unit};
use super::node::Node;
use super::{Format, Hints, LensModel, both, one};
use crate::camera::{Pose, unusable};
use crate::{Result, Size};

/// The first that a file has is taken when the frames' size is not known.
const MODES: [(&str, Size); 8] = [
    ("HD", Size::new(1280, 720)),
    ("FHD1200", Size::new(1920, 1200)),
    ("FHD", Size::new(1920, 1080)),
    ("2K", Size::new(2208, 1242)),
    ("VGA", Size::new(672, 376)),
    ("SVGA", Size::new(960, 600)),
    ("QHDPLUS", Size::new(3200, 1800)),
    ("4K", Size::new(3840, 2160)),
];

pub(super) const FORMAT: Format = Format {
    name: "ZED",
    recognizes: |document| MODES.iter().any(|(mode, _)| document.has(&format!("LEFT_CAM_{mode}"))),
    read,
};

fn read(documents: &[Document], hints: &Hints) -> Result<Draft> {
    let document = one(documents)?;
    let root = document.root();
    let modes: Vec<_> =
        MODES.into_iter().filter(|(mode, _)| document.has(&format!("LEFT_CAM_{mode}"))).collect();
    // Some modes crop the sensor and others bin it, so one cannot be scaled to stand in for another.
    let wanted = hints.calibrated_size.or(hints.frame_size);
    let &(mode, size) = modes.iter().find(|(_, size)| wanted.is_none_or(|wanted| wanted == *size)).ok_or_else(|| {
        let sizes: Vec<_> = modes.iter().map(|(_, size)| size.to_string()).collect();
        unusable(format!(
            "one view of this camera is {}, which the frames are not: pass --side-by-side if each holds both views, or \
             --calibrated-size with the size that they were resized from",
            sizes.join(" or ")
        ))
    })?;
    let cameras = both(["LEFT", "RIGHT"], |side| camera(&root.get(&format!("{side}_CAM_{mode}"))?, size))?;
    let stereo = root.get("STEREO")?;
    let angle = |name: &str| number(&stereo.get_any(&[&format!("{name}_{mode}"), name])?);
    // Old files leave the small offsets out.
    let field = |name: &str| {
        stereo.find_any(&[&format!("{name}_{mode}"), name]).map_or(Ok(0.0), |node| number(&node))
    };
    // CV, for convergence, is the turn about y.
    let rotation = [angle("RX")?, angle("CV").or_else(|missing| angle("RY").or(Err(missing)))?, angle("RZ")?];
    let translation = [-number(&stereo.get("Baseline")?)?, field("TY")?, field("TZ")?];
    Ok(Draft::new(cameras, Pose::from_rotation_vector(rotation, translation), Unit::Fixed(0.001)))
}

/// The maker's tools write numbers in the user's locale. A value is one number, so a comma can only be its decimal mark.
fn number(node: &Node) -> Result<f64> {
    let text = node.text()?;
    let number = text.replacen(',', ".", 1).parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| node.error(format!("{text:?} is not a number")))
}

fn camera(section: &Node, size: Size) -> Result<DraftCamera> {
    let [[fx, fy], [cx, cy]] =
        both([["fx", "fy"], ["cx", "cy"]], |keys| both(keys, |key| number(&section.get(key)?)))?;
    let field = |key: &&str| section.find(key).map_or(Ok(0.0), |node| number(&node));
    let fields = |keys: &[&str]| keys.iter().map(field).collect::<Result<Vec<f64>>>();
    let distortion = if field(&"k4")? != 0.0 && section.find_any(&["p1", "k5"]).is_none() {
        Distortion::Listed(None, fields(&["k1", "k2", "k3", "k4"])?)
    } else {
        Distortion::Listed(
            Some(LensModel::RadialTangential),
            fields(&["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"])?,
        )
    };
    Ok(DraftCamera::new([fx, fy, cx, cy], distortion, Some(size)))
}
