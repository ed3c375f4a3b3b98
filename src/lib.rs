//! The PID and ADRC controllers of loopbench, for use in other programs.
//!
//! They have no clock and do no I/O: call `update` once a sample with the setpoint and the
//! measurement, and apply what it returns. A step does not allocate.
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

// A module imports only from those above it. See docs/architecture.md.
mod text;

mod control;

mod signal;

mod model;

mod analysis;

mod identify;

mod design;

mod run;

mod supervisor;

mod device;

mod engine;

mod experiment;

mod files;

mod runtime;

mod present;

mod tui;

mod cli;

#[doc(hidden)]
pub use cli::main as cli_main;
pub use control::{Adrc, AdrcGains, AdrcOrder, Fal, OutputLimits, ParameterError, Pid, PidGains, PidTerms};
