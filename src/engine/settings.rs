//! Every parameter, and the settings file.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use vergence_core::camera::RectifySettings;
use vergence_core::error::check_range;
use vergence_core::text;

use crate::mapping::LocalMapSettings;
use crate::odometry::OdometrySettings;
use crate::stages::matching::Range;
use crate::{
    DriftSettings, Error, FilterSettings, LimitSettings, LineSettings, MapSettings, Mask, MaskSettings,
    Preset, Result, SgmSettings, SsdSettings, TemporalSettings,
};

const FORMAT_VERSION: u32 = 1;
const FILE_LIMIT_BYTES: u64 = 4 << 20;
const MAX_THREADS: usize = 1024;
const MAX_DISPARITIES: usize = 1024;

/// Where an engine computes. All give the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Backend {
    /// CUDA if it works here, otherwise the CPU.
    #[default]
    Auto,
    /// An NVIDIA GPU.
    Cuda,
    /// The CPU, with vector instructions and threads.
    Cpu,
    /// The plain code that specifies each stage. It is slow.
    Reference,
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// How disparity is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Matcher {
    /// Block matching by the sum of squared differences.
    Ssd,
    /// Semi-global matching on census costs.
    #[default]
    Sgm,
    /// A small network that repairs SGM's matches.
    Learned,
}

/// Every parameter of the stages. In a settings file each field is a key or a table of the same name.
///
/// ```
/// use vergence::{Preset, Settings};
///
/// let settings = Settings::from_toml("preset = 'fast'\n[filter]\nfill = true")?;
/// assert_eq!(settings.preset, Preset::Fast);
/// assert!(Settings::from_toml("presets = 'fast'").is_err());
/// # Ok::<(), vergence::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    version: u32,
    /// Where to compute.
    pub backend: Backend,
    /// Which card the CUDA backend uses, as `vergence devices` numbers them.
    pub gpu: usize,
    /// Threads of the CPU backend; one per core if `None`. CUDA uses up to eight to copy
    /// frames out of ordinary memory.
    pub threads: Option<usize>,
    /// How disparity is found.
    pub matcher: Matcher,
    /// The matcher's and the filters' parameters, where the tables below leave them open.
    pub preset: Preset,
    /// How many disparities are searched.
    pub disparities: usize,
    /// The smallest disparity that is searched. It may be negative.
    pub min_disparity: i32,
    /// Significant bits of 16-bit gray frames. If `None`, they are found in each pair.
    pub gray_bits: Option<u32>,
    /// The frames come from cameras, whose noise never repeats, so a pair that does is frozen. A pipeline
    /// that reads cameras sets it.
    pub live: bool,
    /// Rectification.
    pub rectify: RectifySettings,
    /// The SSD matcher.
    pub ssd: SsdSettings,
    /// The SGM matcher, which the learned one starts from.
    pub sgm: SgmSettings,
    /// The filters after SSD or SGM.
    pub filter: FilterSettings,
    /// What each camera sees of the robot's own body.
    pub mask: MaskSettings,
    /// Limits on depth and confidence.
    pub limits: LimitSettings,
    /// The temporal filter.
    pub temporal: TemporalSettings,
    /// Painted lines.
    pub lines: LineSettings,
    /// The ground map.
    pub map: MapSettings,
    /// The stereo odometry.
    pub odometry: OdometrySettings,
    /// The map that remembers.
    pub local_map: LocalMapSettings,
    /// The drift monitor.
    pub drift: DriftSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            backend: Backend::default(),
            gpu: 0,
            threads: None,
            matcher: Matcher::default(),
            preset: Preset::default(),
            disparities: 128,
            min_disparity: 0,
            gray_bits: None,
            live: false,
            rectify: RectifySettings::default(),
            ssd: SsdSettings::default(),
            sgm: SgmSettings::default(),
            filter: FilterSettings::default(),
            mask: MaskSettings::default(),
            limits: LimitSettings::default(),
            temporal: TemporalSettings::default(),
            lines: LineSettings::default(),
            map: MapSettings::default(),
            odometry: OdometrySettings::default(),
            local_map: LocalMapSettings::default(),
            drift: DriftSettings::default(),
        }
    }
}

/// The version alone. It is read first, so that a newer file is refused as such and not for its new keys.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl Versioned {
    fn check(self) -> Result<()> {
        match self.version {
            None | Some(FORMAT_VERSION) => Ok(()),
            Some(version) => Err(Error::Settings(format!(
                "the settings have version {version}, and this release reads version {FORMAT_VERSION}; update vergence"
            ))),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Settings(format!("invalid settings: {}", cause.to_string().trim_end()))
}

impl Settings {
    /// Reads a TOML settings file, or the settings that a run recorded in its `summary.json`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let text = text::read(path.as_ref(), FILE_LIMIT_BYTES)?;
        let folder = path.as_ref().parent().unwrap_or(Path::new(""));
        let is_summary = text.trim_start().starts_with('{');
        let parsed = if is_summary { Self::from_summary(&text) } else { Self::from_toml_in(&text, folder) };
        parsed.map_err(|error| Error::file(path, error))
    }

    /// Parses TOML. Missing keys take their defaults, and unknown keys are errors.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::from_toml_in(text, Path::new(""))
    }

    /// The paths of masks start in `folder`.
    fn from_toml_in(text: &str, folder: &Path) -> Result<Self> {
        toml::from_str::<Versioned>(text).map_err(invalid)?.check()?;
        let mut table = DeTable::parse(text).map_err(invalid)?;
        if let Some(DeValue::Table(masks)) = table.get_mut().get_mut("mask").map(Spanned::get_mut) {
            for (_, mask) in masks.iter_mut() {
                if let DeValue::String(mask) = mask.get_mut() {
                    *mask = Mask::anchored(mask, folder).into();
                }
            }
        }
        Self::deserialize(toml::Deserializer::from(table)).map_err(|mut cause| {
            cause.set_input(Some(text));
            invalid(cause)
        })
    }

    fn from_summary(text: &str) -> Result<Self> {
        let summary: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
        let settings = summary.get("settings").unwrap_or(&summary);
        Versioned::deserialize(settings).map_err(invalid)?.check()?;
        Self::deserialize(settings).map_err(invalid)
    }

    /// The settings as the text of a settings file.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(invalid)
    }

    pub(crate) fn range(&self) -> Result<Range> {
        let reach = crate::Size::MAX_SIDE as i32;
        Ok(Range {
            min: check_range("min_disparity", self.min_disparity, -reach..=reach)?,
            count: check_range("disparities", self.disparities, 1..=MAX_DISPARITIES)?,
        })
    }

    /// A notice for each setting that only a session acts on.
    pub(super) fn needing_a_session(&self) -> Vec<String> {
        let cases = [
            (self.drift.correct, "drift.correct", "run `vergence doctor --fix` when a frame warns of drift"),
            (self.lines.learn_frames > 0, "lines.learn_frames", "learn a map with `vergence learn-colors`"),
        ];
        let notice =
            |(_, name, remedy)| format!("{name} has no effect on a bare engine; use a session, or {remedy}");
        cases.into_iter().filter(|case| case.0).map(notice).collect()
    }

    /// The number of threads for rayon, where 0 stands for one per core.
    pub(super) fn thread_count(&self) -> Result<usize> {
        self.threads.map_or(Ok(0), |threads| check_range("threads", threads, 1..=MAX_THREADS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_survive_both_formats() {
        let settings = Settings::from_toml("disparities = 48\n[ssd]\nwindow_px = 7").unwrap();
        assert_eq!((settings.disparities, settings.ssd.window_px), (48, Some(7)));
        assert_eq!(Settings::from_toml(&settings.to_toml().unwrap()).unwrap(), settings);
        let summary = serde_json::json!({ "frames": 3, "settings": settings }).to_string();
        assert_eq!(Settings::from_summary(&summary).unwrap(), settings);
    }

    #[test]
    fn unknown_keys_and_newer_versions_are_named() {
        let error = |text| Settings::from_toml(text).unwrap_err().to_string();
        assert!(error("[ssd]\nwindoe = 7").contains("windoe"));
        assert!(error("version = 2\nnew_key = 1").contains("update vergence"));
    }
}
