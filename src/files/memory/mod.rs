//! Each device's last model and verified gains, kept from one run to the next. See docs/reference/files.md.

mod entry;
mod renew;

#[cfg(test)]
mod tests;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use entry::Remembered;
use etcetera::AppStrategy;
pub use renew::{Renewal, renew};
use serde::{Deserialize, Serialize};
use serialport::UsbPortInfo;

use crate::control::ParameterError;
use crate::device;
use crate::files::profile;

use crate::text::printable;

const VERSION: u64 = 1;
const MAX_ENTRIES: usize = 200;
const MAX_BYTES: u64 = 4 << 20;
/// A writer holds the lock for milliseconds, so one that holds it this long is stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("cannot read {0}: {1}; it is left as it is, so repair it or move it away")]
    Unreadable(PathBuf, String),
    #[error("{0} has version {1}, from a newer loopbench; it is left as it is, so upgrade or move it away")]
    Newer(PathBuf, u64),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    #[error("another program holds {0}; end it, or remove that file")]
    Locked(PathBuf),
    #[error(transparent)]
    Parameter(#[from] ParameterError),
}

/// One loop of one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceKey {
    device: String,
    dialect: String,
    target: Option<String>,
}

impl DeviceKey {
    /// `usb` is the identity of the port, if it has one, and `dialect` the one that the device was found to speak.
    pub fn new(usb: Option<UsbPortInfo>, port_path: &str, dialect: &str, target: Option<&str>) -> Self {
        let device = match usb {
            None => port_path.into(),
            Some(UsbPortInfo { vid, pid, serial_number, .. }) => match serial_number.filter(|text| !text.is_empty()) {
                Some(serial) => format!("usb {vid:04x}:{pid:04x} serial {}", printable(&serial)),
                // Boards without serial numbers differ only in where they are plugged in.
                None => format!("usb {vid:04x}:{pid:04x} at {port_path}"),
            },
        };
        let default = device::find(dialect).ok().and_then(|found| found.targets.first().copied());
        Self { device, dialect: dialect.into(), target: target.filter(|_| target != default).map(Into::into) }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Device {
    key: DeviceKey,
    entry: Remembered,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u64,
    /// Oldest first.
    devices: Vec<Device>,
}

pub fn recall(key: &DeviceKey) -> Result<Option<Remembered>, MemoryError> {
    recall_from(&path()?, key)
}

/// Replaces what was known of the device.
pub fn remember(key: &DeviceKey, entry: Remembered) -> Result<(), MemoryError> {
    remember_in(&path()?, key, entry, LOCK_PATIENCE)
}

fn path() -> Result<PathBuf, ParameterError> {
    Ok(profile::folders()?.in_data_dir("memory.json"))
}

/// It needs no lock, since the file is only ever replaced whole.
fn recall_from(path: &Path, key: &DeviceKey) -> Result<Option<Remembered>, MemoryError> {
    Ok(load(path)?.into_iter().find(|device| device.key == *key).map(|device| device.entry))
}

fn remember_in(path: &Path, key: &DeviceKey, entry: Remembered, patience: Duration) -> Result<(), MemoryError> {
    entry.validate()?;
    let failed = |error| MemoryError::Write(path.into(), error);
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder).map_err(failed)?;
    // The lock is on a file of its own, because one on the memory would go when that is replaced.
    let _held = lock(&path.with_extension("lock"), patience)?;

    let mut devices = load(path)?;
    devices.retain(|device| device.key != *key);
    devices.push(Device { key: key.clone(), entry });
    devices.drain(..devices.len().saturating_sub(MAX_ENTRIES));
    replace(path, &folder, &Contents { version: VERSION, devices }).map_err(failed)
}

/// Tries again and again, since a wait in the system has no end and no signal cuts it short.
fn lock(path: &Path, patience: Duration) -> Result<File, MemoryError> {
    let (failed, began) = (|error| MemoryError::Write(path.into(), error), Instant::now());
    let file = File::options().create(true).truncate(false).write(true).open(path).map_err(failed)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
            Err(TryLockError::WouldBlock) if began.elapsed() >= patience => {
                return Err(MemoryError::Locked(path.into()));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOOK_EVERY),
        }
    }
}

fn replace(path: &Path, folder: &Path, contents: &Contents) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all((serde_json::to_string_pretty(contents)? + "\n").as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // Where a folder can be synced, that makes the new name outlive a power cut.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

fn load(path: &Path) -> Result<Vec<Device>, MemoryError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let unreadable = |why: &dyn ToString| MemoryError::Unreadable(path.into(), printable(&why.to_string()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(unreadable(&error)),
        Ok(count) if count as u64 > MAX_BYTES => return Err(unreadable(&"it is over the limit of 4 MiB")),
        Ok(_) => {}
    }
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    if version > VERSION {
        return Err(MemoryError::Newer(path.into(), version));
    }
    let Contents { devices, .. } = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    devices.iter().try_for_each(|device| device.entry.validate()).map_err(|error| unreadable(&error))?;
    Ok(devices)
}
