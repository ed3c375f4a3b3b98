//! The rounds of a tuning and how it ended, whichever strategy ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decide::{AdvisorReply, Decision, decide};
use super::{Abort, Experiment};
use crate::analysis::Metrics;
use crate::control::Gains;
use crate::design::Margins;
use crate::design::staged::{self, Action, Progress, Rig, Round, Rules, Stage, StopCode, Verdict};
use crate::engine::{Event, EventKind};
use crate::experiment::{Bench, Halt};
use crate::identify::SystemInfo;
use crate::model::Plant;
use crate::signal::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TuneStatus {
    /// Measured, and good.
    Done,
    NotConverged,
    Tripped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasonCode {
    Saturated,
    GainLimit,
    IntegratorClamp,
    Budget,
    Cycling,
    PoorModel,
    Trip,
}

impl From<StopCode> for ReasonCode {
    fn from(code: StopCode) -> Self {
        match code {
            StopCode::Saturated => Self::Saturated,
            StopCode::GainLimit => Self::GainLimit,
            StopCode::IntegratorClamp => Self::IntegratorClamp,
            StopCode::Cycling => Self::Cycling,
            // The plant is not one that the rules can assume.
            StopCode::WrongWay | StopCode::NoResponse => Self::PoorModel,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedRound {
    #[serde(flatten)]
    pub round: Round,
    pub good_enough: bool,
    pub tuning_stage: Stage,
    pub tuning_action: Action,
}

/// A round in the trace, with all that the rules needed to judge it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoundRecord {
    #[serde(flatten)]
    pub judged: JudgedRound,
    pub failed_rules: Vec<String>,
    pub rig: Rig,
    pub rules: Rules,
}

impl RoundRecord {
    /// Judges the next round, and moves `progress` past it.
    pub fn judge(gains: Gains, metrics: Metrics, progress: &mut Progress, rig: Rig, rules: &Rules) -> (Self, Verdict) {
        let verdict = staged::judge(gains, &metrics, progress, &rig, rules);
        let judged = JudgedRound {
            round: Round { round: progress.round, gains, metrics },
            good_enough: verdict.convergence.good_enough,
            tuning_stage: verdict.convergence.tuning_stage,
            tuning_action: verdict.suggestion.tuning_action,
        };
        progress.advance(gains, metrics, &verdict);
        (Self { judged, failed_rules: verdict.convergence.failed_rules.clone(), rig, rules: rules.clone() }, verdict)
    }

    /// Today's verdict on a round that was read back, with `progress` moved past it.
    pub fn judge_again(&self, progress: &mut Progress) -> Verdict {
        let Round { round, gains, metrics } = self.judged.round;
        // A recording may hold several tunings.
        if round == 1 {
            *progress = Progress::default();
        }
        progress.round = round;
        Self::judge(gains, metrics, progress, self.rig, &self.rules).1
    }

    pub fn note(&self) -> Event {
        let Round { round, gains, .. } = self.judged.round;
        let outcome = self.failed_rules.first().map_or("good", String::as_str);
        Event::new(EventKind::Round, format!("Round {round}, {gains}: {outcome}.")).with(self)
    }
}

/// A choice of gains in the trace, with all that it was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

    /// Each clip, and then the choice that followed `verdict`.
    pub fn notes(&self, verdict: &Verdict) -> Vec<Event> {
        let kind = if verdict.convergence.rollback_recommended { EventKind::Rollback } else { EventKind::Proposal };
        let clips = self.decision.notes.iter().map(|text| Event::new(EventKind::Guardrail, text));
        clips.chain([Event::new(kind, &self.decision.why).with(self)]).collect()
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

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TuneResult {
    pub status: TuneStatus,
    pub reason: String,
    pub reason_code: Option<ReasonCode>,
    /// The verified controller or, short of that, the best that was tried.
    #[serde(flatten)]
    pub gains: Option<Gains>,
    /// Of its measured step.
    pub metrics: Option<Metrics>,
    pub setpoint: Option<f64>,
    pub plant_time_s: f64,
    pub rounds: Vec<JudgedRound>,
    /// This and the next three need a model.
    pub system_info: Option<SystemInfo>,
    pub margins: Option<Margins>,
    /// What the model said of the measured step.
    pub predicted: Option<Metrics>,
    /// That prediction, on the run's clock.
    #[serde(skip)]
    pub prediction: Vec<Sample>,
    /// How the gains that were there before compare.
    pub before: Option<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub plant: Option<Plant>,
    /// The other firmware's law that the gains were run under, if they are not for this loop.
    #[serde(skip)]
    pub host_law: Option<crate::control::ControlLaw>,
}

/// A tuning under way.
pub struct TuningHistory {
    pub progress: Progress,
    pub tuned: TuneResult,
    /// As it was in the last round.
    pub rig: Rig,
    max_rounds: u32,
}

impl TuningHistory {
    pub fn new(rig: Rig, max_rounds: u32) -> Self {
        let tuned = TuneResult {
            status: TuneStatus::NotConverged,
            reason: String::new(),
            reason_code: None,
            gains: None,
            metrics: None,
            setpoint: None,
            plant_time_s: 0.0,
            rounds: Vec::new(),
            system_info: None,
            margins: None,
            predicted: None,
            prediction: Vec::new(),
            before: None,
            warnings: Vec::new(),
            plant: None,
            host_law: None,
        };
        Self { progress: Progress::default(), tuned, rig, max_rounds }
    }

    /// Fails if no round is left.
    pub fn check_budget(&self) -> Result<(), Abort> {
        let spent = || {
            Abort::Stop(ReasonCode::Budget, format!("{} rounds were not enough; raise --max-rounds", self.max_rounds))
        };
        if self.progress.round > self.max_rounds { Err(spent()) } else { Ok(()) }
    }

    /// Judges a round, and files it here and in the trace.
    pub fn file(&mut self, experiment: &mut Experiment, gains: Gains, metrics: Metrics, rules: &Rules) -> Verdict {
        self.rig = experiment.status().rig();
        let (record, verdict) = RoundRecord::judge(gains, metrics, &mut self.progress, self.rig, rules);
        experiment.note(record.note());
        self.tuned.rounds.push(record.judged);
        verdict
    }

    /// Takes the reason for being done, or what ended the tuning.
    pub fn close(mut self, experiment: &mut Experiment, outcome: Result<String, Abort>) -> TuneResult {
        let (status, code, reason) = match outcome {
            Ok(reason) => (TuneStatus::Done, None, reason),
            Err(Abort::Halt(Halt::Refused(why))) => (TuneStatus::NotConverged, None, why),
            Err(Abort::Halt(halt)) => (TuneStatus::Tripped, Some(ReasonCode::Trip), halt.to_string()),
            Err(Abort::Stop(code, why)) => (TuneStatus::NotConverged, Some(code), why),
        };
        let tuned = &mut self.tuned;
        if tuned.gains.is_none() {
            let best = self.progress.best.as_ref().or(self.progress.history.last());
            (tuned.gains, tuned.metrics) = (best.map(|best| best.gains), best.map(|best| best.metrics));
        }
        (tuned.status, tuned.reason_code, tuned.reason) = (status, code, reason);
        tuned.plant_time_s = crate::text::round_to(experiment.elapsed_s(), 6);
        let data = serde_json::json!({ "status": status, "reason_code": code, "gains": tuned.gains, "margins": tuned.margins });
        experiment.note(Event::new(EventKind::Result, tuned.headline()).with(data));
        self.tuned
    }
}

impl TuneResult {
    pub fn headline(&self) -> String {
        let word = match self.status {
            TuneStatus::Done => "Done",
            TuneStatus::NotConverged => "Not converged",
            TuneStatus::Tripped => "Stopped",
        };
        format!("{word}: {}.", self.reason.trim_end_matches('.'))
    }
}
