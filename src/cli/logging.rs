//! The program's own log, which goes to a file because the screen has the terminal.

use etcetera::AppStrategy;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_appender::rolling::{Builder, Rotation};

const KEPT_DAYS: usize = 7;
const QUEUED_LINES: usize = 1024;

pub fn folder() -> Result<std::path::PathBuf, crate::control::ParameterError> {
    crate::files::profile::folders().map(|folders| folders.state_dir().unwrap_or_else(|| folders.data_dir()))
}

/// Logs until the guard is dropped. With no folder to write in, the program runs without a log.
pub fn start() -> Option<WorkerGuard> {
    let folder = folder().ok()?;
    std::fs::create_dir_all(&folder).ok()?;
    let days = Builder::new().rotation(Rotation::DAILY).filename_suffix("log").max_log_files(KEPT_DAYS);
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(days.build(folder).ok()?);
    tracing_subscriber::fmt().with_writer(writer).with_target(false).try_init().ok().map(|()| guard)
}
