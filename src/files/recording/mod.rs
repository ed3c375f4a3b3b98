//! Recordings: a CSV of frames, and beside it a trace of everything else that happened.

mod matching;
mod preface;
#[cfg(test)]
mod tests;
mod trace;
mod writer;

pub use matching::mismatch;
pub use preface::Preface;
pub use trace::{Trace, new_header};
pub use writer::{Keep, Sink, Writer};
