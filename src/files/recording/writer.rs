//! Writes a recording and its trace as a run goes on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use super::trace;
use crate::engine::Update;
use crate::files::create::{FileError, NewFile, check_free, create_new, trace_path};
use crate::run::{EventKind, TraceHeader};
use crate::signal::{Frame, Sample};
use crate::text::inert;

const COLUMNS: &str = "time_s,setpoint,measurement,output,fhat,load,p_term,i_term,d_term,ff_term";

/// What makes a recording worth keeping. Any other is removed when it ends, since it would only block the next try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    IfAnySample,
    /// For a command whose job is to drive.
    IfArmed,
}

/// Where a recorder puts a session's updates.
pub trait Sink {
    fn write(&mut self, update: &Update) -> Result<(), FileError>;
    fn flush(&mut self) -> Result<(), FileError>;
    fn path(&self) -> &Path;
    /// Those that hold a sample, which a gap does not.
    fn rows(&self) -> u64;
}

pub struct Writer {
    path: PathBuf,
    csv: BufWriter<File>,
    trace: File,
    row: Vec<u8>,
    /// The values of the device's other channels, for the next row.
    others: Vec<f64>,
    keep: Keep,
    was_armed: bool,
    rows: u64,
}

impl Writer {
    pub fn create(path: &Path, header: &TraceHeader, keep: Keep) -> Result<Self, FileError> {
        check_free(path)?;
        let csv = BufWriter::with_capacity(1 << 16, create_new(path)?);
        let trace = create_new(&trace_path(path)).inspect_err(|_| drop(std::fs::remove_file(path)))?;
        let mut writer = Self {
            path: path.into(),
            csv,
            trace,
            row: Vec::new(),
            others: Vec::new(),
            keep,
            was_armed: false,
            rows: 0,
        };
        let begun = write_header(&mut writer.csv, &[]).and_then(|()| trace::append(&mut writer.trace, header));
        writer.explain(begun).and_then(|()| writer.flush()).map(|()| writer)
    }

    /// Gives each of `labels` a column. The rows so far are copied to a new file, which then takes the old one's name.
    fn widen(&mut self, labels: &[String]) -> io::Result<()> {
        let blanks = vec![b','; labels.len().saturating_sub(self.others.len())];
        let new = NewFile::new(&self.path, b"")?;
        let file = new.file.as_file().try_clone()?;
        file.set_permissions(self.csv.get_ref().metadata()?.permissions())?;
        let mut wider = BufWriter::with_capacity(self.csv.capacity(), file);
        write_header(&mut wider, labels)?;
        for row in BufReader::new(File::open(&self.path)?).split(b'\n').skip(1) {
            [&row?[..], &blanks, b"\n"].iter().try_for_each(|part| wider.write_all(part))?;
        }
        wider.flush()?;
        // Windows replaces no file that is open.
        self.csv = wider;
        self.others.resize(labels.len(), f64::NAN);
        new.finish(true).map(drop)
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
        for value in [frame.fhat as f32, frame.load as f32].into_iter().chain(frame.terms).chain([frame.feedforward]) {
            self.row.extend_from_slice(if value.is_finite() { text.format_finite(value).as_bytes() } else { b"" });
            self.row.push(b',');
        }
        for value in self.others.iter_mut().map(|value| std::mem::replace(value, f64::NAN)) {
            self.row.extend_from_slice(if value.is_finite() { text.format_finite(value).as_bytes() } else { b"" });
            self.row.push(b',');
        }
        self.row.pop();
        self.row.push(b'\n');
        self.rows += u64::from([setpoint, measurement, output].iter().any(|value| value.is_finite()));
        // Whole rows only, so that a hard kill does not tear one.
        self.csv.write_all(&self.row)
    }

    fn files(&self) -> [(PathBuf, &File); 2] {
        [(self.path.clone(), self.csv.get_ref()), (trace_path(&self.path), &self.trace)]
    }

    fn explain(&self, outcome: io::Result<()>) -> Result<(), FileError> {
        outcome.map_err(|error| FileError::Write(self.path.clone(), error))
    }
}

impl Sink for Writer {
    fn path(&self) -> &Path {
        &self.path
    }

    fn write(&mut self, update: &Update) -> Result<(), FileError> {
        let written = match update {
            Update::Frame(frame) => self.write_row(frame),
            Update::Labels(labels) => {
                return self.flush().and_then(|()| {
                    let widened = self.widen(labels);
                    self.explain(widened)
                });
            }
            Update::Channels(batch) => {
                batch.unpack(&mut self.others);
                Ok(())
            }
            Update::Event(event) => {
                self.was_armed |= matches!(event.kind, EventKind::Armed { .. });
                trace::append(&mut self.trace, event)
            }
        };
        self.explain(written)
    }

    /// It fails if the rows can no longer be found under the recording's name.
    fn flush(&mut self) -> Result<(), FileError> {
        // First, since a write would pad a file that was emptied back to its length.
        if let Some((path, _)) = self.files().into_iter().find(|(path, file)| !is_at(file, path)) {
            return Err(FileError::Gone(path));
        }
        let flushed = self.csv.flush();
        self.explain(flushed)
    }

    fn rows(&self) -> u64 {
        self.rows
    }
}

fn write_header(file: &mut impl Write, labels: &[String]) -> io::Result<()> {
    let is_ours = |label: &str| COLUMNS.split(',').any(|ours| ours.eq_ignore_ascii_case(label));
    let labels = labels.iter().map(|label| if is_ours(label) { format!("device_{label}") } else { inert(label) });
    let mut header = csv::Writer::from_writer(file);
    header.write_record(COLUMNS.split(',').map(String::from).chain(labels))?;
    header.flush()
}

impl Drop for Writer {
    fn drop(&mut self) {
        let is_kept = if self.keep == Keep::IfArmed { self.was_armed } else { self.rows > 0 };
        for (path, file) in self.files().into_iter().filter(|_| !is_kept) {
            if is_at(file, &path) {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}

/// Whether `path` still names the open `file`, with all that was written to it. Writes to a deleted file succeed.
fn is_at(mut file: &File, path: &Path) -> bool {
    let (Ok(named), Ok(written_bytes)) = (std::fs::metadata(path), file.stream_position()) else { return false };
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if !file.metadata().is_ok_and(|open| (open.dev(), open.ino()) == (named.dev(), named.ino())) {
            return false;
        }
    }
    named.len() == written_bytes
}
