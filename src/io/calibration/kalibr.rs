//! Kalibr's camchain.

use super::document::Document;
use super::draft::{Distortion, Draft, DraftCamera, Unit};
use super::node::Node;
use super::{Format, Hints, both, choose_pair, one};
use crate::Result;
use crate::camera::{Lens, Pose};

const MOST_CAMERAS: usize = 32;

pub(super) const FORMAT: Format = Format {
    name: "Kalibr camchain",
    recognizes: |document| {
        document.root().find("cam0").is_some_and(|camera| camera.find("intrinsics").is_some())
    },
    read,
};

fn read(documents: &[Document], hints: &Hints) -> Result<Draft> {
    let root = one(documents)?.root();
    let chain: Vec<Node> = (0..MOST_CAMERAS).map_while(|index| root.find(&format!("cam{index}"))).collect();
    let (pair, notices) = choose_pair(&(0..chain.len()).collect::<Vec<_>>(), None, hints)?;
    let cameras = both(pair, |index| camera(&chain[index], "distortion_coeffs"))?;
    Ok(Draft::new(cameras, right_from_left(&chain, pair)?, Unit::UsuallyMeters).noting(notices))
}

fn right_from_left(chain: &[Node], [left, right]: [usize; 2]) -> Result<Pose> {
    let links = &chain[left.min(right) + 1..=left.max(right)];
    let has_imu = |index: usize| chain[index].find_any(&["T_cam_imu", "T_imu_cam"]).is_some();
    if links.iter().any(|link| link.find("T_cn_cnm1").is_none()) && has_imu(left) && has_imu(right) {
        let [left, right] = both([left, right], |index| match chain[index].find("T_cam_imu") {
            Some(from_imu) => from_imu.pose(),
            None => Ok(chain[index].get("T_imu_cam")?.pose()?.inverse()),
        })?;
        return Ok(right * left.inverse());
    }
    let mut last_from_first = links[0].get("T_cn_cnm1")?.pose()?;
    for link in &links[1..] {
        last_from_first = link.get("T_cn_cnm1")?.pose()? * last_from_first;
    }
    Ok(if left < right { last_from_first } else { last_from_first.inverse() })
}

/// A camera in Kalibr's words, which EuRoC's files share but for the key of the coefficients.
pub(super) fn camera(node: &Node, coefficients_key: &str) -> Result<DraftCamera> {
    let size = Some(node.get("resolution")?.size()?);
    let intrinsics = node.get("intrinsics")?;
    let lens_name = node.find("distortion_model");
    let is_undistorted = lens_name.as_ref().is_some_and(|name| name.text() == Ok("none"));
    let coefficients = if is_undistorted { Vec::new() } else { node.get(coefficients_key)?.numbers()? };
    let projection = node.find("camera_model");
    let known = |lens, intrinsics| Ok(DraftCamera::new(intrinsics, Distortion::Known(lens), size));
    match projection.as_ref().map_or(Ok("pinhole"), Node::text)?.to_lowercase().as_str() {
        "pinhole" => {
            let model = lens_name
                .map(|name| name.text()?.parse().map_err(|problem| name.error(problem)))
                .transpose()?;
            Ok(DraftCamera::new(intrinsics.array()?, Distortion::Listed(model, coefficients), size))
        }
        "ds" => {
            let [xi, alpha, rest @ ..] = intrinsics.array::<6>()?;
            known(Lens::DoubleSphere { xi, alpha }, rest)
        }
        "eucm" => {
            let [alpha, beta, rest @ ..] = intrinsics.array::<6>()?;
            known(Lens::ExtendedUnified { alpha, beta }, rest)
        }
        "omni" => {
            let [xi, rest @ ..] = intrinsics.array::<5>()?;
            let distortion = if is_undistorted { [0.0; 4] } else { node.get(coefficients_key)?.array()? };
            known(Lens::Omnidirectional { xi, distortion }, rest)
        }
        other => Err(node
            .get("camera_model")?
            .error(format!("{other:?} is not one of pinhole, ds, eucm and omni"))),
    }
}
