//! The flags that name a calibration, supply what it leaves out, and say how to rectify.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::camera::{Flip, RectifySettings};
use crate::io::calibration::{self, Calibration, Hints, LensModel};
use crate::{Error, Result, Size};

/// What a calibration file may leave out.
#[derive(Clone, clap::Args)]
pub(super) struct HintOptions {
    /// The distance between the cameras, if the calibration leaves its unit in doubt
    #[arg(long, value_name = "METERS", allow_negative_numbers = true)]
    baseline: Option<f64>,
    /// The lens model, if the calibration leaves it in doubt: radial-tangential, fisheye or double-sphere
    #[arg(long, value_name = "MODEL")]
    lens: Option<LensModel>,
    /// The left and the right camera of a calibration that has more, such as 2,3 for KITTI's color pair
    #[arg(long, value_name = "L,R", value_parser = list::<usize, 2>)]
    cameras: Option<[usize; 2]>,
    /// The image size that the calibration was made for, if it does not say
    #[arg(long, value_name = "WxH")]
    calibrated_size: Option<Size>,
}

impl HintOptions {
    pub fn hints(&self, frame_size: Option<Size>) -> Hints {
        let Self { baseline: baseline_m, lens, cameras, calibrated_size } = *self;
        Hints { frame_size, color: false, calibrated_size, baseline_m, lens, cameras }
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Calibration")]
pub(super) struct RigOptions {
    /// A calibration file of any known format; repeat it for a calibration in several files, left first
    #[arg(long, value_name = "FILE")]
    pub calibration: Vec<PathBuf>,
    #[command(flatten)]
    supplied: HintOptions,
    /// The frames are rectified already, so that the calibration gives only the scale
    #[arg(long)]
    rectified: bool,
    /// Which cameras are mounted upside down
    #[arg(long, value_name = "CAMERAS")]
    flip: Option<Flip>,
    /// Resize the rectified images by this factor
    #[arg(long, value_name = "FACTOR")]
    scale: Option<f64>,
}

impl RigOptions {
    /// The hints for reading a calibration. `frame_size` is that of one view.
    pub fn hints(&self, frame_size: Option<Size>) -> Hints {
        self.supplied.hints(frame_size)
    }

    /// The calibration that `--calibration` names, if any.
    pub fn load(&self, hints: &Hints) -> Result<Option<Calibration>> {
        (!self.calibration.is_empty()).then(|| calibration::load(&self.calibration, hints)).transpose()
    }

    /// Overrides `settings` with the flags that were given.
    pub fn apply(&self, settings: &mut RectifySettings) {
        settings.rectified |= self.rectified;
        settings.flip = self.flip.unwrap_or(settings.flip);
        settings.scale = self.scale.unwrap_or(settings.scale);
    }
}

/// Parses `N` values with commas between them.
pub(super) fn list<T: std::str::FromStr, const N: usize>(text: &str) -> Result<[T; N], String> {
    let values: Option<Vec<T>> = text.split(',').map(|value| value.trim().parse().ok()).collect();
    values
        .and_then(|values| values.try_into().ok())
        .ok_or_else(|| format!("give {N} numbers with commas between them"))
}

/// Refuses to go on if that would replace a file unasked. A calibration is a lot of work to lose.
pub(super) fn check_free(path: &Path, overwrite: bool) -> Result<()> {
    if path.exists() && !overwrite {
        return Err(Error::file(path, "exists already; choose another name, or pass --overwrite"));
    }
    Ok(())
}

/// Writes a file that is either whole or absent.
pub(super) fn save(path: &Path, text: &str, overwrite: bool) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    check_free(path, overwrite)?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause: std::io::Error| Error::file(path, format!("cannot be written: {cause}")))
}
