//! The PID and ADRC controllers of loopbench, for use in other programs.
//!
//! They have no clock and do no I/O: call `update` once a sample with the setpoint and the
//! measurement, and apply what it returns. A step does not allocate.
//!
//! With `default-features = false` the crate is these two alone, and depends only on serde and thiserror.
//!
//! # Steadying a service's latency
//!
//! Admitting more requests at once raises a service's latency. Here an ADRC holds it at 80 ms,
//! although a background job adds 25 ms half way through.
//!
//! ```
//! use loopbench::{Adrc, AdrcGains, AdrcOrder, OutputLimits};
//!
//! let period_s = 0.1;
//! // One more request in flight adds about 2 ms, with a lag of about 1 s: b0 = 2 / 1.
//! let gains = AdrcGains::new(AdrcOrder::First, 2.0, 1.0, 4.0);
//! let mut adrc = Adrc::new(gains, OutputLimits::new(1.0, 64.0)?, period_s)?;
//!
//! let (mut in_flight, mut latency_ms) = (5.0, 30.0);
//! adrc.hand_over(latency_ms, latency_ms, in_flight);
//! for tick in 0..400 {
//!     in_flight = adrc.update(80.0, latency_ms, period_s);
//!     let background_ms = if tick < 200 { 0.0 } else { 25.0 };
//!     latency_ms += period_s * (20.0 + 2.0 * in_flight + background_ms - latency_ms);
//! }
//! assert!((latency_ms - 80.0).abs() < 0.01);
//! assert!((in_flight - 17.5).abs() < 0.01);
//! # Ok::<(), loopbench::ParameterError>(())
//! ```

#![cfg_attr(not(feature = "program"), allow(dead_code, unused_imports, reason = "the program uses the rest"))]

// A module imports only from those above it. See docs/architecture.md.
mod text;

mod control;

#[cfg(feature = "program")]
mod signal;

#[cfg(feature = "program")]
mod model;

#[cfg(feature = "program")]
mod analysis;

#[cfg(feature = "program")]
mod identify;

#[cfg(feature = "program")]
mod design;

#[cfg(feature = "program")]
mod run;

#[cfg(feature = "program")]
mod supervisor;

#[cfg(feature = "program")]
mod device;

#[cfg(feature = "program")]
mod engine;

#[cfg(feature = "program")]
mod experiment;

#[cfg(feature = "program")]
mod files;

#[cfg(feature = "program")]
mod runtime;

#[cfg(feature = "program")]
mod present;

#[cfg(feature = "program")]
#[allow(clippy::unit_arg, reason = "`stay` takes what a key did, to keep each binding on one line")]
mod tui;

#[cfg(feature = "program")]
mod cli;

#[cfg(feature = "program")]
#[doc(hidden)]
pub use cli::main as cli_main;
pub use control::{Adrc, AdrcGains, AdrcOrder, Fal, OutputLimits, ParameterError, Pid, PidGains, PidTerms};
