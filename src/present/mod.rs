//! What a result says and shows, for the command line, the screen and reports alike.

pub mod picture;
pub mod report;
