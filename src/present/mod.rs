//! What a result says and shows, for the command line, the screen and reports alike.

pub mod gains;
pub mod picture;
pub mod report;
pub mod wording;
