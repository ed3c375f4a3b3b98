//! The real binary, as scripts use it.

mod common;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod firmware;
#[cfg(unix)]
mod serial;
mod sim;
