//! The standard messages that we read and write, with their fields in wire order.
//!
//! Names and meanings are those of the ROS 2 interface packages.

#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

/// A message or a part of one, described as its `.msg` file would.
pub trait Definition {
    /// As in `sensor_msgs/Image`.
    const NAME: &'static str;

    /// The type as a field is declared with it.
    fn field_type() -> String {
        Self::NAME.to_owned()
    }

    /// Adds the name and fields of this type and of those within it, each once.
    fn describe(_definitions: &mut Vec<(&'static str, String)>) {}
}

macro_rules! primitives {
    ($($rust:ty => $ros:literal),*) => {$(
        impl Definition for $rust {
            const NAME: &'static str = $ros;
        }
    )*};
}

primitives!(bool => "bool", i8 => "int8", u8 => "uint8", i32 => "int32", u32 => "uint32");
primitives!(f32 => "float32", f64 => "float64", String => "string", Level => "byte");

impl<T: Definition> Definition for Vec<T> {
    const NAME: &'static str = T::NAME;

    fn field_type() -> String {
        format!("{}[]", T::NAME)
    }

    fn describe(definitions: &mut Vec<(&'static str, String)>) {
        T::describe(definitions);
    }
}

impl<const N: usize> Definition for [f64; N] {
    const NAME: &'static str = f64::NAME;

    fn field_type() -> String {
        format!("{}[{N}]", Self::NAME)
    }
}

/// Six rows of six, which are 36 numbers on the wire.
pub type Covariance = [[f64; 6]; 6];

impl Definition for Covariance {
    const NAME: &'static str = f64::NAME;

    fn field_type() -> String {
        <[f64; 36]>::field_type()
    }
}

/// Declares structs and their definitions from one list of fields, so that the two cannot differ.
macro_rules! messages {
    ($($package:ident / $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type),*
        }

        impl Definition for $name {
            const NAME: &'static str = concat!(stringify!($package), "/", stringify!($name));

            fn describe(definitions: &mut Vec<(&'static str, String)>) {
                if definitions.iter().all(|(name, _)| *name != Self::NAME) {
                    let fields = [$(format!("{} {}\n", <$type>::field_type(), stringify!($field))),*];
                    definitions.push((Self::NAME, fields.concat()));
                    $(<$type>::describe(definitions);)*
                }
            }
        }
    )*};
}

messages! {
    builtin_interfaces/Time { sec: i32, nanosec: u32 }
    std_msgs/Header { stamp: Time, frame_id: String }

    geometry_msgs/Point { x: f64, y: f64, z: f64 }
    geometry_msgs/Vector3 { x: f64, y: f64, z: f64 }
    geometry_msgs/Quaternion { x: f64, y: f64, z: f64, w: f64 }
    geometry_msgs/Pose { position: Point, orientation: Quaternion }
    geometry_msgs/Transform { translation: Vector3, rotation: Quaternion }
    geometry_msgs/TransformStamped { header: Header, child_frame_id: String, transform: Transform }
    geometry_msgs/Twist { linear: Vector3, angular: Vector3 }
    geometry_msgs/PoseWithCovariance { pose: Pose, covariance: Covariance }
    geometry_msgs/TwistWithCovariance { twist: Twist, covariance: Covariance }
    tf2_msgs/TFMessage { transforms: Vec<TransformStamped> }

    sensor_msgs/Image {
        header: Header,
        height: u32,
        width: u32,
        encoding: String,
        is_bigendian: u8,
        step: u32,
        #[serde(with = "serde_bytes")]
        data: Vec<u8>,
    }
    sensor_msgs/CompressedImage {
        header: Header,
        format: String,
        #[serde(with = "serde_bytes")]
        data: Vec<u8>,
    }
    sensor_msgs/RegionOfInterest { x_offset: u32, y_offset: u32, height: u32, width: u32, do_rectify: bool }
    sensor_msgs/CameraInfo {
        header: Header,
        height: u32,
        width: u32,
        distortion_model: String,
        d: Vec<f64>,
        k: [f64; 9],
        r: [f64; 9],
        p: [f64; 12],
        binning_x: u32,
        binning_y: u32,
        roi: RegionOfInterest,
    }
    sensor_msgs/PointField { name: String, offset: u32, datatype: u8, count: u32 }
    sensor_msgs/PointCloud2 {
        header: Header,
        height: u32,
        width: u32,
        fields: Vec<PointField>,
        is_bigendian: bool,
        point_step: u32,
        row_step: u32,
        #[serde(with = "serde_bytes")]
        data: Vec<u8>,
        is_dense: bool,
    }
    sensor_msgs/LaserScan {
        header: Header,
        angle_min: f32,
        angle_max: f32,
        angle_increment: f32,
        time_increment: f32,
        scan_time: f32,
        range_min: f32,
        range_max: f32,
        ranges: Vec<f32>,
        intensities: Vec<f32>,
    }
    stereo_msgs/DisparityImage {
        header: Header,
        image: Image,
        f: f32,
        t: f32,
        valid_window: RegionOfInterest,
        min_disparity: f32,
        max_disparity: f32,
        delta_d: f32,
    }

    nav_msgs/Odometry { header: Header, child_frame_id: String, pose: PoseWithCovariance, twist: TwistWithCovariance }
    nav_msgs/MapMetaData { map_load_time: Time, resolution: f32, width: u32, height: u32, origin: Pose }
    nav_msgs/OccupancyGrid { header: Header, info: MapMetaData, data: Vec<i8> }

    diagnostic_msgs/KeyValue { key: String, value: String }
    diagnostic_msgs/DiagnosticStatus {
        level: Level,
        name: String,
        message: String,
        hardware_id: String,
        values: Vec<KeyValue>,
    }
    diagnostic_msgs/DiagnosticArray { header: Header, status: Vec<DiagnosticStatus> }
}

/// How serious a [`DiagnosticStatus`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Level(pub u8);

impl Level {
    pub const OK: Self = Self(0);
    pub const WARN: Self = Self(1);
    pub const ERROR: Self = Self(2);
}

const NS_PER_S: u64 = 1_000_000_000;

impl Time {
    /// Seconds wrap in 2038, and are read back as ROS 1's unsigned ones.
    pub(crate) fn from_ns(ns: u64) -> Self {
        Self { sec: (ns / NS_PER_S) as i32, nanosec: (ns % NS_PER_S) as u32 }
    }

    pub fn ns(&self) -> u64 {
        u64::from(self.sec as u32) * NS_PER_S + u64::from(self.nanosec)
    }
}

impl Header {
    pub fn new(time_ns: u64, frame_id: &str) -> Self {
        Self { stamp: Time::from_ns(time_ns), frame_id: frame_id.to_owned() }
    }
}

/// The `ros2msg` schema of `M`: its own fields, then each type that it uses.
fn schema<M: Definition>() -> String {
    let mut definitions = Vec::new();
    M::describe(&mut definitions);
    let rule = "=".repeat(80);
    let section = |(index, (name, fields)): (usize, (&str, String))| match index {
        0 => fields,
        _ => format!("{rule}\nMSG: {name}\n{fields}"),
    };
    definitions.into_iter().enumerate().map(section).collect()
}

/// A type of message.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub schema: fn() -> String,
}

impl Kind {
    pub const fn of<M: Definition>() -> Self {
        Self { name: M::NAME, schema: schema::<M> }
    }
}

macro_rules! any_message {
    ($($name:ident),*) => {
        /// Any message that we send. It serializes as that message.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Message {
            $($name(Box<$name>)),*
        }

        impl Message {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$name(_) => Kind::of::<$name>()),*
                }
            }
        }

        $(impl From<$name> for Message {
            fn from(message: $name) -> Self {
                Self::$name(Box::new(message))
            }
        })*
    };
}

any_message!(
    CameraInfo,
    DiagnosticArray,
    DisparityImage,
    Image,
    LaserScan,
    OccupancyGrid,
    Odometry,
    PointCloud2,
    TFMessage
);
