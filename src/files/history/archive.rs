//! Records a session in the history, from just before it first drives its device.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::label::{BUDGET_BYTES, RunLabel, prune};
use crate::engine::Update;
use crate::files::create::FileError;
use crate::files::recording::{Keep, Preface, Sink, Writer, new_header};
use crate::run::EventKind;

/// The updates from before arming that are kept, which show where the plant was.
const LEAD_IN: usize = 200;
/// A longer run goes on in a new file, so that the budget holds for it too.
const PART_BYTES: u64 = BUDGET_BYTES / 10;

pub struct Archive {
    folder: PathBuf,
    device: String,
    writer: Option<Writer>,
    /// What each file starts with.
    preface: Preface,
    lead_in: VecDeque<Update>,
    pub(super) part_bytes: u64,
}

impl Archive {
    pub fn new(folder: PathBuf, device: String) -> Self {
        Self {
            folder,
            device,
            writer: None,
            preface: Default::default(),
            lead_in: VecDeque::new(),
            part_bytes: PART_BYTES,
        }
    }

    fn begin_file(&mut self) -> Result<(), FileError> {
        std::fs::create_dir_all(&self.folder).map_err(|error| FileError::Create(self.folder.clone(), error))?;
        let header = new_header();
        let path = self.folder.join(format!("{}.csv", header.run_id));
        let writer = self.writer.insert(Writer::create(&path, &header, Keep::IfAnySample)?);
        self.preface.updates().cloned().chain(self.lead_in.drain(..)).try_for_each(|update| writer.write(&update))?;
        RunLabel::new(&self.device).save(&path).map_err(|error| FileError::Write(path, error))?;
        prune(&self.folder, BUDGET_BYTES - PART_BYTES, SystemTime::now());
        Ok(())
    }
}

impl Sink for Archive {
    fn write(&mut self, update: &Update) -> Result<(), FileError> {
        let kind = if let Update::Event(event) = update { Some(&event.kind) } else { None };
        if self.writer.is_none() && matches!(kind, Some(EventKind::Armed { .. } | EventKind::Typed(_))) {
            self.begin_file()?;
        }
        if !self.preface.take(update) && self.writer.is_none() {
            self.lead_in.drain(..self.lead_in.len().saturating_sub(LEAD_IN));
            self.lead_in.push_back(update.clone());
        }
        self.writer.as_mut().map_or(Ok(()), |writer| writer.write(update))
    }

    fn flush(&mut self) -> Result<(), FileError> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        writer.flush()?;
        if writer.path().metadata().is_ok_and(|file| file.len() > self.part_bytes) { self.begin_file() } else { Ok(()) }
    }

    fn path(&self) -> &Path {
        self.writer.as_ref().map_or(&self.folder, Sink::path)
    }

    fn rows(&self) -> u64 {
        self.writer.as_ref().map_or(0, Sink::rows)
    }
}
