//! Threads, clocks and ports: the engine on a thread of its own, and the ways to reach it.

pub mod access;
pub mod advisor;
mod bench;
mod brake;
mod error;
mod guard;
mod handle;
mod hub;
mod live;
mod mutex;
mod paced;
pub mod ports;
pub mod probe;
mod recorder;
mod serve;
mod session;
mod snapshot;

#[cfg(test)]
#[cfg(unix)]
mod tests;

pub use bench::{LiveBench, USUAL_WAIT_S};
pub use error::StartError;
pub use guard::{guard, interrupted, stop_on_panic};
pub use handle::Handle;
pub use mutex::lock;
pub use ports::PortSettings;
pub use recorder::Recording;
pub use serve::serve;
pub use session::{Outputs, Session};
pub use snapshot::{Pace, Snapshot};
