//! The table of outputs. Stages, results, files and bindings all read it.

use std::fmt;

use serde::{Deserialize, Serialize};
use vergence_compute::plan::{Demand, Port};

/// The type of an output's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A byte.
    U8,
    /// An unsigned integer of 32 bits.
    U32,
    /// A float of 32 bits.
    F32,
}

/// What an output is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    Images,
    Matches,
    /// It takes a calibration.
    Meters,
    /// A session keeps it over many frames.
    Memory,
    /// It takes a calibration, but no matches.
    Motion,
}

/// What an output's image holds. Those of the maps have a value for each cell, and the others for each pixel of
/// the rectified left image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// Its name in settings, flags and bindings.
    pub name: &'static str,
    /// What it shows, in a line.
    pub meaning: &'static str,
    /// The type of its values.
    pub element: Element,
    /// How many values a pixel has; 0 for an output that is no image.
    pub channels: usize,
    /// "px", "m", or empty for a plain number.
    pub unit: &'static str,
    /// What stands where there is no value, or empty if there always is one.
    pub missing: &'static str,
    basis: Basis,
}

/// The type of an output's pixel.
trait Pixel {
    const ELEMENT: Element;
    const CHANNELS: usize = 1;
}

impl Pixel for u8 {
    const ELEMENT: Element = Element::U8;
}

impl Pixel for () {
    const ELEMENT: Element = Element::U8;
    const CHANNELS: usize = 0;
}

impl Pixel for u32 {
    const ELEMENT: Element = Element::U32;
}

impl Pixel for f32 {
    const ELEMENT: Element = Element::F32;
}

impl<T: Pixel, const N: usize> Pixel for [T; N] {
    const ELEMENT: Element = T::ELEMENT;
    const CHANNELS: usize = N;
}

macro_rules! outputs {
    ($(#[doc = $meaning:literal]
    $output:ident, $name:literal, $port:ident: $pixel:ty, $unit:literal, $missing:literal, $basis:ident;)*) => {
        /// Something that an engine can compute. [`Results::image`](crate::Results::image) gives its image.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Output {
            $(#[doc = $meaning] #[serde(rename = $name)] $output,)*
        }

        impl Output {
            /// Every output.
            pub const ALL: &[Self] = &[$(Self::$output),*];

            /// Its row of the table.
            pub const fn description(self) -> Description {
                match self {
                    $(Self::$output => Description {
                        name: $name,
                        meaning: $meaning.trim_ascii(),
                        element: <$pixel>::ELEMENT,
                        channels: <$pixel>::CHANNELS,
                        unit: $unit,
                        missing: $missing,
                        basis: Basis::$basis,
                    },)*
                }
            }
        }

        $(pub(crate) const $port: Port<$pixel> = Output::$output.port($name);)*
    };
}

// The variant, its name, the port that its stage exports, the pixel, its unit, the missing value, the basis.
outputs! {
    /// Disparity in pixels.
    Disparity, "disparity", DISPARITY: f32, "px", "+inf", Matches;
    /// Why each pixel has a disparity or lacks one.
    Reason, "reason", REASON: u8, "", "", Matches;
    /// How sure the matcher is of each pixel.
    Confidence, "confidence", CONFIDENCE: u8, "", "0", Matches;
    /// The winning cost of each pixel, from the SSD matcher.
    Cost, "cost", COST: u32, "", "4294967295", Matches;
    /// Depth along the optical axis.
    Depth, "depth", DEPTH: f32, "m", "NaN; -inf if too near, +inf if too far", Meters;
    /// Each depth's standard deviation.
    DepthSigma, "depth-sigma", DEPTH_SIGMA: f32, "m", "NaN; +inf if filled", Meters;
    /// A point for each pixel: x right, y down, z forward.
    Cloud, "cloud", CLOUD: [f32; 3], "m", "NaN", Meters;
    /// The rectified left image: red, green, blue and a spare byte.
    Left, "left", LEFT: [u8; 4], "", "", Images;
    /// The rectified right image: red, green, blue and a spare byte.
    Right, "right", RIGHT: [u8; 4], "", "", Images;
    /// Painted lines: a mask, and polylines.
    Lines, "lines", LINE_MASK: u8, "", "", Images;
    /// The cells of the ground map, with the ground's pose and a virtual laser scan.
    Map, "map", MAP_CELLS: u8, "", "0", Meters;
    /// Each pixel's height over the ground's plane.
    Height, "height", HEIGHT: f32, "m", "NaN", Meters;
    /// The camera's pose and velocity.
    Trajectory, "trajectory", _TRAJECTORY: (), "", "", Motion;
    /// The cells of the map around the robot, which remembers.
    LocalMap, "local-map", LOCAL_CELLS: u8, "", "0", Memory;
    /// The ground's height in each cell of the local map.
    LocalHeight, "local-height", LOCAL_HEIGHT: f32, "m", "NaN", Memory;
    /// The ground's slope in each cell of the local map, as rise over run.
    LocalSlope, "local-slope", LOCAL_SLOPE: f32, "", "NaN", Memory;
    /// The distance from each cell of the local map to the nearest hazard.
    LocalDistance, "local-distance", LOCAL_DISTANCE: f32, "m", "+inf", Memory;
}

impl Output {
    pub(crate) const fn port<T>(self, name: &'static str) -> Port<T> {
        Outputs::of(&[self]).port(name)
    }
}

/// Its name.
impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description().name)
    }
}

/// A set of [`Output`]s.
///
/// ```
/// use vergence::{Output, Outputs};
///
/// let outputs = Outputs::of(&[Output::Disparity]).with(Output::Depth);
/// assert!(outputs.contains(Output::Depth));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Output>", into = "Vec<Output>")]
pub struct Outputs(u32);

impl Outputs {
    /// The outputs in meters, which need a calibration.
    pub(crate) const METRIC: Self = Self::based_on(Basis::Meters).and(Self::POSED);
    /// The outputs for which the matcher runs.
    pub(crate) const MATCHED: Self =
        Self::based_on(Basis::Matches).and(Self::based_on(Basis::Meters)).and(Self::MAPPED);
    /// Those of the local map.
    pub(crate) const MAPPED: Self = Self::based_on(Basis::Memory);
    /// Those that take a pose.
    pub(crate) const POSED: Self = Self::based_on(Basis::Motion).and(Self::MAPPED);
    /// No output, but all that the engine carries from pair to pair.
    pub(crate) const STATE: Self = Self(1 << (u32::BITS - 2));
    /// No output, but a look at the pictures for the next pair to be compared with.
    pub(crate) const GLANCE: Self = Self(1 << (u32::BITS - 1));
    /// The outputs for which the pictures are compared.
    pub(crate) const WATCHED: Self = Self::MATCHED.and(Self::POSED).and(Self::GLANCE);

    const fn based_on(basis: Basis) -> Self {
        let (mut set, mut outputs) = (Self(0), Output::ALL);
        while let [first, rest @ ..] = outputs {
            if first.description().basis as u8 == basis as u8 {
                set = set.with(*first);
            }
            outputs = rest;
        }
        set
    }

    /// What a frame computes when these are selected: unless it is only a glance, also the state.
    pub(crate) const fn with_state(self) -> Self {
        if self.0 == Self::GLANCE.0 { self } else { self.and(Self::STATE) }
    }

    /// The set of these outputs.
    pub const fn of(mut outputs: &[Output]) -> Self {
        let mut set = Self(0);
        while let [first, rest @ ..] = outputs {
            (set, outputs) = (set.with(*first), rest);
        }
        set
    }

    /// This set and `output`.
    #[must_use]
    pub const fn with(self, output: Output) -> Self {
        Self(self.0 | 1 << output as u32)
    }

    /// The outputs of both sets.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Those of this set that `other` has too.
    pub(crate) const fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// This set but for `output`.
    #[must_use]
    pub const fn without(self, output: Output) -> Self {
        Self(self.0 & !(1 << output as u32))
    }

    /// Whether `output` is in the set.
    pub const fn contains(self, output: Output) -> bool {
        self.0 & 1 << output as u32 != 0
    }

    /// The members of the set.
    pub fn iter(self) -> impl Iterator<Item = Output> {
        Output::ALL.iter().copied().filter(move |output| self.contains(*output))
    }

    pub(crate) const fn demand(self) -> Demand {
        Demand(self.0)
    }

    /// A port whose buffer is exported when any of these is asked for.
    pub(crate) const fn port<T>(self, name: &'static str) -> Port<T> {
        Port::new(name, self.demand())
    }

    pub(crate) const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<Output> for Outputs {
    fn from_iter<I: IntoIterator<Item = Output>>(outputs: I) -> Self {
        outputs.into_iter().fold(Self(0), Self::with)
    }
}

impl From<Vec<Output>> for Outputs {
    fn from(outputs: Vec<Output>) -> Self {
        Self::of(&outputs)
    }
}

impl From<Outputs> for Vec<Output> {
    fn from(outputs: Outputs) -> Self {
        outputs.iter().collect()
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
