//! The real binary, as scripts use it.

mod common;
#[cfg(unix)]
mod serial;
mod sim;
