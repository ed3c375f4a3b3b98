//! Recordings: a CSV of frames, and beside it a trace of everything else that happened.

mod trace;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub use trace::{Header, Trace, trace_path};

use crate::engine::Event;
use crate::sample::{Frame, Sample};

const COLUMNS: &str = "time_s,setpoint,measurement,output,fhat,load,p_term,i_term,d_term\n";

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0} already exists, and loopbench never writes over a file; choose another name")]
    Exists(PathBuf),
    #[error("cannot create {0}: {1}; check that its folder exists and can be written")]
    Create(PathBuf, io::Error),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

/// Creates a file that does not exist yet.
pub fn create_new(path: &Path) -> Result<File, FileError> {
    File::create_new(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => FileError::Exists(path.into()),
        _ => FileError::Create(path.into(), error),
    })
}

/// Writes a whole file that does not exist yet.
pub fn write_new(path: &Path, contents: &[u8]) -> Result<(), FileError> {
    create_new(path)?.write_all(contents).map_err(|error| {
        // Half a file would only block the next try.
        let _ = std::fs::remove_file(path);
        FileError::Write(path.into(), error)
    })
}

/// Fails if recording to `path` would meet an existing file.
pub fn check_free(path: &Path) -> Result<(), FileError> {
    [path.into(), trace_path(path)]
        .into_iter()
        .find(|path| path.exists())
        .map_or(Ok(()), |path| Err(FileError::Exists(path)))
}

pub struct Writer {
    path: PathBuf,
    csv: BufWriter<File>,
    trace: File,
    row: Vec<u8>,
    /// Rows that hold a sample, which a gap does not.
    pub rows: u64,
}

impl Writer {
    pub fn create(path: &Path, header: &Header) -> Result<Self, FileError> {
        check_free(path)?;
        let csv = BufWriter::with_capacity(1 << 16, create_new(path)?);
        let mut writer =
            Self { path: path.into(), csv, trace: create_new(&trace_path(path))?, row: Vec::new(), rows: 0 };
        let begun = writer.csv.write_all(COLUMNS.as_bytes()).and_then(|()| trace::append(&mut writer.trace, header));
        writer.explain(begun).and_then(|()| writer.flush()).map(|()| writer)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&mut self, event: &Event) -> Result<(), FileError> {
        let written = match event {
            Event::Frame(frame) => self.write_row(frame),
            Event::Note(note) => trace::append(&mut self.trace, note),
        };
        self.explain(written)
    }

    fn write_row(&mut self, frame: &Frame) -> io::Result<()> {
        let Sample { time_s, setpoint, measurement, output } = frame.sample;
        let mut text = zmij::Buffer::new();
        self.row.clear();
        for value in [time_s, setpoint, measurement, output] {
            self.row.extend_from_slice(if value.is_finite() { text.format_finite(value).as_bytes() } else { b"" });
            self.row.push(b',');
        }
        // Estimates do not deserve more than seven digits.
        for value in [frame.fhat as f32, frame.load as f32].into_iter().chain(frame.terms) {
            self.row.extend_from_slice(if value.is_finite() { text.format_finite(value).as_bytes() } else { b"" });
            self.row.push(b',');
        }
        self.row.pop();
        self.row.push(b'\n');
        self.rows += u64::from([setpoint, measurement, output].iter().any(|value| value.is_finite()));
        // Whole rows only, so that a hard kill does not tear one.
        self.csv.write_all(&self.row)
    }

    pub fn flush(&mut self) -> Result<(), FileError> {
        let flushed = self.csv.flush();
        self.explain(flushed)
    }

    fn explain(&self, outcome: io::Result<()>) -> Result<(), FileError> {
        outcome.map_err(|error| FileError::Write(self.path.clone(), error))
    }
}
