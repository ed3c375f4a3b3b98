//! The top of a report: what was run, and how it went.

use super::document::{Summary, Tone};
use super::steps::{BeforeAndAfter, Response};
use super::study::Study;
use crate::analysis::metrics::StepStatus;
use crate::design::staged::Rules;
use crate::identify::Quality;
use crate::present::wording::tracking_rows;
use crate::present::wording::{percent, step_rows};
use crate::run::{EventKind, StopReport, TuneStatus};
use crate::text::{amount, duration, number};

pub fn facts(study: &Study) -> Vec<String> {
    let (run, header) = (&study.run, study.run.header.as_ref());
    let source = run.connection().and_then(|connection| Some((connection.simulated?, &connection.dialect)));
    let facts = [
        Some(match source {
            Some((true, _)) => "Simulated run".into(),
            Some((false, dialect)) => format!("Recorded from a port, in the {dialect} dialect"),
            _ => "From a log".into(),
        }),
        study.request.title.as_ref().map(|_| study.request.name.clone()),
        Some(run.extent()),
        header.map(|header| format!("started {}", header.started)),
        header.map(|header| format!("run {}", header.run_id)),
    ];
    facts.into_iter().flatten().collect()
}

pub fn of(study: &Study, comparison: &BeforeAndAfter) -> Summary {
    let ended = study.run.events.iter().rfind(|event| matches!(event.kind, EventKind::Result(_) | EventKind::Trip));
    let (mut tone, headline) = match (ended, &comparison.after) {
        (Some(event), _) => {
            let tone = match study.ending().filter(|_| event.kind != EventKind::Trip) {
                Some(TuneStatus::Done) => Tone::Good,
                Some(TuneStatus::NotConverged) => Tone::Caution,
                _ => Tone::Bad,
            };
            (tone, event.text.clone())
        }
        (None, _)
            if let Some(tracking) =
                study.run.findings().tracking.filter(|_| study.run.frequency_response().is_empty()) =>
        {
            let [rms, largest, _] = tracking_rows(&tracking, study.units());
            (Tone::Plain, format!("It follows a moving setpoint with an RMS error of {rms}, and {largest} at most."))
        }
        (None, Some(step)) if study.run.frequency_response().is_empty() => of_step(study, step),
        (None, _) => of_model(study),
    };
    let stop = study.run.events.iter().rfind(|event| matches!(event.kind, EventKind::Stopped(_)));
    let unconfirmed_stop = stop.filter(|event| event.kind == EventKind::Stopped(Some(StopReport { confirmed: false })));
    let mut details: Vec<_> = unconfirmed_stop.map(|event| event.text.clone()).into_iter().collect();
    if unconfirmed_stop.is_some() && tone == Tone::Good {
        tone = Tone::Caution;
    }
    if let Some((before, after)) = comparison.before.as_ref().zip(comparison.after.as_ref()) {
        let [[old, was, ..], [new, is, ..]] = [before, after].map(|step| step_rows(&step.metrics, study.units(), true));
        let how = if before.at_s.is_some() { "" } else { " (predicted)" };

        details.push(format!("Against the old gains{how}: overshoot {old} → {new}, settling {was} → {is}."));
    }
    if let Some(gravest) = study.run.appraisal().diagnoses.first().filter(|_| study.ending().is_none()) {
        details.push(format!("{}: {}", gravest.heading(|time_s| study.run.time_name(time_s)), gravest.evidence));
        tone = if tone == Tone::Bad { tone } else { Tone::Caution };
    }
    if let Some(Ok(design)) = &study.proposal {
        details.push(format!("Proposed from a model, and not yet run: {}.", design.gains));
    }
    details.extend(study.run.trace_warning.clone());
    Summary { tone, headline, details }
}

/// A step is good by the rules that a tuning would hold it to.
fn of_step(study: &Study, step: &Response) -> (Tone, String) {
    let (metrics, overshoot, unit) = (&step.metrics, percent(step.metrics.overshoot), &study.units().measurement);
    let failed =
        study.run.rounds().next_back().map_or_else(Rules::default, |(_, record)| record.rules.clone()).failed(metrics);
    let (tone, outcome) = match (metrics.status, metrics.settling_time_s.map(duration)) {
        _ if metrics.diverging => (Tone::Bad, "diverges: the loop is unstable".into()),
        (StepStatus::Oscillating, _) => (Tone::Bad, "oscillates, and the swings do not die out".into()),
        _ if metrics.overshoot.is_none() => (Tone::Plain, "is too small to be told from the noise".into()),
        (_, Some(settled)) => match failed.last() {
            None => (Tone::Good, format!("overshoots by {overshoot} and settles in {settled}")),
            Some(rule) => {
                (Tone::Caution, format!("overshoots by {overshoot} and settles in {settled}, but is not good: {rule}"))
            }
        },
        (_, None) => {
            let error = amount(metrics.steady_state_error, unit);
            (Tone::Caution, format!("overshoots by {overshoot} and does not settle: it ends {error} from the setpoint"))
        }
    };
    let to = format!("{} {unit}", number(step.step.1));
    (tone, format!("The last step, from {} to {}, {outcome}.", number(step.step.0), to.trim_end()))
}

fn of_model(study: &Study) -> (Tone, String) {
    let found = study.run.identified();
    match found.system_info.as_ref().filter(|_| found.quality != Quality::Unusable) {
        Some(info) => {
            let (tone, lead) = match found.quality {
                Quality::Good => (Tone::Good, "A good model"),
                _ => (Tone::Caution, "An approximate model"),
            };
            (
                tone,
                format!(
                    "{lead} fits {} of this run: {}.",
                    percent(found.fit_with_load_percent.or(found.fit_percent)),
                    info.summary(study.units())
                ),
            )
        }
        None => {
            let why = found.warnings.first().map_or("", String::as_str);
            (Tone::Plain, format!("There is no setpoint step to judge, and no usable model. {why}"))
        }
    }
}
