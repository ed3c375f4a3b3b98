//! The sections in words: rounds, events, diagnoses, how the log was read, and the commands.

use super::document::{Block, Section, Table, TableRow, time};
use super::study::Study;
use crate::analysis::diagnosis::Diagnosis;
use crate::design::staged::Progress;
use crate::present::wording::percent;
use crate::run::{EventKind, TuneStatus};
use crate::text::{amount, duration, harmless};

/// The newest of a list that are shown.
const MAX_SHOWN: usize = 100;

/// How many of `count` things are left out, and a caption if any are.
fn cut(count: usize) -> (usize, Option<Block>) {
    let caption = || Block::Caption(format!("These are the last {MAX_SHOWN} of {count}; the trace has all."));
    (count.saturating_sub(MAX_SHOWN), (count > MAX_SHOWN).then(caption))
}

/// The index of the step that a tuning's gains were proved by, or else of the round that the rules rank first.
fn best_round(study: &Study) -> Option<usize> {
    let chosen = study.run.tuning().and_then(|tuning| tuning.gains);
    let rounds: Vec<_> = study.run.rounds().map(|(_, record)| &record.judged.round).collect();
    rounds.iter().rposition(|round| Some(round.gains) == chosen && round.metrics.step_size().is_some()).or_else(|| {
        let (mut progress, mut best) = (Progress::default(), None);
        for (index, (_, record)) in study.run.rounds().enumerate() {
            let verdict = record.judge_again(&mut progress);
            best = verdict.convergence.best_updated.then_some(index).or(best);
        }
        best
    })
}

pub fn rounds(study: &Study) -> Section {
    let (unit, best, (skipped, caption)) =
        (&study.units().measurement, best_round(study), cut(study.run.rounds().count()));
    let mut table = Table::headed(["Round", "Gains", "Step", "Overshoot", "Settling", "Final error"]);
    for (index, (_, record)) in study.run.rounds().enumerate().skip(skipped) {
        let (round, is_best) = (&record.judged.round, best == Some(index));
        let metrics = &round.metrics;
        let cells = vec![
            format!("{}{}", round.round, if is_best { " ★ best" } else { "" }),
            round.gains.to_string(),
            metrics.step_size().map_or("hold".into(), |_| amount(metrics.step, unit)),
            percent(metrics.overshoot),
            time(metrics.settling_time_s),
            amount(metrics.steady_state_error, unit),
        ];
        let remark = match record.judged.good_enough {
            true => "Good.".into(),
            false => format!("Not good: {}.", record.failed_rules.join("; ")),
        };
        table.rows.push(TableRow { cells, remark, is_best });
    }
    let blocks = (!table.rows.is_empty()).then_some(Block::Listing(table)).into_iter().chain(caption).collect();
    Section { id: "rounds", title: "Rounds", blocks }
}

pub fn events(study: &Study) -> Section {
    let mut points = Vec::new();
    for event in &study.run.events {
        let name = match event.kind {
            EventKind::Guardrail => "Guardrail",
            EventKind::Trip => "Trip",
            EventKind::Rollback(_) => "Rollback",
            EventKind::Refusal => "Refusal",
            EventKind::Link(None) => "Link",
            _ => continue,
        };
        points.push((format!("{name} at {}", duration(event.time_s)), event.text.clone()));
    }
    let (skipped, caption) = cut(points.len());
    points.drain(..skipped);
    let blocks = (!points.is_empty()).then_some(Block::Points(points)).into_iter().chain(caption).collect();
    Section { id: "guardrails", title: "Guardrails and trips", blocks }
}

pub fn diagnoses(study: &Study) -> Section {
    let found = study.run.appraisal().diagnoses.iter();
    // A remedy for what a tuning's own tests did would argue with the gains that it verified.
    let is_tuned = study.ending() == Some(TuneStatus::Done);
    let text = |found: &Diagnosis| match is_tuned {
        true => found.evidence.clone(),
        false => format!("{} {}", found.evidence, found.remedy),
    };
    let points: Vec<_> =
        found.map(|found| (found.heading(|time_s| study.run.time_name(time_s)), text(found))).collect();
    let mut blocks = Vec::new();
    if !points.is_empty() {
        let scope = "These cover the whole run, with its tests and every set of gains that was tried.";
        blocks.extend((study.ending().is_some() || study.old_gains().is_some()).then(|| Block::Caption(scope.into())));
        blocks.push(Block::Points(points));
        let gravest = study.run.appraisal().diagnoses.first().filter(|_| !is_tuned);
        blocks.extend(gravest.into_iter().flat_map(|found| super::charts::symptom(study, found)));
    }
    Section { id: "diagnoses", title: "Diagnoses", blocks }
}

pub fn reading(study: &Study) -> Section {
    let (columns, mut blocks) = (&study.run.columns, Vec::new());
    if study.run.header.is_none() {
        let name = |column: Option<&String>| column.map_or("none".into(), |name| format!("“{name}”"));
        let [time, setpoint, output] = [&columns.time, &columns.setpoint, &columns.output].map(|c| name(c.as_ref()));
        let measurement = name(Some(&columns.measurement));
        blocks.push(Block::Text(format!(
            "Columns: time {time}, setpoint {setpoint}, measurement {measurement}, output {output}."
        )));
    }
    let no_model = study.run.identified().warnings.iter().filter(|_| study.run.identified().fit.is_none());
    blocks.extend(Block::list(
        study.run.all_warnings().into_iter().chain(no_model.map(|why| format!("There is no model. {why}"))),
    ));
    Section { id: "reading", title: "How the log was read", blocks }
}

pub fn commands(study: &Study) -> Section {
    let mut blocks = Vec::new();
    let ran = study.run.header.as_ref().map_or(&[][..], |header| &header.command);
    for (lead, words) in
        [("The run was started with:", ran), ("This report was made with:", &study.request.command[..])]
    {
        let words: Vec<String> = words.iter().map(|word| harmless(word)).collect();
        if let Some(line) = shlex::try_join(words.iter().map(String::as_str)).ok().filter(|line| !line.is_empty()) {
            blocks.extend([Block::Text(lead.into()), Block::Command(line)]);
        }
    }
    Section { id: "commands", title: "To reproduce it", blocks }
}
