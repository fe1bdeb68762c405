//! Which files make up a bag: one file, rosbag2's folder, or a folder of numbered splits.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use vergence_core::{Error, Result, text};

use super::part::Part;
use super::{Topic, Wire};

const METADATA_FILE: &str = "metadata.yaml";
const METADATA_KEY: &str = "rosbag2_bagfile_information";
const MAX_METADATA_BYTES: u64 = 8 << 20;
const EXTENSIONS: [&str; 6] = [".bag", ".bag.active", ".db3", ".db3.zstd", ".mcap", ".mcap.zstd"];

pub(super) struct Listing {
    pub(super) files: Vec<PathBuf>,
    /// Empty unless a metadata file names them.
    pub(super) topics: Vec<Topic>,
}

#[derive(Deserialize)]
struct Metadata {
    rosbag2_bagfile_information: Information,
}

#[derive(Deserialize)]
struct Information {
    relative_file_paths: Vec<PathBuf>,
    topics_with_message_count: Vec<Counted>,
}

#[derive(Deserialize)]
struct Counted {
    topic_metadata: TopicMetadata,
    message_count: u64,
}

#[derive(Deserialize)]
struct TopicMetadata {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    serialization_format: String,
}

/// Whether `path` is a bag by its name or its content, a folder of bag files, or rosbag2's metadata file.
pub(crate) fn is_bag(path: &Path) -> bool {
    match folder_of(path) {
        Some(folder) => metadata_text(folder).is_some() || !bag_files(folder).is_empty(),
        // Looking into a pipe or a device would block, or take its bytes away.
        None => path.is_file() && (stem(path).is_some() || Part::open(path).is_ok()),
    }
}

/// The files that would be read if `path` were opened as a bag.
pub fn files_of_bag(path: &Path) -> Vec<PathBuf> {
    list(path).map(|listing| listing.files).unwrap_or_default()
}

fn folder_of(path: &Path) -> Option<&Path> {
    if path.ends_with(METADATA_FILE) && path.is_file() {
        return path
            .parent()
            .map(|folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    }
    path.is_dir().then_some(path)
}

pub fn list(path: &Path) -> Result<Listing> {
    let Some(folder) = folder_of(path) else {
        return Ok(Listing { files: vec![path.to_owned()], topics: Vec::new() });
    };
    // The files say all that the metadata does, only more slowly. A killed recorder writes none.
    match metadata_text(folder).and_then(|text| serde_saphyr::from_str::<Metadata>(&text).ok()) {
        Some(metadata) if !metadata.rosbag2_bagfile_information.relative_file_paths.is_empty() => {
            listed(folder, metadata.rosbag2_bagfile_information)
        }
        _ => Ok(Listing { files: splits(folder)?, topics: Vec::new() }),
    }
}

fn metadata_text(folder: &Path) -> Option<String> {
    let file = Some(folder.join(METADATA_FILE)).filter(|file| file.is_file())?;
    text::read(&file, MAX_METADATA_BYTES).ok().filter(|text| text.contains(METADATA_KEY))
}

fn listed(folder: &Path, information: Information) -> Result<Listing> {
    let find = |listed: &PathBuf| {
        // Early versions put the folder's own name in front.
        let file = folder.join(listed.file_name().unwrap_or_default());
        let unpacked =
            file.extension().is_some_and(|extension| extension == "zstd").then(|| file.with_extension(""));
        [Some(file.clone()), unpacked].into_iter().flatten().find(|file| file.is_file()).ok_or_else(|| {
            let fix = format!("restore it, or move {METADATA_FILE} away to read the files that are there");
            Error::file(file, format!("is listed in {METADATA_FILE} but is missing; {fix}"))
        })
    };
    let topic = |Counted { topic_metadata: topic, message_count: count }| Topic {
        count,
        ..Topic::new(&topic.name, &topic.type_name, Wire::named(&topic.serialization_format))
    };
    Ok(Listing {
        files: information.relative_file_paths.iter().map(find).collect::<Result<_>>()?,
        topics: information.topics_with_message_count.into_iter().map(topic).collect(),
    })
}

/// A bag file's name without its extensions.
fn stem(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).map(str::to_owned)
}

fn bag_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries
        .filter(|file| stem(file).is_some_and(|stem| !stem.starts_with('.')) && file.is_file())
        .collect();
    files.sort();
    // `ros2 bag play` leaves an unpacked copy beside a compressed file.
    files.dedup_by(|packed, plain| packed.with_extension("") == *plain);
    files
}

/// Both generations of ROS end the names of split files in `_0`, `_1` and so on.
fn splits(folder: &Path) -> Result<Vec<PathBuf>> {
    let number = |file: &PathBuf| stem(file)?.rsplit_once('_')?.1.parse::<u32>().ok();
    let mut files = bag_files(folder);
    files.sort_by_key(number);
    if files.is_empty() {
        return Err(Error::file(
            folder,
            "holds no .bag, .db3 or .mcap file; check that the bag was copied whole",
        ));
    }
    let follows = |pair: &[PathBuf]| number(&pair[0]).is_some() && number(&pair[0]) < number(&pair[1]);
    if !files.windows(2).all(follows) {
        let names: Vec<_> =
            files.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect();
        return Err(Error::file(
            folder,
            format!("holds several bags; name one of them: {}", names.join(", ")),
        ));
    }
    Ok(files)
}
