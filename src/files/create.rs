//! Making files. None of the user's is ever written over.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::model::Plant;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0} already exists, and loopbench never writes over a file; choose another name")]
    Exists(PathBuf),
    #[error("cannot create {0}: {1}; check that its folder exists and can be written")]
    Create(PathBuf, io::Error),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    #[error("{0} was deleted, moved or written over during the recording; record again, and leave it until the end")]
    Gone(PathBuf),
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

/// A file that takes its name only once it is whole, so that a failure leaves what was there.
pub struct NewFile {
    pub file: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub fn new(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let mut file = NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(contents)?;
        Ok(Self { file, path })
    }

    /// Fails with `AlreadyExists` if there is a file of that name, unless it `may_replace` one.
    pub fn finish(self, may_replace: bool) -> io::Result<File> {
        self.file.as_file().sync_all()?;
        let file = if may_replace { self.file.persist(&self.path) } else { self.file.persist_noclobber(&self.path) }?;
        // Where a folder can be synced, that makes the new name outlive a power cut.
        let _ = File::open(self.path.with_file_name("")).and_then(|folder| folder.sync_all());
        Ok(file)
    }
}

/// Replaces one of loopbench's own files whole.
pub fn replace_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    let text = serde_json::to_string_pretty(value)? + "\n";
    NewFile::new(path, text.as_bytes())?.finish(true).map(drop)
}

pub fn trace_path(recording: &Path) -> PathBuf {
    recording.with_added_extension("events.jsonl")
}

/// Fails unless a new file, and a trace beside it, can be made at `path`. Call it before the work that fills them.
pub fn check_free(path: &Path) -> Result<(), FileError> {
    // Only trying shows all that can go wrong: permissions, a read-only disk, a name that is too long.
    [path.into(), trace_path(path)].into_iter().try_for_each(|path| {
        drop(create_new(&path)?);
        std::fs::remove_file(&path).map_err(|error| FileError::Write(path, error))
    })
}

/// Writes a plant file that does not exist yet.
pub fn write_plant(path: &Path, plant: &Plant) -> Result<(), FileError> {
    let text = toml::to_string(plant).map_err(|error| FileError::Write(path.into(), io::Error::other(error)))?;
    write_new(path, text.as_bytes())
}
