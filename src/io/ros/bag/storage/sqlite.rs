//! rosbag2's SQLite files (.db3).

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use tempfile::TempPath;

use super::bytes::{Fields, check_size, cut_off, damaged};
use super::{Message, Messages, Topic, Wire};

pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";

pub(crate) struct Database {
    connection: Connection,
    /// The file is shorter than its header says.
    is_cut: bool,
    /// The file ends inside a page, whose rest SQLite reads as zeros.
    has_partial_page: bool,
    topics: BTreeMap<i64, Topic>,
    wanted: Vec<String>,
    last_row: i64,
    _copy: Option<Arc<TempPath>>,
}

impl Database {
    pub(crate) fn open(path: &Path, wanted: &[String]) -> io::Result<Self> {
        let (is_cut, has_partial_page) = measure(path)?;
        let flags =
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection =
            Connection::open_with_flags(uri(path), flags).map_err(|error| damaged(error.to_string()))?;
        let mut database = Self {
            connection,
            is_cut,
            has_partial_page,
            topics: BTreeMap::new(),
            wanted: wanted.to_vec(),
            last_row: 0,
            _copy: None,
        };
        database.topics = database.read_topics().map_err(|error| database.explain(error))?;
        Ok(database)
    }

    fn read_topics(&self) -> rusqlite::Result<BTreeMap<i64, Topic>> {
        // Without this, SQLite refuses a short file outright. The connection stays read-only.
        self.connection.pragma_update(None, "writable_schema", self.is_cut)?;
        // A view of the same name could compute for ever.
        let tables = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name IN ('topics', 'messages') LIMIT 1 OFFSET 1";
        self.connection.query_row(tables, [], |_| Ok(()))?;
        let mut statement =
            self.connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
        let rows = statement.query_map([], |row| {
            let [name, type_name, format]: [String; 3] = [row.get(1)?, row.get(2)?, row.get(3)?];
            Ok((row.get(0)?, Topic::new(&name, &type_name, Wire::named(&format))))
        })?;
        rows.collect()
    }

    /// Keeps a temporary file until this is dropped.
    pub(crate) fn holding(self, copy: Arc<TempPath>) -> Self {
        Self { _copy: Some(copy), ..self }
    }

    /// The topics, each with the number of its messages that were passed.
    pub(crate) fn into_topics(self) -> Vec<Topic> {
        self.topics.into_values().collect()
    }

    /// The id, topic and size of the next row. Its blob stays on the disk.
    fn row_after(&self, previous: i64) -> io::Result<Option<(i64, i64, i64)>> {
        let query =
            "SELECT rowid, topic_id, length(data) FROM messages WHERE rowid > ? ORDER BY rowid LIMIT 1";
        let row = self.connection.prepare_cached(query).and_then(|mut statement| {
            statement.query_row([previous], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).optional()
        });
        match row.map_err(|error| self.explain(error))? {
            Some((row, ..)) if row <= previous => Err(self.broken("its rows are out of order")),
            row => Ok(row),
        }
    }

    fn content(&self, row: i64, size: i64) -> io::Result<(i64, Vec<u8>)> {
        check_size(size as u64)?;
        let content = self
            .connection
            .prepare_cached("SELECT timestamp, data FROM messages WHERE rowid = ?")
            .and_then(|mut statement| statement.query_row([row], |row| Ok((row.get(0)?, row.get(1)?))));
        content.map_err(|error| self.explain(error))
    }

    /// Whether the zeros that `data` ends with may stand for bytes that the file has lost.
    /// Rows are appended, so that can only be so if no row after it can be read.
    fn may_be_padded(&self, row: i64, data: &[u8]) -> bool {
        let next_is_whole =
            || matches!(self.row_after(row), Ok(Some((next, _, size))) if self.content(next, size).is_ok());
        self.has_partial_page && data.ends_with(&[0]) && !next_is_whole()
    }

    fn broken(&self, cause: &str) -> io::Error {
        if self.is_cut { cut_off() } else { damaged(cause) }
    }

    fn explain(&self, error: rusqlite::Error) -> io::Error {
        match error {
            rusqlite::Error::QueryReturnedNoRows if !self.is_cut => damaged("it lacks rosbag2's tables"),
            _ if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                damaged("it is still being recorded")
            }
            _ => self.broken(&error.to_string()),
        }
    }
}

impl Messages for Database {
    fn next(&mut self) -> io::Result<Option<Message>> {
        while let Some((row, topic, size)) = self.row_after(self.last_row)? {
            self.last_row = row;
            self.topics.entry(topic).and_modify(|topic| topic.count += 1);
            let Some(topic) = self.topics.get(&topic).filter(|topic| self.wanted.contains(&topic.name))
            else {
                continue;
            };
            let (time, data) = self.content(row, size)?;
            let log_time_ns = time.max(0) as u64;
            if self.may_be_padded(row, &data) {
                return Err(cut_off());
            }
            return Ok(Some(Message { topic: topic.name.clone(), wire: topic.wire, log_time_ns, data }));
        }
        if self.is_cut { Err(cut_off()) } else { Ok(None) }
    }

    fn place(&self) -> String {
        format!("row {}", self.last_row)
    }
}

/// Whether the file is shorter than its header says, and whether it ends inside a page.
fn measure(path: &Path) -> io::Result<(bool, bool)> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let header: [u8; 32] = io::BufReader::new(file).array()?;
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 1 << 16,
        bytes => u64::from(bytes),
    };
    let pages = u32::from_be_bytes([header[28], header[29], header[30], header[31]]);
    let has_partial_page = !length.is_multiple_of(page_bytes);
    Ok((has_partial_page || length < page_bytes * u64::from(pages), has_partial_page))
}

/// Opens the file as immutable, which needs no write access to its folder, unless a recorder that
/// was killed has left its last messages in a write-ahead log.
fn uri(path: &Path) -> String {
    let log = path.with_file_name(format!("{}-wal", path.file_name().unwrap_or_default().display()));
    let has_log = log.metadata().is_ok_and(|log| log.len() > 0);
    let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    format!("file:{escaped}?immutable={}", u8::from(!has_log))
}
