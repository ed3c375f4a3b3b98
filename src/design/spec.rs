//! What is asked of a design, and why there may be none.

use serde::{Deserialize, Serialize};

use super::export::Target;
use crate::control::ControlLaw;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ControllerKind {
    Pi,
    #[default]
    Pid,
    Adrc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    #[default]
    Optimal,
    Simc,
    Amigo,
    Lambda,
    CohenCoon,
    ZieglerNichols,
    TyreusLuyben,
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["Optimal", "SIMC", "AMIGO", "Lambda", "Cohen-Coon", "Ziegler-Nichols", "Tyreus-Luyben"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// Good load rejection, with under 1 % overshoot, or 4 % where there is no setpoint weight
    #[default]
    Balanced,
    /// The least error after a disturbance
    Load,
    /// The least error after a setpoint step, with little overshoot
    Setpoint,
}

pub const USUAL_MS: f64 = 1.6;
pub const MS_RANGE: std::ops::RangeInclusive<f64> = 1.05..=4.0;
pub const MS_HINT: &str = "give a number from 1.05 to 4: 1.2 is gentle and 2 is aggressive";

/// What is asked of a design.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DesignSpec {
    /// The kind of controller
    pub controller: ControllerKind,
    /// How to choose the gains; only `optimal` takes --goal and --ms
    pub rule: Rule,
    /// What to make best
    pub goal: Goal,
    /// The bound on the sensitivity peaks Ms and Mt: 1.2 is gentle and 2 is aggressive
    pub ms: f64,
    /// Keep the setpoint's weight b at 1, for firmware that has none
    pub no_weight: bool,
    /// Design for the PID that this target runs, and write the gains for it
    #[serde(default)]
    pub to: Option<Target>,
}

impl DesignSpec {
    /// Which of its parts contradict each other, if any do.
    pub fn conflict(&self) -> Option<String> {
        let rule = self.rule;
        Some(match (self.controller, self.to) {
            (ControllerKind::Adrc, _) if rule != Rule::Optimal => {
                format!("{rule} gives a PI or a PID; leave out --rule for an ADRC")
            }
            (ControllerKind::Adrc, _) if self.no_weight => {
                "an ADRC has no setpoint weight; leave out --no-weight".into()
            }
            (ControllerKind::Adrc, Some(target)) if target != Target::C => {
                format!("{target} has no ADRC; use --controller pid, or --to c")
            }
            _ => return None,
        })
    }

    /// What is left of `law` to design with.
    pub fn narrow(&self, law: ControlLaw) -> ControlLaw {
        ControlLaw { weighted: law.weighted && !self.no_weight, ..law }
    }
}

impl Default for DesignSpec {
    fn default() -> Self {
        Self {
            controller: ControllerKind::Pid,
            rule: Rule::Optimal,
            goal: Goal::Balanced,
            ms: USUAL_MS,
            no_weight: false,
            to: None,
        }
    }
}

/// Why there is no design. The first three mean that no allowed gain reaches the setpoint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DesignError {
    #[error("{0}")]
    Saturated(String),
    #[error("{0}")]
    IntegratorClamp(String),
    #[error("{0}")]
    GainLimit(String),
    #[error("{0}")]
    Impossible(String),
}
