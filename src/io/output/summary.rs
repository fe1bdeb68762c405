//! `summary.json`: what a run was asked to do, and how it went.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::atomic::write_atomic;
use super::kind::Kind;
use crate::camera::Geometry;
use crate::{Backend, Error, PixelFormat, Result, Settings, Size, text};

const FILE_LIMIT_BYTES: u64 = 4 << 20;
/// The settings that say where to compute. They never change a result.
const PLACEMENT_KEYS: [&str; 3] = ["backend", "gpu", "threads"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    /// Still going, or killed.
    Running,
    /// Every selected frame was tried.
    Complete,
    Interrupted,
    /// An error ended it early.
    Failed,
}

#[derive(Clone, Serialize)]
pub(crate) struct Summary {
    pub version: u32,
    pub vergence: &'static str,
    pub status: State,
    /// Why it failed, if it did.
    pub error: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub warnings: Vec<Noted>,
    pub notices: Vec<String>,
    pub backend: Backend,
    pub backend_choice: String,
    pub command: Vec<String>,
    pub input: Origin,
    pub selection: Chosen,
    pub write: Vec<Kind>,
    /// The rectified cameras (a benchmark's first).
    pub geometry: Option<Geometry>,
    /// The rig, as the text of a calibration file. A benchmark has several, and so none here.
    pub rig: Option<String>,
    /// Whether the lines came from a `trained` or an `untrained` color map, at the last frame.
    pub color_map: Option<&'static str>,
    pub settings: Settings,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Counts {
    /// Frames with results, those of the runs that this one resumed included.
    pub frames: u64,
    pub resumed: u64,
    pub failed: u64,
    pub unpaired: u64,
    pub dropped: u64,
    pub density_percent: Option<f64>,
    /// The mean of the frames' times in the engine.
    pub engine_ms: Option<f64>,
    /// From the start of the command to its last frame's last file.
    pub seconds: f64,
    pub frames_per_second: f64,
}

/// A warning, once for all the frames that had it.
#[derive(Clone, Serialize)]
pub(crate) struct Noted {
    pub code: &'static str,
    pub message: String,
    /// The frame that `message` is about, unless it is about the whole run.
    pub first_frame: Option<u64>,
    pub frames: Option<u64>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Origin {
    pub kind: String,
    /// Absolute, so that they mean the same from any folder.
    pub paths: Vec<String>,
    /// Anything else that picks the frames: a layout, or a bag's topics.
    pub views: Vec<String>,
    /// It decides which frames make pairs, and so the pairs' numbers.
    pub tolerance_ns: u64,
    pub size: Size,
    pub format: PixelFormat,
}

#[derive(Clone, Serialize)]
pub(crate) struct Chosen {
    pub start: u64,
    pub every: u64,
    pub count: Option<u64>,
    pub shard: Option<(u64, u64)>,
}

impl Summary {
    pub const VERSION: u32 = 1;

    pub fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).map_err(|cause| Error::file(path, cause))?;
        write_atomic(path, (text + "\n").as_bytes())
    }
}

impl std::fmt::Display for Noted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.first_frame, self.frames) {
            (Some(first), Some(frames @ 2..)) => {
                write!(f, "{frames} frames, from frame {first}: {}", self.message)
            }
            (Some(first), _) => write!(f, "frame {first}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

/// An earlier run's summary.
pub(super) struct Earlier(Value);

impl Earlier {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable =
            |cause| Error::file(path, format!("is not a run's summary ({cause}); choose another --out"));
        let summary: Value = serde_json::from_str(&text::read(path, FILE_LIMIT_BYTES)?)
            .map_err(|cause| unusable(cause.to_string()))?;
        match summary["version"].as_u64() {
            None => Err(unusable("it has no version".into())),
            Some(version) if version > Summary::VERSION.into() => Err(Error::file(
                path,
                format!(
                    "has version {version}, and this release reads version {}; update vergence",
                    Summary::VERSION
                ),
            )),
            Some(_) => Ok(Self(summary)),
        }
    }

    pub fn shard(&self) -> Option<(u64, u64)> {
        Deserialize::deserialize(&self.0["selection"]["shard"]).ok()
    }

    pub fn has_meters(&self) -> bool {
        !self.0["geometry"].is_null()
    }

    pub fn kinds(&self) -> Vec<Kind> {
        Deserialize::deserialize(&self.0["write"]).unwrap_or_default()
    }

    /// The first key whose change would give a frame other results in `run`.
    pub fn difference(&self, run: &Summary) -> Option<String> {
        // Through text, as the earlier one went: that changes the digits of 32-bit floats.
        let run: Value =
            serde_json::to_string(run).and_then(|text| serde_json::from_str(&text)).unwrap_or_default();
        let keys = [
            &["vergence"][..],
            &["input", "paths"],
            &["input", "views"],
            &["input", "tolerance_ns"],
            &["settings"],
            &["rig"],
        ];
        keys.into_iter().find_map(|path| {
            let [earlier, now] =
                [&self.0, &run].map(|summary| path.iter().fold(summary, |value, key| &value[key]));
            first_difference(&path.join("."), earlier, now)
        })
    }
}

fn first_difference(path: &str, earlier: &Value, now: &Value) -> Option<String> {
    match now {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| path != "settings" || !PLACEMENT_KEYS.contains(&key.as_str()))
            .find_map(|(key, value)| first_difference(&format!("{path}.{key}"), &earlier[key], value)),
        _ if earlier == now => None,
        _ if path == "rig" => Some("its calibration was another".into()),
        _ => {
            Some(format!("its {path} was {:.200}, and is now {:.200}", earlier.to_string(), now.to_string()))
        }
    }
}
