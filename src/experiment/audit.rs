//! Runs a trace's recorded inputs through the rules again.

use serde::{Deserialize, Serialize};

use super::decide::decide;
use super::history::{DecisionRecord, RoundRecord};
use crate::design::staged::Progress;
use crate::engine::{Event, EventKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Audit {
    pub rounds: usize,
    pub decisions: usize,
    /// Rounds and decisions that could not be read, and so were not checked.
    pub unreadable: usize,
    /// Where today's rules decide otherwise than the trace says.
    pub differences: Vec<String>,
}

pub fn audit(notes: &[Event]) -> Audit {
    let (mut audit, mut progress, mut last) = (Audit::default(), Progress::default(), None);
    for note in notes {
        if let Some(record) = RoundRecord::deserialize(&note.data).ok().filter(|_| note.kind == EventKind::Round) {
            let round = &record.judged.round;
            let verdict = record.judge_again(&mut progress);
            let (now, then) = (&verdict.convergence, &record.judged);
            let same = (now.good_enough, now.tuning_stage, verdict.suggestion.tuning_action)
                == (then.good_enough, then.tuning_stage, then.tuning_action);
            audit.differences.extend((!same).then(|| {
                format!("Round {} is now judged otherwise: {}", round.round, verdict.suggestion.analysis_summary)
            }));
            audit.rounds += 1;
            last = Some((record, verdict));
        } else if let (Ok(proposed), Some((record, verdict))) = (DecisionRecord::deserialize(&note.data), &last) {
            let now =
                decide(&record.judged.round, verdict, &record.rig, proposed.answer.as_ref(), proposed.model.as_ref());
            let (then, after) = (proposed.decision, proposed.after_round);
            let same = (now.next, now.by) == (then.next, then.by);
            audit.differences.extend((!same).then(|| {
                format!("After round {after} the trace chose {}, and the rules now choose {}.", then.next, now.next)
            }));
            audit.decisions += 1;
        } else if note.kind == EventKind::Round || note.data.get("decision").is_some() {
            audit.unreadable += 1;
        }
    }
    audit
}
