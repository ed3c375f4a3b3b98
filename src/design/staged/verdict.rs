//! What a round reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GuardrailLimits, Stage};
use crate::control::{AdrcGains, Gains, PidGains};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub convergence: Convergence,
    pub guardrail_limits: GuardrailLimits,
    pub suggestion: Suggestion,
    pub guardrail_notes: Vec<String>,
    /// Set when more rounds cannot help.
    pub stop: Option<Stop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Convergence {
    pub good_enough: bool,
    /// Good rounds in a row, this one included.
    pub stable_rounds: u32,
    pub required_stable_rounds: u32,
    pub failed_rules: Vec<String>,
    pub best_updated: bool,
    pub rollback_recommended: bool,
    pub rollback_target_pid: Option<PidGains>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_target_adrc: Option<AdrcGains>,
    /// The stage that the next change belongs to.
    pub tuning_stage: Stage,
    pub stage_guidance: String,
}

/// The gains for the next round. With `adrc` set, `p`, `i` and `d` are 0 and unused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub p: f64,
    pub i: f64,
    pub d: f64,
    /// Left out if it is d/(10·p).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tf: Option<f64>,
    /// Left out if it is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub b: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adrc: Option<AdrcGains>,
    pub tuning_action: Action,
    pub status: TuningStatus,
    /// One sentence.
    pub analysis_summary: String,
    /// The stage, the evidence, and why this direction and size.
    pub thought_process: String,
}

impl Suggestion {
    pub fn gains(&self) -> Gains {
        let usual = PidGains::new(self.p, self.i, self.d);
        let pid = PidGains { tf: self.tf.unwrap_or(usual.tf), b: self.b.unwrap_or(usual.b), ..usual };
        self.adrc.map_or(Gains::Pid(pid), Gains::Adrc)
    }

    /// The same words with other gains.
    pub fn with_gains(self, gains: Gains) -> Self {
        let PidGains { p, i, d, tf, b } = gains.pid().unwrap_or(PidGains::new(0.0, 0.0, 0.0));
        let tf = (tf != PidGains::new(p, i, d).tf).then_some(tf);
        Self { p, i, d, tf, b: (b != 1.0).then_some(b), adrc: gains.adrc(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    BoostResponse,
    ReduceOvershoot,
    DampOscillation,
    ReduceSteadyError,
    FineTune,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::BoostResponse => "BOOST_RESPONSE",
            Self::ReduceOvershoot => "REDUCE_OVERSHOOT",
            Self::DampOscillation => "DAMP_OSCILLATION",
            Self::ReduceSteadyError => "REDUCE_STEADY_ERROR",
            Self::FineTune => "FINE_TUNE",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TuningStatus {
    Tuning,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub code: StopCode,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopCode {
    Saturated,
    GainLimit,
    IntegratorClamp,
    Cycling,
    WrongWay,
    NoResponse,
}
