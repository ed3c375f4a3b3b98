//! Chooses the next gains from the built-in suggestion and an advisor's answer. It is a pure function
//! of what the trace records, so a trace can be checked against it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Round, Suggestion, Verdict, guardrails, stability};
use crate::control::Gains;
use crate::design::rig::Rig;
use crate::design::{Margins, Model, Problem, margins};
use crate::model::Plant;
use crate::text::{from_json, printable};

/// What came of asking an advisor: what it printed, or why it printed nothing of use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AdvisorReply {
    Printed(String),
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proposer {
    BuiltIn,
    Advisor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub next: Gains,
    pub by: Proposer,
    pub why: String,
    /// Each clip, and why an advisor's answer was not used.
    pub notes: Vec<String>,
}

/// `model`, if there is one, must find an advisor's gains stable.
pub fn decide(
    round: &Round,
    verdict: &Verdict,
    rig: &Rig,
    answer: Option<&AdvisorReply>,
    model: Option<&Plant>,
) -> Decision {
    let built_in = |refusal: Option<String>| Decision {
        next: verdict.suggestion.gains(),
        by: Proposer::BuiltIn,
        why: verdict.suggestion.analysis_summary.clone(),
        notes: refusal
            .map(|why| format!("The built-in suggestion is used, since the advisor {why}."))
            .into_iter()
            .chain(verdict.guardrail_notes.clone())
            .collect(),
    };
    match answer {
        None => built_in(None),
        Some(AdvisorReply::Failed(why)) => built_in(Some(why.clone())),
        Some(AdvisorReply::Printed(text)) => {
            check_reply(text, round, verdict, rig, model).unwrap_or_else(|why| built_in(Some(why)))
        }
    }
}

fn check_reply(
    text: &str,
    round: &Round,
    verdict: &Verdict,
    rig: &Rig,
    model: Option<&Plant>,
) -> Result<Decision, String> {
    let asked: Suggestion = from_json(text).map_err(|why| format!("gave a malformed answer ({why})"))?;
    let (next, notes) = match (round.gains, asked.gains()) {
        (Gains::Pid(now), Gains::Pid(asked)) => {
            let (admitted, notes) = verdict.convergence.tuning_stage.admit(now, asked);
            let clipped = guardrails::clip(now, admitted, &verdict.guardrail_limits, Some(&round.metrics));
            (Gains::Pid(clipped.pid), [notes, clipped.notes].concat())
        }
        (Gains::Adrc(now), Gains::Adrc(asked)) => {
            let (gains, notes) = guardrails::clip_adrc(now, asked);
            (Gains::Adrc(gains), notes)
        }
        _ => return Err("proposed another kind of controller".into()),
    };
    let (next, held) = stability::hold_down(round.gains, next, &round.metrics);
    if !held.is_empty() && next == round.gains {
        return Err("asked only for more gain, on a loop that is unstable or nearly so".into());
    }
    let notes = [notes, held].concat();
    next.validate().map_err(|why| format!("proposed impossible gains ({why})"))?;
    if !next.acts() {
        return Err("proposed no control at all".into());
    }
    if model.is_some_and(|model| !margins_on(model, rig, next).stable) {
        return Err(format!("proposed {next}, which is unstable on the model"));
    }
    Ok(Decision { next, by: Proposer::Advisor, why: printable(&asked.analysis_summary), notes })
}

/// On a plant that was fitted to samples from `rig`.
pub fn margins_on(plant: &Plant, rig: &Rig, gains: Gains) -> Margins {
    margins(&Problem::new(&Model::given(plant).sampled_on(rig), rig), gains)
}
