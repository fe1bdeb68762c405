//! The `--out` folder: where each file goes, and what happens to an earlier run's.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::atomic::{PARTIAL_SUFFIX, cannot_write, final_name, write_atomic};
use super::kind::Kind;
use super::ledger::{self, Row};
use super::summary::{Earlier, Summary};
use crate::{Error, Result, Results};

const FRAME_DIGITS: usize = 6;
const SUMMARY: &str = "summary.json";
const TABLE: &str = "frames.csv";
const REPORT: &str = "report.html";
pub(crate) const BAG: &str = "results.mcap";
const ONCE: [&str; 4] = [SUMMARY, TABLE, REPORT, BAG];

/// What to do about results that the folder holds already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Existing {
    Refuse,
    Overwrite,
    Resume,
}

#[derive(Clone)]
pub(crate) struct Folder {
    root: PathBuf,
    existing: Existing,
    /// Set if another shard has taken the plain names of the files that a run has once.
    shard: Option<(u64, u64)>,
}

impl Folder {
    /// Fails if a run has been there, before any work is done. [`claim`](Self::claim) looks closer.
    pub fn check_unused(root: &Path) -> Result<()> {
        Self { root: root.to_owned(), existing: Existing::Refuse, shard: None }.refuse_results(&[])
    }

    /// Takes the folder for `run`, and writes its summary there. `inputs` are never deleted.
    pub fn claim(root: &Path, existing: Existing, run: &Summary, inputs: &[PathBuf]) -> Result<Self> {
        std::fs::create_dir_all(root).map_err(|cause| cannot_write(root, &cause))?;
        // Shards that start together take turns. Where a file system has no locks, they cannot.
        let _turn = File::open(root).and_then(|folder| folder.lock().map(|()| folder));
        let mut folder = Self { root: root.to_owned(), existing, shard: None };
        let earlier = folder.summary().exists().then(|| Earlier::read(&folder.summary()));
        let known = earlier.as_ref().and_then(|earlier| earlier.as_ref().ok());
        let mut kinds = run.write.clone();
        folder.check_apart(&kinds, inputs)?;

        let sibling = known.filter(|earlier| earlier.difference(run).is_none()).and_then(Earlier::shard);
        match (sibling, run.selection.shard) {
            (Some(theirs), Some(ours))
                if theirs.1 == ours.1 && (theirs != ours || existing == Existing::Overwrite) =>
            {
                folder.shard = Some(ours).filter(|_| theirs != ours);
                // The frames there are the other shards', or have the bytes that they will get again.
                kinds.clear();
            }
            _ if existing == Existing::Overwrite => {
                kinds.extend(known.iter().flat_map(|earlier| earlier.kinds()));
                folder.check_apart(&kinds, inputs)?;
            }
            _ => {}
        }
        match existing {
            Existing::Refuse => folder.refuse_results(&kinds)?,
            Existing::Overwrite => folder.remove(folder.results(&kinds).chain(folder.leftovers(&kinds)))?,
            Existing::Resume => {
                if let Some(difference) = earlier.transpose()?.and_then(|earlier| earlier.difference(run)) {
                    let problem = format!(
                        "holds another run: {difference}; resume it as it was started, or replace it with --overwrite"
                    );
                    return Err(Error::file(root, problem));
                }
                // Other shards may be at work on theirs.
                if run.selection.shard.is_none() {
                    folder.remove(folder.leftovers(&kinds))?;
                }
            }
        }
        run.write(&folder.summary())?;
        Ok(folder)
    }

    pub fn summary(&self) -> PathBuf {
        self.once(SUMMARY)
    }

    pub fn table(&self) -> PathBuf {
        self.once(TABLE)
    }

    pub fn report(&self) -> PathBuf {
        self.once(REPORT)
    }

    pub fn bag(&self) -> PathBuf {
        self.once(BAG)
    }

    /// Writes one frame's files of one kind.
    pub fn write(&self, kind: Kind, frame: u64, results: &Results) -> Result<()> {
        for (extension, bytes) in kind.encode(results, &stem(frame))? {
            let path = self.file(kind, frame, extension);
            if self.existing != Existing::Resume || !holds_bytes(&path) {
                write_atomic(&path, &bytes)?;
            } else if !std::fs::read(&path).is_ok_and(|earlier| earlier == bytes) {
                let problem = "is not what this run computes, so its input or settings were others; delete it, or start again with --overwrite";
                return Err(Error::file(path, problem));
            }
        }
        Ok(())
    }

    fn file(&self, kind: Kind, frame: u64, extension: &str) -> PathBuf {
        self.root.join(format!("{kind}/{}.{extension}", stem(frame)))
    }

    fn once(&self, name: &str) -> PathBuf {
        match self.shard {
            Some((index, count)) => self.root.join(name.replace('.', &format!(".{index}of{count}."))),
            None => self.root.join(name),
        }
    }

    /// `--out . --write left` must not replace the recording's own `left/000000.png`.
    fn check_apart(&self, kinds: &[Kind], inputs: &[PathBuf]) -> Result<()> {
        let folders = kinds.iter().filter_map(|kind| self.root.join(kind.to_string()).canonicalize().ok());
        for folder in folders {
            if inputs.iter().filter_map(|input| input.canonicalize().ok()).any(|input| input == folder) {
                return Err(Error::file(
                    folder,
                    "holds input images, and results would go there too; choose another --out",
                ));
            }
        }
        match self.bag().canonicalize() {
            Ok(bag) if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == bag)) => {
                Err(Error::file(
                    bag,
                    "is the input, and belongs to the results that would be replaced; choose another --out",
                ))
            }
            _ => Ok(()),
        }
    }

    fn refuse_results(&self, kinds: &[Kind]) -> Result<()> {
        let Some(found) = self.results(kinds).next() else { return Ok(()) };
        let found = found.strip_prefix(&self.root).unwrap_or(&found).display();
        let fix = "choose another --out, or add --overwrite to replace them, or --resume to finish that run";
        Err(Error::file(&self.root, format!("already holds results ({found}); {fix}")))
    }

    /// The files there that a run writes once, and its frames of these kinds. Nothing else is ours.
    fn results<'a>(&'a self, kinds: &'a [Kind]) -> impl Iterator<Item = PathBuf> + 'a {
        let once =
            [self.summary(), self.table(), ledger::journal_of(&self.table()), self.report(), self.bag()];
        let of_shards =
            entries(&self.root).filter(move |path| !kinds.is_empty() && is_of_a_shard(&name_of(path)));
        let frames = kinds.iter().flat_map(|kind| {
            entries(&self.root.join(kind.to_string())).filter(|path| is_of_a_frame(&name_of(path), *kind))
        });
        // The summary goes last, so that a removal that is cut short can be taken up again.
        frames.chain(of_shards).chain(once.into_iter().rev().filter(|path| path.symlink_metadata().is_ok()))
    }

    /// The half-written files of a run that was killed.
    fn leftovers<'a>(&'a self, kinds: &'a [Kind]) -> impl Iterator<Item = PathBuf> + 'a {
        let once = entries(&self.root)
            .filter(move |path| !kinds.is_empty() && final_name(&name_of(path)).is_some_and(is_of_a_run));
        let frames = kinds.iter().flat_map(|kind| {
            entries(&self.root.join(kind.to_string()))
                .filter(|path| final_name(&name_of(path)).is_some_and(|name| is_of_a_frame(name, *kind)))
        });
        frames.chain(once)
    }

    fn remove(&self, mut files: impl Iterator<Item = PathBuf>) -> Result<()> {
        files.try_for_each(|file| std::fs::remove_file(&file).map_err(|cause| cannot_write(&file, &cause)))
    }
}

/// The frames that an earlier run in `root` finished, and whose files are all still there. `kinds`
/// tells which files those are, given whether that run had meters.
pub(crate) fn finished(
    root: &Path,
    shard: Option<(u64, u64)>,
    kinds: impl FnOnce(bool) -> Vec<Kind>,
) -> Vec<Row> {
    let mut folder = Folder { root: root.to_owned(), existing: Existing::Resume, shard: None };
    // Without a summary nothing says how the files were made, so each is computed again and compared.
    let Ok(earlier) = Earlier::read(&folder.summary()) else { return Vec::new() };
    folder.shard = shard.filter(|&ours| earlier.shard().is_some_and(|theirs| theirs != ours));
    let kinds = kinds(earlier.has_meters());
    let is_whole = |kind: &Kind, frame| {
        kind.extensions().iter().all(|extension| holds_bytes(&folder.file(*kind, frame, extension)))
    };
    let mut rows = ledger::earlier_rows(&folder.table());
    rows.retain(|row| row.error.is_empty() && kinds.iter().all(|kind| is_whole(kind, row.frame)));
    rows
}

fn stem(frame: u64) -> String {
    format!("{frame:0FRAME_DIGITS$}")
}

/// A power cut can leave an empty file under a final name.
fn holds_bytes(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| facts.len() > 0)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_of_a_frame(name: &str, kind: Kind) -> bool {
    let (number, extension) = name.split_once('.').unwrap_or_default();
    number.len() >= FRAME_DIGITS && number.parse::<u64>().is_ok() && kind.extensions().contains(&extension)
}

/// Whether a run or a shard of one writes a file of this name, at the top of its folder.
pub(crate) fn is_of_a_run(name: &str) -> bool {
    ONCE.contains(&name.trim_end_matches(PARTIAL_SUFFIX)) || is_of_a_shard(name)
}

/// As in `frames.1of4.csv`.
fn is_of_a_shard(name: &str) -> bool {
    let parts: Vec<&str> = name.trim_end_matches(PARTIAL_SUFFIX).split('.').collect();
    let [stem, shard, extension] = parts[..] else { return false };
    let is_shard = shard
        .split_once("of")
        .is_some_and(|(index, count)| index.parse::<u64>().and(count.parse::<u64>()).is_ok());
    is_shard && ONCE.contains(&format!("{stem}.{extension}").as_str())
}
