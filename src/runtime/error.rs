//! Why a session or a recording could not start.

use crate::control::ParameterError;
use crate::files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Port(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] std::io::Error),
}
