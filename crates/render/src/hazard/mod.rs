//! Seeded scenes of one thing that a stereo camera easily overlooks, or easily mistakes for an obstacle.

mod barriers;
mod bodies;
mod builder;
mod controls;
mod footprint;
mod furniture;

use std::f32::consts::TAU;

use builder::Builder;
pub use footprint::Footprint;

use super::dice::Dice;
use super::noise::{fold, hash};
use super::{Course, Floor, Light};

/// Declares each kind once, with the function that builds it.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident => $build:path,)*) => {
        /// What a [`Hazard`] shows. "Plain" and "blank" surfaces have no texture at all.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum HazardKind {
            $($(#[$doc])* $kind,)*
        }

        impl HazardKind {
            /// Every kind.
            pub const ALL: &[HazardKind] = &[$(HazardKind::$kind),*];

            fn build(self, builder: &mut Builder) {
                match self {
                    $(HazardKind::$kind => $build(builder),)*
                }
            }
        }
    };
}

kinds! {
    /// A plain top on four thin legs.
    PlainTable => furniture::plain_table,
    /// A textured top on four thin legs.
    TexturedTable => furniture::textured_table,
    /// A plain round top on one leg in its middle.
    RoundTable => furniture::round_table,
    /// A textured board with nothing under it.
    FloatingBoard => furniture::floating_board,
    /// A plain seat and back on thin legs.
    Chair => furniture::chair,
    /// Slats on two supports.
    Bench => furniture::bench,
    /// A stepladder, from the side.
    Ladder => furniture::ladder,
    /// A plain door that stands open toward the camera, in a piece of wall.
    OpenDoor => furniture::open_door,
    /// Three plain rails between posts.
    Gate => barriers::gate,
    /// A plain barrier arm on one or two posts.
    Boom => barriers::boom,
    /// A plain belt between two stanchions.
    Belt => barriers::belt,
    /// A chain that sags between two posts.
    Chain => barriers::chain,
    /// Equal upright bars under a rail.
    Railing => barriers::railing,
    /// A square or diagonal mesh of wires between posts.
    MeshFence => barriers::mesh_fence,
    /// A low blank wall.
    BlankWall => bodies::blank_wall,
    /// A blank box.
    BlankBox => bodies::blank_box,
    /// A blank round pillar.
    Pillar => bodies::pillar,
    /// An empty pallet, 14 cm high.
    Pallet => bodies::pallet,
    /// A plain low deck on wheels, with a handle.
    Cart => bodies::cart,
    /// A forklift with raised forks, from the front or from the side.
    Forks => bodies::forks,
    /// A person who lies on the ground, in nearly plain clothes.
    LyingPerson => bodies::lying_person,
    /// A control: bare ground.
    Empty => controls::empty,
    /// A control: a beam just above 1.5 m.
    HighBeam => controls::high_beam,
    /// A control: a painted line across the way.
    StopLine => controls::stop_line,
    /// A control: the shadow of a beam that is out of sight.
    Shadow => controls::shadow,
}

#[cfg(test)]
impl HazardKind {
    /// Whether a robot 1.5 m high can drive through it.
    pub(crate) fn is_control(self) -> bool {
        matches!(self, Self::Empty | Self::HighBeam | Self::StopLine | Self::Shadow)
    }
}

/// A scene for a camera about 1 m above the origin, which looks along x and sees 40° to either side.
#[derive(Clone, Debug)]
pub struct Hazard {
    /// The ground, the light and the hazard's parts.
    pub course: Course,
    /// The middle of the hazard's front: 1.5 to 5 m away, or up to 6 m for the high beam.
    pub place_m: [f32; 2],
}

impl Hazard {
    /// With an even seed the hazard's front is exactly broadside, so that its level edges run along the
    /// image's rows. With an odd one it is turned by 5° to 40°.
    pub fn random(kind: HazardKind, floor: Floor, seed: u64) -> Hazard {
        let own_seed = hash(kind as u32, floor as u32, fold(seed)).into();
        let mut dice = Dice::new(own_seed);
        let outdoors = floor != Floor::Indoor;
        let light = Light {
            sun_azimuth_rad: dice.between(0.0, TAU),
            sun_elevation_rad: dice.between(0.5, 1.2),
            // Shadows give a plain thing away, so many scenes have none.
            overcast: dice.chance(if outdoors { 0.4 } else { 0.8 }),
            shade: if outdoors && dice.chance(0.2) { dice.between(0.1, 0.4) } else { 0.0 },
            trees: outdoors,
        };
        loop {
            // A camera that looks 20° down would not have a nearer beam in view.
            let range =
                if kind == HazardKind::HighBeam { dice.between(5.5, 6.0) } else { dice.between(1.5, 5.0) };
            let (sin, cos) = libm::sincosf(dice.between(-18.0, 18.0).to_radians());
            let turn = if seed.is_multiple_of(2) { 0.0 } else { dice.sign() * dice.between(5.0, 40.0) };
            let course = Course { floor, light, ..Course::lawn(own_seed) };
            let mut builder = Builder::new(&mut dice, course, [range * cos, range * sin], turn.to_radians());
            kind.build(&mut builder);
            if let Some(hazard) = builder.finish() {
                return hazard;
            }
        }
    }
}
