//! Everything that is read from or written to a file. Each format is defined once.

pub mod logs;
pub mod memory;
pub mod profile;
pub mod recording;
