//! Rounds and decisions as a trace keeps them: with all that they were made from, so that they can be checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decide::{AdvisorReply, Decision, decide};
use super::judge::judge;
use super::{Action, Designed, Progress, Round, Rules, Stage, Verdict};
use crate::analysis::Metrics;
use crate::control::Gains;
use crate::design::rig::Rig;
use crate::model::Plant;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedRound {
    #[serde(flatten)]
    pub round: Round,
    pub good_enough: bool,
    pub tuning_stage: Stage,
    pub tuning_action: Action,
}

/// A round in the trace, with all that the rules needed to judge it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoundRecord {
    #[serde(flatten)]
    pub judged: JudgedRound,
    pub failed_rules: Vec<String>,
    /// The next gains by the round's model, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub designed: Option<Designed>,
    pub rig: Rig,
    pub rules: Rules,
}

impl RoundRecord {
    /// Judges the next round, and moves `progress` past it.
    pub fn judge(
        gains: Gains,
        metrics: Metrics,
        designed: Option<Designed>,
        progress: &mut Progress,
        rig: Rig,
        rules: &Rules,
    ) -> (Self, Verdict) {
        let verdict = judge(gains, &metrics, designed, progress, &rig, rules);
        let judged = JudgedRound {
            round: Round { round: progress.round, gains, metrics },
            good_enough: verdict.convergence.good_enough,
            tuning_stage: verdict.convergence.tuning_stage,
            tuning_action: verdict.suggestion.tuning_action,
        };
        progress.advance(gains, metrics, &verdict);
        let failed_rules = verdict.convergence.failed_rules.clone();
        (Self { judged, failed_rules, designed, rig, rules: rules.clone() }, verdict)
    }

    /// Today's verdict on a round that was read back, with `progress` moved past it.
    pub fn judge_again(&self, progress: &mut Progress) -> Verdict {
        let Round { round, gains, metrics } = self.judged.round;
        // A recording may hold several tunings.
        if round == 1 {
            *progress = Progress::default();
        }
        progress.round = round;
        Self::judge(gains, metrics, self.designed, progress, self.rig, &self.rules).1
    }
}

/// A choice of gains in the trace, with all that it was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionRecord {
    pub after_round: u32,
    pub answer: Option<AdvisorReply>,
    pub model: Option<Plant>,
    pub decision: Decision,
}

impl DecisionRecord {
    pub fn built_in(round: &Round, verdict: &Verdict, rig: &Rig) -> Self {
        Self { after_round: round.round, answer: None, model: None, decision: decide(round, verdict, rig, None, None) }
    }
}

/// What an advisor is given.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AdvisorInput {
    #[serde(flatten)]
    pub round: Round,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Every round so far, this one included.
    pub history: Vec<Round>,
    pub setpoint: Option<f64>,
}
