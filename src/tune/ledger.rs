//! The rounds of a tuning and how it ended, whichever strategy ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decide::{Answer, Decision, decide};
use super::{Abort, Lab};
use crate::analysis::Metrics;
use crate::bench::{Bench, Halt};
use crate::control::Gains;
use crate::design::Margins;
use crate::engine::{Note, NoteKind};
use crate::guidance::{self, Action, Progress, Rig, Round, Rules, Stage, StopCode, Verdict};
use crate::identify::SystemInfo;
use crate::plant::PlantSpec;
use crate::sample::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Ending {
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
pub struct Filed {
    #[serde(flatten)]
    pub judged: JudgedRound,
    pub failed_rules: Vec<String>,
    pub rig: Rig,
    pub rules: Rules,
}

impl Filed {
    /// Judges the next round, and moves `progress` past it.
    pub fn judge(gains: Gains, metrics: Metrics, progress: &mut Progress, rig: Rig, rules: &Rules) -> (Self, Verdict) {
        let verdict = guidance::judge(gains, &metrics, progress, &rig, rules);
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

    pub fn note(&self) -> Note {
        let Round { round, gains, .. } = self.judged.round;
        let outcome = self.failed_rules.first().map_or("good", String::as_str);
        Note::new(NoteKind::Round, format!("Round {round}, {gains}: {outcome}.")).with(self)
    }
}

/// A choice of gains in the trace, with all that it was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposed {
    pub after_round: u32,
    pub answer: Option<Answer>,
    pub model: Option<PlantSpec>,
    pub decision: Decision,
}

impl Proposed {
    pub fn built_in(round: &Round, verdict: &Verdict, rig: &Rig) -> Self {
        Self { after_round: round.round, answer: None, model: None, decision: decide(round, verdict, rig, None, None) }
    }

    /// Each clip, and then the choice that followed `verdict`.
    pub fn notes(&self, verdict: &Verdict) -> Vec<Note> {
        let kind = if verdict.convergence.rollback_recommended { NoteKind::Rollback } else { NoteKind::Proposal };
        let clips = self.decision.notes.iter().map(|text| Note::new(NoteKind::Guardrail, text));
        clips.chain([Note::new(kind, &self.decision.why).with(self)]).collect()
    }
}

/// What an advisor is given.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub round: Round,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Every round so far, this one included.
    pub history: Vec<Round>,
    pub setpoint: Option<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Tuned {
    pub status: Ending,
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
    pub foretold: Vec<Sample>,
    /// How the gains that were there before compare.
    pub before: Option<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub plant: Option<PlantSpec>,
    /// The other firmware's law that the gains were run under, if they are not for this loop.
    #[serde(skip)]
    pub host_law: Option<crate::control::Law>,
}

/// A tuning under way.
pub struct Ledger {
    pub progress: Progress,
    pub tuned: Tuned,
    /// As it was in the last round.
    pub rig: Rig,
    max_rounds: u32,
}

impl Ledger {
    pub fn new(rig: Rig, max_rounds: u32) -> Self {
        let tuned = Tuned {
            status: Ending::NotConverged,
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
            foretold: Vec::new(),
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
    pub fn file(&mut self, lab: &mut Lab, gains: Gains, metrics: Metrics, rules: &Rules) -> Verdict {
        self.rig = lab.status().rig();
        let (filed, verdict) = Filed::judge(gains, metrics, &mut self.progress, self.rig, rules);
        lab.note(filed.note());
        self.tuned.rounds.push(filed.judged);
        verdict
    }

    /// Takes the reason for being done, or what ended the tuning.
    pub fn close(mut self, lab: &mut Lab, outcome: Result<String, Abort>) -> Tuned {
        let (status, code, reason) = match outcome {
            Ok(reason) => (Ending::Done, None, reason),
            Err(Abort::Halt(Halt::Refused(why))) => (Ending::NotConverged, None, why),
            Err(Abort::Halt(halt)) => (Ending::Tripped, Some(ReasonCode::Trip), halt.to_string()),
            Err(Abort::Stop(code, why)) => (Ending::NotConverged, Some(code), why),
        };
        let tuned = &mut self.tuned;
        if tuned.gains.is_none() {
            let best = self.progress.best.as_ref().or(self.progress.history.last());
            (tuned.gains, tuned.metrics) = (best.map(|best| best.gains), best.map(|best| best.metrics));
        }
        (tuned.status, tuned.reason_code, tuned.reason) = (status, code, reason);
        tuned.plant_time_s = crate::text::round_to(lab.elapsed_s(), 6);
        let data = serde_json::json!({ "status": status, "reason_code": code, "gains": tuned.gains, "margins": tuned.margins });
        lab.note(Note::new(NoteKind::Result, tuned.headline()).with(data));
        self.tuned
    }
}

impl Tuned {
    pub fn headline(&self) -> String {
        let word = match self.status {
            Ending::Done => "Done",
            Ending::NotConverged => "Not converged",
            Ending::Tripped => "Stopped",
        };
        format!("{word}: {}.", self.reason.trim_end_matches('.'))
    }
}
