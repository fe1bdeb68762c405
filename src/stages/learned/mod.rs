//! A small network in integers that repairs SGM's matches. `training/` makes its weights.
//!
//! It never regresses a disparity. It sees the differences between candidates and how well each matches, and
//! gives choices, small corrections, weights and gates. So it knows no range, and eight bits suit it.
//!
//! It works on *quarters*, cells of 4×4 pixels, then on *halves* of 2×2, and last on pixels.

mod arithmetic;
mod compare;
mod features;
mod halves;
mod layer;
mod picture;
mod pixels;
mod planes;
mod quarters;
mod rivals;
mod start;
#[cfg(test)]
mod tests;
mod weights;

use compare::Views;
use features::Features;
use layer::Layer;
use vergence_compute::plan::{Buf, Kernels, Launch, Plan};
use vergence_core::image::Rgba;
use weights::Tables;

use super::kernel_source;
use super::matching::{Match, Preset, Range};
use crate::Size;

/// An hourglass halves its plane this many times.
const DEPTH: usize = 3;
/// The second round corrects what the first one's planes got wrong.
const ROUNDS: usize = 2;

/// The preset of SGM that the network starts from.
pub(crate) fn sgm_preset(preset: Preset) -> Preset {
    if preset == Preset::Fast { Preset::Fast } else { Preset::Balanced }
}

/// What every stage of the network needs.
#[derive(Clone, Copy)]
struct Network {
    range: Range,
    /// They cover the image, whose last row and column repeat.
    quarters: Size,
    tables: Buf<Tables>,
}

impl Network {
    fn halves(self) -> Size {
        Size::new(2 * self.quarters.width, 2 * self.quarters.height)
    }

    /// A kernel of `learned.cu`. All get the same constants, so that the file is compiled once.
    fn launch<'a>(self, kernels: &'a mut Kernels, entry: &'static str) -> &'a mut Launch {
        let file = kernel_source!(
            "learned.cu", "learned.cuh", "learned_cells.cuh", "learned_inputs.cuh", "learned_scans.cuh", "learned_choices.cuh";
            features::define, arithmetic::define, picture::define, compare::define, start::define, rivals::define,
            planes::define, quarters::define, halves::define, pixels::define
        );
        kernels.launch(file, entry)
    }
}

pub(crate) fn add(
    plan: &mut Plan,
    rgb: [Buf<Rgba>; 2],
    gray: [Buf<u8>; 2],
    sgm: Buf<Match>,
    range: Range,
    preset: Preset,
) -> Buf<Match> {
    let quarters = Size::new(sgm.size.width.div_ceil(4), sgm.size.height.div_ceil(4));
    let network = Network { range, quarters, tables: weights::tables(plan) };

    let [left, right] = [0, 1].map(|side| look(plan, network, rgb[side], gray[side]));
    let views =
        Views { units: [left.half_units, right.half_units], picture: left.picture, detail: right.detail };
    let volume = rivals::add_volume(plan, network, [left.quarter_units, right.quarter_units]);
    let start = start::add(plan, network, sgm);

    let mut gates = (Layer::linear("quarters.head").add(plan, left.quarters), 0);
    let mut last = None;
    for round in 0..ROUNDS {
        let rivals = rivals::add(plan, network, volume, gates);
        let inputs = quarters::Inputs { views, features: left.quarters, start, rivals, last };
        let seen = quarters::add_evidence(plan, network, inputs);
        let state = hourglass(plan, &format!("round{round}"), seen);
        let head = Layer::linear(&format!("round{round}.head")).add(plan, state);
        let chosen = quarters::add_choice(plan, network, inputs, head);
        let estimate = planes::add(plan, network, chosen, round % 2 == 0);
        (gates, last) = ((head, quarters::NEXT_GATES), Some(quarters::Round { state, chosen, estimate }));
    }

    let last = last.expect("there is a round");
    let context = Layer::linear("cells.context").add(plan, last.state);
    let inputs = halves::Inputs { views, features: left.halves, context, start, last };
    let seen = halves::add_evidence(plan, network, inputs);
    let state = chain(plan, &["cells.entry", "cells.first", "cells.second"], seen);
    let head = Layer::linear("cells.head").add(plan, state);
    let levels = halves::add_choice(plan, network, inputs, head);

    let seen = pixels::add_evidence(plan, network, views, state, levels);
    let state = Layer::rectified("pixels.entry").add(plan, seen);
    let head = Layer::linear("pixels.head").add(plan, state);
    pixels::add_choice(plan, network, levels, head, sgm, preset == Preset::Accurate)
}

/// What the network makes of one image.
struct Look {
    picture: Features,
    detail: Features,
    halves: Features,
    quarters: Features,
    half_units: Features,
    quarter_units: Features,
}

fn look(plan: &mut Plan, network: Network, rgb: Buf<Rgba>, gray: Buf<u8>) -> Look {
    let (picture, detail) = picture::add(plan, network, rgb, gray);
    let halves = Layer::rectified("halves.down").folded().add(plan, picture);
    let halves = Layer::rectified("halves.mix").add(plan, halves);
    let quarters = Layer::rectified("quarters.down").halving().add(plan, halves);
    let quarters = Layer::rectified("quarters.mix").add(plan, quarters);
    let half_units = Layer::unit("halves.match").add(plan, halves);
    let quarter_units = Layer::unit("quarters.match").add(plan, quarters);
    Look { picture, detail, halves, quarters, half_units, quarter_units }
}

fn chain(plan: &mut Plan, names: &[&str], input: Features) -> Features {
    names.iter().fold(input, |plane, name| Layer::rectified(name).add(plan, plane))
}

/// Down to an eighth of the plane and up again, so that a cell hears from those far away.
fn hourglass(plan: &mut Plan, name: &str, input: Features) -> Features {
    let layer = |part: &str, level: usize| Layer::rectified(&format!("{name}.{part}{level}"));
    let mut plane = chain(plan, &[&format!("{name}.entry"), &format!("{name}.level0")], input);
    let mut skips = Vec::new();
    for level in 1..=DEPTH {
        skips.push(plane);
        plane = layer("down", level).halving().add(plan, plane);
        plane = layer("level", level).add(plan, plane);
    }
    for (above, skip) in skips.into_iter().enumerate().rev() {
        plane = layer("narrow", above + 1).onto(skip).add(plan, plane);
        plane = layer("up", above + 1).onto(plane).add(plan, plane);
    }
    plane
}
