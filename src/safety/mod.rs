//! The supervisor. Nothing that can move an actuator reaches a dialect except as a [`Cleared`],
//! which only the [`Supervisor`] can make.

mod budget;
mod envelope;
mod limits;
mod oscillation;
mod response;
mod trip;

pub use budget::{Budget, BudgetWatch, Fallback};
pub use envelope::Envelope;
pub use limits::{AskedLimits, Limits};
pub use trip::Trip;

use crate::control::PidGains;
use crate::sample::Sample;
use oscillation::OscillationWatch;
use response::ResponseWatch;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Disarmed,
    Armed,
    /// Latched until the user arms again.
    Tripped(Trip),
}

/// Something that a device can be told. A stop is not among them: it needs no clearance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// The output for a stop and for the watchdog.
    Safe(f64),
    /// Wake up, at this output.
    Arm(f64),
    Output(f64),
    Setpoint(f64),
    Gains(PidGains),
    /// The device's PID runs.
    Auto,
    /// The same, and without us.
    Run,
    KeepAlive,
}

/// An order that the supervisor has let through.
#[derive(Debug)]
pub struct Cleared(Order);

impl Cleared {
    pub fn order(&self) -> Order {
        self.0
    }
}

#[derive(Clone, Debug)]
pub struct Supervisor {
    state: State,
    pub limits: Limits,
    envelope: Envelope,
    /// The band that the next arming must keep to.
    pledged: Option<Envelope>,
    response: ResponseWatch,
    oscillation: OscillationWatch,
    /// The two newest finite measurements, newest first.
    recent: [f64; 2],
    /// About the noise's standard deviation.
    noise: f64,
    seen: u32,
    last_time_s: f64,
}

impl Supervisor {
    pub fn new(limits: Limits) -> Self {
        Self {
            state: State::Disarmed,
            limits,
            envelope: Envelope::default(),
            pledged: None,
            response: ResponseWatch::default(),
            oscillation: OscillationWatch::default(),
            recent: [f64::NAN; 2],
            noise: 0.0,
            seen: 0,
            last_time_s: 0.0,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn is_armed(&self) -> bool {
        matches!(self.state, State::Armed)
    }

    /// Arms at the newest `sample`, bound for `setpoint`.
    pub fn arm(&mut self, sample: &Sample, setpoint: Option<f64>) {
        self.envelope = self.envelope(sample.measurement, setpoint);
        self.pledged = None;
        self.response = ResponseWatch::new(sample);
        self.oscillation = OscillationWatch::default();
        self.state = State::Armed;
    }

    pub fn disarm(&mut self) {
        if self.is_armed() {
            self.state = State::Disarmed;
        }
    }

    /// The first reason stands, since later ones are usually its effects.
    pub fn trip(&mut self, trip: Trip) {
        if self.is_armed() {
            self.state = State::Tripped(trip);
        }
    }

    /// The trip limits in force, or those that arming here would bring.
    pub fn envelope(&self, measurement: f64, setpoint: Option<f64>) -> Envelope {
        if self.is_armed() {
            return self.envelope;
        }
        let usual = Envelope::new(&self.limits, measurement, self.noise);
        let mut envelope = self.pledged.map_or(usual, |band| band.pinned_at(measurement));
        if let Some(setpoint) = setpoint {
            envelope.widen(&self.limits, measurement, setpoint, self.noise);
        }
        envelope.is_pinned = self.pledged.is_some_and(|band| band.is_pinned);
        envelope
    }

    /// Puts `band`'s limits in force now, or else at the next arming. `None` takes such a pledge back.
    pub fn pin(&mut self, band: Option<Envelope>) {
        match band.filter(|_| self.is_armed()) {
            Some(band) => self.envelope = band.pinned_at(self.recent[0]),
            None => self.pledged = band,
        }
    }

    /// The user has moved the setpoint.
    pub fn aim(&mut self, setpoint: f64) {
        self.envelope.widen(&self.limits, self.recent[0], setpoint, self.noise);
        self.changed();
    }

    /// The loop was changed on purpose, so the swings so far say nothing about it.
    pub fn changed(&mut self) {
        self.oscillation = OscillationWatch::default();
    }

    /// Lets `order` through, within the limits, or not at all.
    pub fn clear(&self, order: Order) -> Option<Cleared> {
        let within = |output: f64| output.is_finite().then(|| self.limits.output.clamp(output));
        let order = match order {
            _ if !self.is_armed() => return None,
            Order::Safe(_) => Order::Safe(self.limits.safe),
            Order::Arm(output) => Order::Arm(within(output).unwrap_or(self.limits.safe)),
            Order::Output(output) => Order::Output(within(output)?),
            Order::Setpoint(setpoint) if !setpoint.is_finite() => return None,
            Order::Gains(gains) if gains.validate().is_err() => return None,
            other => other,
        };
        Some(Cleared(order))
    }

    /// Lets gains through to a device that has confirmed its stop, where they move nothing.
    pub fn clear_while_stopped(&self, gains: PidGains) -> Option<Cleared> {
        (!self.is_armed() && gains.validate().is_ok()).then_some(Cleared(Order::Gains(gains)))
    }

    /// Looks at each sample before any output is computed from it. Its `output` is the one that led
    /// to it, and its `setpoint` is NaN in open loop. `heats` if there are gains, and they are positive.
    pub fn inspect(&mut self, sample: &Sample, heats: bool) -> Result<(), Trip> {
        let (y, [last, before]) = (sample.measurement, self.recent);
        let dt_s = sample.time_s - std::mem::replace(&mut self.last_time_s, sample.time_s);
        if y.is_finite() {
            self.recent = [y, last];
        }
        // Half the second difference: a ramp cancels, and its mean size is about sigma.
        let roughness = (y - 2.0 * last + before).abs() / 2.0;
        if roughness.is_finite() {
            self.seen = (self.seen + 1).min(100);
            // One jump must not blunt the watches just when they are needed.
            let roughness =
                if self.seen > 10 && self.noise > 0.0 { roughness.min(30.0 * self.noise) } else { roughness };
            self.noise += (roughness - self.noise) / f64::from(self.seen);
        }
        if !self.is_armed() {
            return Ok(());
        }
        if !y.is_finite() {
            return Err(Trip::NotFinite);
        }
        if let Some(limit) = self.limits.max_jump.filter(|&limit| (y - last).abs() > limit) {
            return Err(Trip::Jump { size: (y - last).abs(), limit });
        }
        if self.limits.bounds_device && !self.limits.holds(sample.output) {
            return Err(Trip::Output(sample.output));
        }
        self.envelope.check(sample, &self.limits, heats)?;
        let reach = self.envelope.reach();
        self.response.check(sample, dt_s, self.noise, reach, &self.limits)?;
        if self.limits.real && sample.setpoint.is_finite() {
            self.oscillation.check(sample, self.noise, reach, &self.limits)?;
        }
        Ok(())
    }
}
