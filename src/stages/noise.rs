//! How far a disparity may be off: one model for every matcher, for the depth's sigma and for the maps.
//!
//! An error has a part of the match's own, and a part that the rig gives to a whole region. The maps measure heights
//! against ground that the same frame shows, so only the first part counts for them. The numbers were chosen on the
//! real scenes of docs/performance.md.

use vergence_compute::plan::{Launch, constants};

/// The deviation of the surest match, and what each step less of confidence adds.
const LEAST_SIGMA_PX: f32 = 0.2;
const SIGMA_STEP_PX: f32 = 1.0 / 512.0;
/// That of a sure match. It stands for what has no confidence of its own, such as a patch of ground.
pub(crate) const SIGMA_PX: f32 = own_sigma_px(229);
/// The rig's part grows with the parallax, by this share and up to this much.
const RIG_SHARE: f32 = 0.04;
const MOST_RIG_SIGMA_PX: f32 = 0.8;

pub(crate) fn define(launch: &mut Launch) {
    constants!(launch; LEAST_SIGMA_PX, SIGMA_STEP_PX, SIGMA_PX, RIG_SHARE, MOST_RIG_SIGMA_PX);
}

/// The standard deviation of a valid match against its surroundings.
#[inline]
pub(crate) const fn own_sigma_px(confidence: u8) -> f32 {
    LEAST_SIGMA_PX + (u8::MAX - confidence) as f32 * SIGMA_STEP_PX
}

/// Its standard deviation against the truth.
#[inline]
pub(crate) fn sigma_px(confidence: u8, parallax_px: f32) -> f32 {
    let (own, rig) = (own_sigma_px(confidence), (RIG_SHARE * parallax_px).min(MOST_RIG_SIGMA_PX));
    (own * own + rig * rig).sqrt()
}
