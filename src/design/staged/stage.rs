//! The four stages, and what each lets a proposal change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guardrails::note;
use crate::control::{Gains, PidGains};

const FINE_STEP: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    PExploration,
    IIntroduction,
    DDamping,
    Converged,
}

/// The stage that the gains show, for a loop with no round yet.
pub fn stage_of(gains: Gains) -> Stage {
    match gains {
        Gains::Pid(pid) if pid.d != 0.0 => Stage::DDamping,
        Gains::Pid(pid) if pid.i != 0.0 => Stage::IIntroduction,
        _ => Stage::PExploration,
    }
}

impl Stage {
    /// What to do in this stage, with a PID.
    pub fn guidance(self) -> &'static str {
        match self {
            Self::PExploration => "Raise P alone until it closes about two thirds of the step without ringing.",
            Self::IIntroduction => "Raise I until the offset is gone; lower it again if it overshoots.",
            Self::DDamping => "Damp what overshoot or ringing remains, with some D or less gain.",
            Self::Converged => "Keep these gains and confirm them; change by 15 % at most.",
        }
    }

    /// The same with either controller.
    pub fn guidance_for(self, gains: Gains) -> &'static str {
        match (gains, self) {
            (Gains::Adrc(_), Self::PExploration) => "Raise wc and wo together until the response is quick enough.",
            (Gains::Adrc(_), Self::IIntroduction) => "Raise wo, or lower b0, until the offset clears in time.",
            (Gains::Adrc(_), Self::DDamping) => "Lower wc until the overshoot is gone, and wo too if it rings.",
            _ => self.guidance(),
        }
    }

    /// Holds an outside proposal to what this stage may change. Before the last stage a gain may always fall.
    pub fn admit(self, current: PidGains, asked: PidGains) -> (PidGains, Vec<String>) {
        let (any, fine) = ((0.0, f64::INFINITY), (0.0, 1.0 + FINE_STEP));
        let ranges = match self {
            Self::PExploration => [any, (0.0, 1.0), (0.0, 1.0)],
            Self::IIntroduction => [fine, any, (0.0, 1.0)],
            Self::DDamping => [fine, fine, any],
            Self::Converged => [(1.0 - FINE_STEP, 1.0 + FINE_STEP); 3],
        };
        let mut notes = Vec::new();
        let mut one = |name: &str, now: f64, asked: f64, (least, most): (f64, f64)| {
            if most.is_infinite() || (least * now.abs()..=most * now.abs() * (1.0 + 1e-9)).contains(&asked.abs()) {
                return asked;
            }
            let given = now * if asked.abs() < now.abs() { least } else { most };
            let rule = if now == 0.0 {
                "it stays 0"
            } else if most == 1.0 {
                "it may not rise"
            } else {
                "it moves by 15 % at most"
            };
            notes.push(note(name, asked, given, &format!("in {self} {rule}")));
            given
        };
        let p = one("P", current.p, asked.p, ranges[0]);
        let i = one("I", current.i, asked.i, ranges[1]);
        let d = one("D", current.d, asked.d, ranges[2]);
        (if notes.is_empty() { asked } else { asked.with_pid(p, i, d) }, notes)
    }
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::PExploration => "p_exploration",
            Self::IIntroduction => "i_introduction",
            Self::DDamping => "d_damping",
            Self::Converged => "converged",
        })
    }
}
