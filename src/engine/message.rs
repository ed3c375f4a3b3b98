//! What goes into the engine and what comes out.

use crate::control::{Filters, Schedule};
use crate::model::Load;
use crate::signal::{Multisine, Program};
use std::sync::Arc;

use super::{HostRole, LoopLocation, Settings};
use crate::analysis::Metrics;
use crate::control::{AdrcGains, Gains, SomeGains};
use crate::design::staged::Rules;
use crate::device::{DIALECTS, Entry, Setup, Templates};
use crate::model::Plant;
use crate::run::Event;
use crate::signal::channels::Choice;
use crate::signal::{ChannelBatch, Frame, Units};
use crate::supervisor::{AskedLimits, Budget, ChannelLimits, TripLimits};

/// What is asked of one loop at the start.
#[derive(Clone, Debug)]
pub struct Config {
    pub dialect: Entry,
    pub setup: Setup,
    pub limits: AskedLimits,
    pub channel_limits: ChannelLimits,
    pub budget: Budget,
    pub rules: Rules,
    pub location: Option<LoopLocation>,
    /// Without them, the device's own stay.
    pub gains: Option<Gains>,
    /// Laid over the device's own gains once those are known, in place of `gains`.
    pub amend: SomeGains,
    /// The `tf` and `b` that the user gave, which a device's law must not pass over.
    pub shaping: (Option<f64>, Option<f64>),
    pub setpoint: Option<f64>,
    /// Sizes the observer while no ADRC runs.
    pub observer: Option<AdrcGains>,
    pub model: Option<Plant>,
    /// Outranks `gains`, until other gains are asked for.
    pub schedule: Schedule,
    pub filters: Filters,
    /// To follow once armed. The output stops at its end.
    pub program: Option<Arc<Program>>,
    /// To add to the output, timed from the first step after arming.
    pub loads: Vec<Load>,
    /// The label of a channel that disturbs the plant.
    pub disturbance: Option<String>,
    /// Labels in place of the device's.
    pub units: Units,
    /// A real device, rather than a simulated one.
    pub real: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dialect: DIALECTS[0],
            setup: Setup::default(),
            limits: AskedLimits::default(),
            channel_limits: ChannelLimits::default(),
            budget: Budget::default(),
            rules: Rules::default(),
            location: None,
            gains: None,
            amend: SomeGains::default(),
            shaping: (None, None),
            setpoint: None,
            observer: None,
            model: None,
            schedule: Schedule::default(),
            filters: Filters::default(),
            program: None,
            loads: Vec::new(),
            disturbance: None,
            units: Units::default(),
            real: true,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    /// Starts from the present output with r = y, then steps to the setpoint. The caller has consent.
    Arm,
    /// Puts these trip limits in force now, or else at the next arming.
    FixLimits(TripLimits),
    Stop,
    /// Stops, takes these settings back, and then gives the device back gains that it has had.
    Restore(Box<Settings>, Option<Gains>),
    /// It also ends a program.
    Setpoint(f64),
    Program(ProgramCommand),
    /// All of them or none. New gains pass the guardrails, as those of `Gains` do.
    Settings(Box<Settings>),
    /// Adds this much to the output of a host loop, unknown to its controller, for so long or until a stop.
    Load {
        size: f64,
        for_s: Option<f64>,
    },
    /// Adds a multisine to the output or, where the device closes the loop, to the setpoint.
    Excite(Option<Arc<Multisine>>),
    /// On a running loop the guardrails clip them, in the light of the last round's metrics if given.
    /// Gains that have been in force before are a rollback, and pass as they are.
    Gains(Gains, Option<Box<Metrics>>),
    /// Opens the loop, at this output or at the present one.
    Manual(Option<f64>),
    /// Tells the supervisor that the output in open loop should move the measurement up (1) or down (−1), or either way.
    Expect(Option<f64>),
    /// Closes the loop again, without a bump.
    Auto,
    Host(HostRole),
    /// Lets go of a device whose own PID runs, and leaves it running.
    Release,
    Model(Option<Box<Plant>>),
    Channels(Choice),
    /// New commands and limits, for a device that is disarmed.
    SetUp(Box<(Templates, AskedLimits, ChannelLimits)>),
    /// Sends this line, with its ending, as it is. The caller has consent.
    Type(String),
    /// Puts an event in the trace, at the present time.
    Event(Event),
}

#[derive(Clone, Debug)]
pub enum ProgramCommand {
    /// Now, or else once armed. At its end the last setpoint is held, or else the output stops.
    Start {
        program: Arc<Program>,
        holds_at_end: bool,
    },
    /// The setpoint stays where it is. A stop pauses too.
    Pause,
    Resume,
    /// To the next point, without waiting there.
    Skip,
    /// The setpoint stays where it is, for good.
    End,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Frame(Frame),
    /// Those of the device's other channels so far. A label keeps its place.
    Labels(Arc<[String]>),
    /// Their values, ahead of the frame that they belong to.
    Channels(ChannelBatch),
    Event(Box<Event>),
}
