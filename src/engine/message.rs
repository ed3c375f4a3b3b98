//! What goes into the engine and what comes out.

use serde::{Deserialize, Serialize};

use crate::analysis::Metrics;
use crate::control::{AdrcGains, ControlLaw, Gains, PidGains, SomeGains};
use crate::design::staged::Rules;
use crate::device::{DIALECTS, Entry, Setup};
use crate::model::{Plant, Transfer};
use crate::signal::channels::Choice;
use crate::signal::{Frame, Units};
use crate::supervisor::{AskedLimits, Budget};

/// Who computes the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LoopLocation {
    /// loopbench, which sends an output for every sample
    Host,
    /// The device's own PID, which loopbench sends gains and setpoints
    Device,
}

/// y = offset + transfer·(u − holding_output)
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub transfer: Transfer,
    pub offset: f64,
    pub holding_output: f64,
}

impl Model {
    pub fn of(plant: &Plant) -> Self {
        Self { transfer: plant.transfer(), offset: plant.offset, holding_output: plant.holding_output }
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub dialect: Entry,
    pub setup: Setup,
    pub limits: AskedLimits,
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
    pub model: Option<Model>,
    /// The law of edited firmware, in place of the dialect's.
    pub law: Option<ControlLaw>,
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
            budget: Budget::default(),
            rules: Rules::default(),
            location: None,
            gains: None,
            amend: SomeGains::default(),
            shaping: (None, None),
            setpoint: None,
            observer: None,
            model: None,
            law: None,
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
    Pin(crate::supervisor::TripLimits),
    Stop,
    /// Stops, and then gives the device back gains that it has had.
    Restore(PidGains),
    Setpoint(f64),
    /// On a running loop the guardrails clip them, in the light of the last round's metrics if given.
    /// Gains that have been in force before are a rollback, and pass as they are.
    Gains(Gains, Option<Box<Metrics>>),
    /// Opens the loop, at this output or at the present one.
    Manual(Option<f64>),
    /// Closes the loop again, without a bump.
    Auto,
    /// While true, the host closes any loop that it can, unless the user chose who does.
    PreferHost(bool),
    /// While there is one, the host closes the loop, and runs a PID as this law does.
    HostLaw(Option<ControlLaw>),
    /// Lets go of a device whose own PID runs, and leaves it running.
    Release,
    Model(Option<Model>),
    Channels(Choice),
    /// Puts a note among the events, at the present time.
    Event(Event),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Link,
    /// The device's own words.
    Message,
    Refusal,
    Armed,
    Stopped,
    Trip,
    Setpoint,
    Mode,
    /// Gains asked for, and gains in force.
    Proposal,
    Confirmation,
    /// A clip, or a budget exceeded.
    Guardrail,
    Model,
    Round,
    Rollback,
    Progress,
    Result,
    /// From a newer loopbench.
    #[serde(other)]
    Other,
}

/// Something that happened, in words and optionally as data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time_s: f64,
    pub kind: EventKind,
    pub text: String,
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub data: serde_json::Value,
}

impl Event {
    /// The data of each of `notes` that is of this `kind`, with its time.
    pub fn timed<T: serde::de::DeserializeOwned>(notes: &[Self], kind: EventKind) -> Vec<(f64, T)> {
        let notes = notes.iter().filter(|note| note.kind == kind);
        notes.filter_map(|note| Some((note.time_s, T::deserialize(&note.data).ok()?))).collect()
    }

    /// The engine sets its time.
    pub fn new(kind: EventKind, text: impl Into<String>) -> Self {
        Self { time_s: 0.0, kind, text: text.into(), data: serde_json::Value::Null }
    }

    pub fn with(self, data: impl Serialize) -> Self {
        Self { data: serde_json::to_value(data).unwrap_or_default(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Frame(Frame),
    Event(Box<Event>),
}
