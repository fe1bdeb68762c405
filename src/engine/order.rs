//! The order of stages, for every backend. Those that the outputs do not need are dropped afterward.

use vergence_compute::plan::Plan;
use vergence_core::camera::Rectification;

use crate::stages::body::Body;
use crate::stages::{
    color, depth, disparity, drift, fill, gray, ground, guard, height, learned, limits, lines, near, rectify,
    sgm, ssd, temporal, tracking,
};
use crate::{Config, Matcher, Outputs, Result};

/// The stages from the gray pair to the finished disparity.
pub(crate) const MATCHER: &str = "matcher";
/// Those from the rectified image to the line mask.
pub(crate) const LINES: &str = "lines";

pub(super) fn plan(config: &Config, rectification: &Rectification) -> Result<Plan> {
    let (settings, range, preset) = (&config.settings, config.settings.range()?, config.settings.preset);
    let mut whole = Plan::default();
    let plan = &mut whole;

    let raw = ["left frame", "right frame"].map(|name| plan.input(name, config.format.storage(config.size)));
    let rgb = color::add(plan, raw, config.size, config.format, settings.gray_bits)?;
    let pictures = guard::add(plan, raw, rgb, settings.live);
    let rectified = rectify::add(plan, rgb, rectification);
    let gray = gray::add(plan, rectified);
    let body = Body::new(&settings.mask, config.size, rectification)?;

    if rectification.geometry.is_some() && settings.odometry.enabled {
        tracking::add(plan, gray, &body, range);
        if config.outputs.intersects(Outputs::POSED) {
            plan.hurry(tracking::FEATURES);
            plan.hurry(guard::PICTURES);
        }
    }

    let matches = plan.part(MATCHER, |plan| -> Result<_> {
        let filters = settings.filter.over(match settings.matcher {
            Matcher::Ssd => ssd::filters(preset),
            Matcher::Sgm => sgm::filters(preset),
            Matcher::Learned => sgm::filters(learned::sgm_preset(preset)),
        })?;
        let matches = match settings.matcher {
            Matcher::Ssd => ssd::add(plan, gray, range, preset, &filters, &settings.ssd)?,
            Matcher::Sgm => sgm::add(plan, gray, range, preset, &filters, &settings.sgm)?,
            Matcher::Learned => {
                let start =
                    sgm::add(plan, gray, range, learned::sgm_preset(preset), &filters, &settings.sgm)?;
                learned::add(plan, rectified, gray, start, range, preset)
            }
        };
        let matches = near::add(plan, gray, matches, range, &body);
        let matches =
            limits::add(plan, matches, range, rectification.geometry.as_ref(), &body, &settings.limits)?;
        let matches = if filters.fill { fill::add(plan, matches) } else { matches };
        let matches = temporal::add(plan, matches, gray[0], &settings.temporal)?;
        disparity::add(plan, matches, range);
        Ok(matches)
    })?;
    let rows =
        drift::add(plan, gray, matches, pictures, range, rectification.geometry.as_ref(), &settings.drift)?;

    let inputs = ground::Inputs { gray, matches, range, guards: ground::Guards { pictures, rows } };
    let locate = |geometry| ground::locate(plan, inputs, &geometry, rectification.turn_rad(), &settings.map);
    let located = rectification.geometry.map(locate).transpose()?;
    let (_, paint) = plan.part(LINES, |plan| {
        lines::add(plan, rectified[0], config.format.has_color(), &body, located, &settings.lines)
    })?;

    if let Some((geometry, located)) = rectification.geometry.as_ref().zip(located) {
        depth::add(plan, matches, pictures, range, geometry);
        ground::add_map(plan, located, paint, &settings.map);
        height::add(plan, matches, located);
        settings.local_map.check(settings.map.resolution_m)?;
    }
    Ok(whole)
}
