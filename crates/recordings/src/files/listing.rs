//! What a folder holds, without the strays that operating systems leave in it.

use std::path::{Path, PathBuf};

use vergence_core::{Error, Result};

use super::names::{file_name, tokens};
use super::picture::has_picture_name;

const VIDEO_EXTENSIONS: [&str; 14] =
    ["mp4", "mkv", "avi", "mov", "webm", "m4v", "mpg", "mpeg", "ts", "mts", "wmv", "h264", "mjpg", "y4m"];

/// A folder's entries, each kind in natural order.
pub(super) struct Listing {
    pub path: PathBuf,
    pub folders: Vec<PathBuf>,
    pub pictures: Vec<PathBuf>,
    pub videos: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
}

impl Listing {
    pub fn of(path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::file(path, format!("cannot be listed: {cause}; check the path"));
        let entries = path.read_dir().map_err(unreadable)?.map(|entry| entry.map(|entry| entry.path()));
        let mut entries: Vec<PathBuf> = entries.collect::<Result<_, _>>().map_err(unreadable)?;
        entries.retain(|entry| !is_stray(&file_name(entry)));
        entries.sort_by_cached_key(|entry| (tokens(&super::names::stem(entry)), entry.clone()));
        let mut take = |wanted: fn(&Path) -> bool| entries.extract_if(.., |entry| wanted(entry)).collect();
        Ok(Self {
            path: path.to_owned(),
            pictures: take(has_picture_name),
            folders: take(Path::is_dir),
            videos: take(|entry| has_extension(entry, &VIDEO_EXTENSIONS)),
            others: entries,
        })
    }

    /// The subfolder with this name, in any case.
    pub fn folder(&self, name: &str) -> Option<&Path> {
        named(&self.folders, name)
    }

    /// The file with this name, in any case, if it is neither an image nor a video.
    pub fn file(&self, name: &str) -> Option<&Path> {
        named(&self.others, name)
    }
}

/// The images in a folder, in natural order: `2.png` comes before `10.png`.
pub fn images_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(Listing::of(folder)?.pictures)
}

/// Whether the name ends in one of these, in any case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

fn named<'a>(paths: &'a [PathBuf], name: &str) -> Option<&'a Path> {
    paths
        .iter()
        .map(PathBuf::as_path)
        .find(|path| path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name)))
}

/// Hidden entries include macOS's `._1.png`, which is named like an image but is none.
fn is_stray(name: &str) -> bool {
    name.starts_with('.')
        || ["thumbs.db", "desktop.ini", "__macosx", "@eadir"].contains(&name.to_lowercase().as_str())
}
