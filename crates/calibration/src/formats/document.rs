//! The syntax of calibration files. YAML, XML, JSON, Python literals and `key = value` lines all
//! become one kind of tree.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use vergence_core::{Error, Result, text};

use super::node::Node;
use super::numpy;

/// mrcal's files carry every observation of the calibration, and are the largest by far.
const LARGEST_FILE_BYTES: u64 = 24 << 20;
/// The limit for what is parsed, which bounds the tree's memory.
const LARGEST_TEXT_BYTES: usize = 1 << 20;
const MOST_XML_NODES: u32 = 4000;
const DEEPEST_XML: usize = 16;

/// One file.
pub(super) struct Document {
    pub path: PathBuf,
    pub text: String,
    tree: Value,
}

impl Document {
    /// An archive is read only in part, so its size has no limit.
    pub fn read(path: &Path) -> Result<Self> {
        let is_archive = |file: &File| {
            let mut magic = [0; 4];
            file.read_exact_at(&mut magic, 0).is_ok() && magic == *numpy::MAGIC
        };
        match path.is_file().then(|| File::open(path).ok()).flatten().filter(is_archive) {
            Some(file) => Self::of_archive(path, BufReader::new(file)),
            None => Self::of_text(path, text::read(path, LARGEST_FILE_BYTES)?),
        }
    }

    pub fn of_bytes(path: &Path, bytes: &[u8]) -> Result<Self> {
        match bytes.starts_with(numpy::MAGIC) {
            true => Self::of_archive(path, Cursor::new(bytes)),
            false => Self::of_text(path, text::decode(bytes)),
        }
    }

    fn of_archive(path: &Path, archive: impl Read + Seek) -> Result<Self> {
        let tree = numpy::tree(archive).map_err(|problem| Error::file(path, problem))?;
        Ok(Self { path: path.to_owned(), text: String::new(), tree })
    }

    fn of_text(path: &Path, text: String) -> Result<Self> {
        // mrcal's observations are one huge line of base 85, which has no quotes but has every other sign.
        let is_payload = |line: &str| line.contains("optimization_inputs") && line.contains("b'");
        let is_remark = |line: &str| line.trim_start().starts_with("//") || line.starts_with("```");
        let text = text
            .lines()
            .take(LARGEST_TEXT_BYTES + 1)
            .map(|line| if is_payload(line) || is_remark(line) { "" } else { line })
            .fold(String::new(), |all, line| all + line + "\n");
        let text = text
            .replace(['\u{feff}', '\u{200b}', '\u{1a}'], "")
            .replace('\u{a0}', " ")
            .replace('\u{2212}', "-");
        let tree = parse(&text).map_err(|problem| Error::file(path, problem))?;
        Ok(Self { path: path.to_owned(), text, tree })
    }

    pub fn root(&self) -> Node<'_> {
        Node::root(&self.path, &self.tree)
    }

    pub fn has(&self, key: &str) -> bool {
        self.root().find(key).is_some()
    }

    /// 0 if the file or its folder is named for the left camera, 1 for the right.
    pub(crate) fn named_side(&self) -> Option<usize> {
        self.path.iter().rev().take(2).find_map(|part| side_named(&part.to_string_lossy()))
    }
}

/// 0 if this is a name of the left camera, 1 if of the right.
pub(super) fn side_named(name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    match [["left", "cam0"], ["right", "cam1"]].map(|words| words.iter().any(|word| name.contains(word))) {
        [true, false] => Some(0),
        [false, true] => Some(1),
        _ => None,
    }
}

fn parse(text: &str) -> Result<Value, String> {
    if text.len() > LARGEST_TEXT_BYTES {
        return Err(format!(
            "has more than {LARGEST_TEXT_BYTES} bytes of text; save the calibration without maps or image points"
        ));
    }
    if text.contains('\0') {
        return Err(
            "is neither text nor a NumPy .npz file, and pickles are never read; save it as YAML, JSON or .npz".into()
        );
    }
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
    let mut lines = text.lines().map(str::trim).filter(is_content);
    let first = lines.clone().next().ok_or("is empty")?;
    let assigns = |line: &str| line.split_once('=').is_some_and(|(key, _)| !key.contains(':'));
    let is_kitti = |line: &str| {
        let Some((key, numbers)) = line.split_once(':') else { return false };
        let starts_with_digit = numbers.trim_start().starts_with(|c: char| c.is_ascii_digit());
        matches!(key, "P0" | "P2" | "P_rect_00" | "P_rect_02" | "K_00" | "K_02") && starts_with_digit
    };
    if first.starts_with('<') {
        xml(text.trim_start())
    } else if first.starts_with('{') {
        // A Python literal is a YAML flow mapping.
        let not_json = |problem| format!("is not valid JSON: {problem}");
        serde_json::from_str(text).or_else(|problem| yaml(text).map_err(|_| not_json(problem)))
    } else if first.starts_with('[') || assigns(first) {
        key_values(text, '=')
    } else if lines.any(is_kitti) {
        key_values(text, ':')
    } else {
        yaml(text)
    }
}

/// Lines of `key = value` under optional `[sections]`. Other lines are skipped.
fn key_values(text: &str, separator: char) -> Result<Value, String> {
    let mut sections = Map::new();
    let mut top = Map::new();
    let mut section = None;
    for (index, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = Some(name.trim());
        } else if let Some((key, value)) = line.split_once(separator).filter(|_| !line.starts_with(';')) {
            let entries = match section {
                Some(name) => {
                    sections.entry(name).or_insert(Map::new().into()).as_object_mut().unwrap_or(&mut top)
                }
                None => &mut top,
            };
            let (key, value) = (key.trim(), value.trim().trim_matches('"'));
            if entries.insert(key.into(), value.into()).is_some_and(|earlier| earlier != value) {
                return Err(format!("line {} gives {key} a second value; remove one", index + 1));
            }
        }
    }
    top.append(&mut sections);
    Ok(top.into())
}

fn yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_aliases: 64, max_total_scalar_bytes: 2 * LARGEST_TEXT_BYTES },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 4096 },
    };
    let standard = text.lines().fold(String::new(), |all, line| all + &standard_yaml(line) + "\n");
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&standard, options)
        .map_err(|problem| format!("is not a calibration in any known format; as YAML: {problem}"))?;
    // OpenCV starts a new document each time that it appends, and `rostopic echo` repeats its message.
    let mut merged = Map::new();
    for document in documents.into_iter().rev() {
        if let Value::Object(entries) = document {
            merged.extend(entries);
        }
    }
    Ok(merged.into())
}

/// Repairs what OpenCV reads but YAML forbids. The line count stays, for messages.
fn standard_yaml(line: &str) -> String {
    if line.starts_with("%YAML") {
        return String::new();
    }
    let mut line =
        line.replace('\t', "    ").replace("!!opencv-matrix", "").replace("!!opencv-nd-matrix", "");
    let is_key = |key: &str| key.trim_start().chars().all(|c| c.is_alphanumeric() || "._".contains(c));
    if let Some((key, _)) =
        line.split_once(':').filter(|&(key, value)| is_key(key) && !value.starts_with(' '))
    {
        line.insert(key.len() + 1, ' ');
    }
    line
}

fn xml(text: &str) -> Result<Value, String> {
    let options = roxmltree::ParsingOptions { nodes_limit: MOST_XML_NODES, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text, options)
        .map_err(|problem| format!("is not valid XML: {problem}"))?;
    xml_element(document.root_element(), 0)
}

fn xml_element(element: roxmltree::Node, depth: usize) -> Result<Value, String> {
    if depth > DEEPEST_XML {
        return Err(format!("nests more than {DEEPEST_XML} elements, which no calibration does"));
    }
    let mut entries = Map::new();
    let mut items = Vec::new();
    for child in element.children().filter(roxmltree::Node::is_element) {
        let (name, value) = (child.tag_name().name(), xml_element(child, depth + 1)?);
        if name == "_" {
            items.push(value);
        } else if entries.insert(name.into(), value).is_some() {
            return Err(format!("has <{name}> twice; remove one"));
        }
    }
    let text = || {
        element.children().filter(roxmltree::Node::is_text).filter_map(|node| node.text()).collect::<String>()
    };
    Ok(match (entries.is_empty(), items.is_empty()) {
        (false, _) => entries.into(),
        (true, false) => items.into(),
        (true, true) => text().trim().trim_matches('"').into(),
    })
}
