//! Holds a device's clock against the host's. Durations and every other watch count the device's time,
//! so a clock that sticks would switch them all off. One that runs ahead only makes them stricter.

use super::Trip;

/// Over each span of the host's time, in seconds, the device's must advance by at least this share of it.
/// The short span leaves room for a simulator that shares the computer.
const SPANS: [(f64, f64); 2] = [(2.0, 0.15), (60.0, MIN_CLOCK_SHARE)];
pub const MIN_CLOCK_SHARE: f64 = 0.4;

#[derive(Clone, Debug, Default)]
pub struct ClockWatch {
    /// The host's and the device's time at the start of each span.
    starts: [Option<(f64, f64)>; 2],
}

impl ClockWatch {
    /// A sample stamped `device_s` arrived at `host_s`.
    pub fn check(&mut self, host_s: f64, device_s: f64) -> Result<(), Trip> {
        for (start, (span_s, least_share)) in self.starts.iter_mut().zip(SPANS) {
            let (host_then_s, device_then_s) = *start.get_or_insert((host_s, device_s));
            let (host_s, device_s) = (host_s - host_then_s, device_s - device_then_s);
            if host_s >= span_s {
                *start = Some((host_then_s + host_s, device_then_s + device_s));
                if device_s < least_share * host_s {
                    return Err(Trip::Clock { device_s, host_s });
                }
            }
        }
        Ok(())
    }
}
