//! The engine's state. The files beside this one hold its transitions.

use super::disturbance_channel::DisturbanceChannel;
use super::follower::Follower;
use super::rounding::DeviceSteps;
use super::{Config, Counts, HostRole, Link, StopState, Update};
use crate::analysis::Estimator;
use crate::control::{AdrcGains, MeasurementFilter};
use crate::control::{Controller, Gains, OutputLimits, PidGains};
use crate::device::{Clock, Dialect, Framer, Mode, Tick, Wire};
use crate::signal::Frame;
use crate::signal::Multisine;
use crate::signal::channels::AssignError;
use crate::supervisor::{BudgetWatch, ChannelWatch, Limits, Order, Supervisor};
use std::sync::Arc;

pub struct Engine {
    /// What is wanted.
    pub(super) config: Config,
    pub(super) host_role: HostRole,
    pub(super) control: Control,
    pub(super) follower: Option<Follower>,
    pub(super) additions: Additions,
    pub(super) disturbance: DisturbanceChannel,
    /// What the device has said and taken.
    pub(super) link: Link,
    pub(super) device: DeviceState,
    pub(super) orders: Orders,
    pub(super) stop: StopState,
    pub(super) restore: Restore,
    /// Gains that have been in force, oldest first.
    pub(super) proven: Vec<Gains>,
    pub(super) dialect: Box<dyn Dialect>,
    pub(super) wire: Wire,
    pub(super) inlet: Inlet,
    pub(super) supervisor: Supervisor,
    pub(super) estimator: Estimator,
    pub(super) budget: BudgetWatch,
    pub(super) channel_watch: ChannelWatch,
    pub(super) last: Option<Frame>,
    pub(super) updates: Vec<Update>,
}

#[allow(clippy::large_enum_variant, reason = "an engine has one, and the control step is not to allocate")]
pub(super) enum Control {
    /// The loop is open, and this output is asked for.
    Manual(f64),
    /// The loop is closed by the device, or will be by the host from the next sample.
    Auto,
    /// The host is closing the loop.
    Running(Controller, MeasurementFilter),
}

/// What is added to a controller's own output.
#[derive(Default)]
pub(super) struct Additions {
    pub load: f64,
    /// Until that load ends, if it has an end.
    pub load_left_s: Option<f64>,
    /// The clock of the loads that are still to come.
    pub loads_s: f64,
    pub multisine: Option<Arc<Multisine>>,
    /// The feedforward, the load and the multisine in the last output.
    pub last: f64,
}

/// Giving a stopped device back the gains that it had.
pub(super) enum Restore {
    NotAsked,
    AwaitingStop(Gains),
    Sent {
        gains: Gains,
        sent_s: f64,
    },
    /// With what came of it, in words.
    Over(String),
}

/// What turns the device's bytes into timed samples.
pub(super) struct Inlet {
    pub framer: Framer,
    pub clock: Clock,
    /// Kept only so that a sample needs no allocation.
    pub ticks: Vec<Tick>,
    pub counts: Counts,
    /// The other channels' values since the last frame: one for each label that has been announced.
    pub others: Vec<f64>,
    /// How far the allowance for the device's messages is spent.
    pub messages_spent_s: f64,
    pub ticked_s: f64,
    pub unassigned: Option<(Vec<String>, AssignError)>,
}

/// What the device has told us of itself.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DeviceState {
    pub gains: Option<(PidGains, [f64; 3])>,
    /// The ADRC that it runs in place of that PID, and its newest fhat.
    pub adrc: Option<AdrcGains>,
    pub fhat: Option<f64>,
    /// Its `tf` and `b`, if it has told them or been sent them. Otherwise `gains` has the defaults.
    pub shaping: Option<(f64, f64)>,
    /// It was sent other gains, and has not said whether it took them.
    pub unsure: bool,
    pub steps: DeviceSteps,
    pub setpoint: Option<f64>,
    pub mode: Option<Mode>,
    /// For how many more samples its own loop counts as running.
    pub running_samples: u32,
}

/// What the device has taken since arming.
#[derive(Clone, Debug, Default)]
pub(super) struct Orders {
    /// The setpoint that stands in, equal to the measurement, until the loop is closed.
    pub hold: Option<f64>,
    pub releasing: bool,
    pub safe: bool,
    /// `None` until it is awake.
    pub mode: Option<Mode>,
    pub setpoint: Option<f64>,
    /// Since when it has shown another.
    pub overruled_s: Option<f64>,
    /// With whether the device confirmed them.
    pub gains: Option<(Gains, bool)>,
    /// When a program last changed the device's setpoint, and a schedule its gains.
    pub setpoint_pace: StreamPace,
    pub gains_pace: StreamPace,
    pub awaited: Option<Awaited>,
    pub spoke_s: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Awaited {
    pub order: Order,
    pub sent_s: f64,
    pub tries: u32,
    /// The device has since reported that setting, if with another value.
    pub is_answered: bool,
}

impl DeviceState {
    /// What it runs when it closes the loop.
    pub fn controller(&self) -> Option<Gains> {
        self.adrc.map(Gains::Adrc).or(self.gains.map(|(pid, _)| Gains::Pid(pid)))
    }

    /// It has taken `gains`, exactly.
    pub fn take(&mut self, gains: Gains) {
        (self.adrc, self.unsure) = (gains.adrc(), false);
        self.gains = gains.pid().map(|pid| (pid, [0.0; 3])).or(self.gains);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StreamPace(Option<f64>);

impl StreamPace {
    /// Whether `every_s` has passed since this was last true.
    pub fn is_due(&mut self, time_s: f64, every_s: f64) -> bool {
        let is_due = self.0.is_none_or(|last_s| time_s - last_s >= every_s);
        self.0 = if is_due { Some(time_s) } else { self.0 };
        is_due
    }
}

impl Orders {
    pub fn new(hold: Option<f64>) -> Self {
        Self { hold, ..Self::default() }
    }
}

impl Engine {
    pub fn new(mut config: Config) -> Self {
        config.gains = config.schedule.at(config.setpoint.unwrap_or(f64::NAN)).map(Gains::Pid).or(config.gains);
        let mut estimator = Estimator::new(config.observer, config.model.clone());
        config.gains.and_then(|gains| gains.adrc()).into_iter().for_each(|gains| estimator.follow(gains));
        let mut supervisor = Supervisor::new(Limits::new(&config.limits, OutputLimits::NONE, 0.0, config.real));
        supervisor.set_model(config.model.clone());
        let inlet = Inlet {
            framer: Framer::new(),
            clock: Clock::default(),
            ticks: Vec::new(),
            counts: Counts::default(),
            others: Vec::new(),
            messages_spent_s: f64::NEG_INFINITY,
            ticked_s: 0.0,
            unassigned: None,
        };
        let program = config.program.take();
        let mut engine = Self {
            host_role: HostRole::default(),
            control: Control::Auto,
            follower: None,
            additions: Additions::default(),
            disturbance: DisturbanceChannel::default(),
            link: Link::Waiting,
            device: DeviceState::default(),
            orders: Orders::default(),
            stop: StopState::NotAsked,
            restore: Restore::NotAsked,
            proven: Vec::new(),
            dialect: (config.dialect.host)(&config.setup),
            wire: Wire::default(),
            inlet,
            supervisor,
            estimator,
            budget: BudgetWatch::default(),
            channel_watch: ChannelWatch::new(&config.channel_limits, &[]),
            last: None,
            updates: Vec::new(),
            config,
        };
        program.into_iter().for_each(|program| engine.load_program(program, false));
        engine
    }

    /// The output asked for, in open loop.
    pub(super) fn manual(&self) -> Option<f64> {
        if let Control::Manual(output) = self.control { Some(output) } else { None }
    }

    /// Drops the host's controller, so that a new one starts without a bump.
    pub(super) fn end_controller(&mut self) {
        if matches!(self.control, Control::Running(..)) {
            self.control = Control::Auto;
        }
    }
}
