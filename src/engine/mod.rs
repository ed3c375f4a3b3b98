//! The one state machine behind live and simulated runs. It has no clock and does no I/O: a driver gives it bytes,
//! commands and the time, and takes bytes, frames and events from it.
//!
//! `state` holds its state. `commands` changes what is wanted, within the `preconditions`; `receive` reads the device
//! and `drive` runs the control step, towards the setpoint that `follow` takes from a program; `reconcile` brings the device to what is wanted; `stop` and `restore` leave it safe.

mod commands;
mod confirm;
mod consent;
mod disturbance;
mod disturbance_channel;
mod drive;
mod driver;
mod follow;
mod follower;
mod message;
mod preconditions;
mod receive;
mod reconcile;
mod restore;
mod rounding;
mod simulation;
mod state;
mod status;
mod stop;
mod wait;

#[cfg(test)]
mod confirm_tests;
#[cfg(test)]
mod console_tests;
#[cfg(test)]
mod dialect_tests;
#[cfg(test)]
mod disturbance_tests;
#[cfg(test)]
mod fault_tests;
#[cfg(test)]
mod follow_tests;
#[cfg(test)]
mod sensor_tests;
#[cfg(test)]
pub mod takeover_tests;
#[cfg(test)]
pub mod tests;

pub use driver::stale_after_s;
pub use follower::{ProgramPhase, ProgramStatus};
pub use message::{Command, Config, HostRole, LoopLocation, ProgramCommand, Update};
pub use preconditions::NO_TAKEOVER;
pub use simulation::{Simulation, blind, informed};
pub use state::Engine;
pub use status::{Counts, GainState, Link, Status, StopState};
pub use stop::MAX_STOP_TRIES;
