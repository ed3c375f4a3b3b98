//! What is said of a loop that ails: the kind of trouble, its evidence and its remedy.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Instability,
    LimitCycle,
    Stiction,
    PeriodicLoad,
    Oscillation,
    Ringing,
    Sluggish,
    Windup,
    Saturation,
    DerivativeKick,
    NoisyOutput,
    Quantisation,
    Jitter,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Diagnosis {
    pub kind: Kind,
    /// A sentence that holds the evidence.
    pub evidence: String,
    /// Where it shows best.
    pub from_s: f64,
    pub to_s: f64,
    pub remedy: String,
}

impl Diagnosis {
    pub fn new(kind: Kind, span_s: &Range<f64>, evidence: String, remedy: &str) -> Self {
        Self { kind, evidence, from_s: span_s.start, to_s: span_s.end, remedy: remedy.into() }
    }

    /// Its name and when it happened.
    pub fn heading(&self, time_name: impl Fn(f64) -> String) -> String {
        let name = match self.kind {
            Kind::Instability => "Instability",
            Kind::LimitCycle => "Limit cycle",
            Kind::Stiction => "Stiction",
            Kind::PeriodicLoad => "Periodic load",
            Kind::Oscillation => "Oscillation",
            Kind::Ringing => "Ringing",
            Kind::Sluggish => "Sluggish response",
            Kind::Windup => "Windup",
            Kind::Saturation => "Saturation",
            Kind::DerivativeKick => "Derivative kick",
            Kind::NoisyOutput => "Noisy output",
            Kind::Quantisation => "Coarse sensor",
            Kind::Jitter => "Jitter",
        };
        match (time_name(self.from_s), time_name(self.to_s)) {
            (from, to) if from == to => format!("{name} at {from}"),
            (from, to) => format!("{name} from {from} to {to}"),
        }
    }
}
