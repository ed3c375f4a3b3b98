//! Whether a trace is that of the log beside it.

use crate::analysis::{metrics, steps};
use crate::engine::{Event, EventKind};
use crate::experiment::RoundRecord;
use crate::files::recording::Trace;
use crate::signal::Sample;
use crate::text::duration;

/// A step's IAE may differ from its round's by this share: the two are cut a few samples apart.
const IAE_TOLERANCE: f64 = 0.1;
/// A trace may outlast its log by this share, and so many rows, since an event can follow the last sample.
const OUTLASTS: (f64, f64) = (0.02, 10.0);

/// `trace`, whose notes are on the log's clock, or only a warning if the log does not bear it out.
pub fn checked(trace: Trace, samples: &[Sample]) -> Trace {
    let Some(why) = outlasts(&trace.notes, samples).or_else(|| lacks_step(&trace.notes, samples)) else { return trace };
    let warning = format!("The trace beside the log is not used, since it does not match: {why}.");
    Trace { warning: Some(warning), ..Trace::default() }
}

fn outlasts(notes: &[Event], samples: &[Sample]) -> Option<String> {
    let ending =
        notes.iter().rfind(|note| matches!(note.kind, EventKind::Round | EventKind::Result | EventKind::Trip))?;
    let end_s = samples.last()?.time_s;
    (ending.time_s > end_s * (1.0 + OUTLASTS.0 + OUTLASTS.1 / samples.len() as f64))
        .then(|| format!("it goes on to {}, and the log ends at {}", duration(ending.time_s), duration(end_s)))
}

/// The last round that stepped is the one that a verdict rests on.
fn lacks_step(notes: &[Event], samples: &[Sample]) -> Option<String> {
    let rounds: Vec<(f64, RoundRecord)> = Event::timed(notes, EventKind::Round);
    let (judged_s, filed) = rounds.iter().rfind(|(_, filed)| filed.judged.round.metrics.step_size().is_some())?;
    let round = &filed.judged.round;
    let (iae, duration_s) = (round.metrics.iae?, round.metrics.duration_s?);
    let is_that_step = |step: steps::Step| {
        let rows = &samples[step.range];
        let start_s = rows.first().map_or(f64::INFINITY, |first| first.time_s);
        let rows = &rows[..rows.partition_point(|sample| sample.time_s <= start_s + duration_s)];
        let is_near = |found: f64| (found / iae - 1.0).abs() <= IAE_TOLERANCE;
        start_s <= *judged_s && metrics::measure(rows, step.from).iae.is_some_and(is_near)
    };
    (!steps::find(samples).into_iter().any(is_that_step))
        .then(|| format!("the log has no step like that of round {}", round.round))
}
