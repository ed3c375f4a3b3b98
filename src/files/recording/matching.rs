//! Whether a trace is that of the log beside it.

use crate::analysis::{metrics, steps};
use crate::run::{Event, EventKind};
use crate::signal::Sample;
use crate::text::duration;

/// A step's IAE may differ from its round's by this share: the two are cut a few samples apart.
const IAE_TOLERANCE: f64 = 0.1;
/// A trace may outlast its log by this share, and so many rows, since an event can follow the last sample.
const OUTLASTS: (f64, f64) = (0.02, 10.0);

/// Why `samples` do not bear out `events`, which are on their clock.
pub fn mismatch(events: &[Event], samples: &[Sample]) -> Option<String> {
    outlasts(events, samples).or_else(|| lacks_step(events, samples))
}

fn outlasts(events: &[Event], samples: &[Sample]) -> Option<String> {
    let ending = events
        .iter()
        .rfind(|event| matches!(event.kind, EventKind::Round(_) | EventKind::Result(_) | EventKind::Trip))?;
    let end_s = samples.last()?.time_s;
    (ending.time_s > end_s * (1.0 + OUTLASTS.0 + OUTLASTS.1 / samples.len() as f64))
        .then(|| format!("it goes on to {}, and the log ends at {}", duration(ending.time_s), duration(end_s)))
}

/// The last round that stepped is the one that a verdict rests on.
fn lacks_step(events: &[Event], samples: &[Sample]) -> Option<String> {
    let (judged_s, round) = events.iter().rev().find_map(|event| match &event.kind {
        EventKind::Round(record) => {
            record.judged.round.metrics.step_size().map(|_| (event.time_s, &record.judged.round))
        }
        _ => None,
    })?;
    let (iae, duration_s) = (round.metrics.iae?, round.metrics.duration_s?);
    let is_that_step = |step: steps::Step| {
        let rows = &samples[step.range];
        let start_s = rows.first().map_or(f64::INFINITY, |first| first.time_s);
        let rows = &rows[..rows.partition_point(|sample| sample.time_s <= start_s + duration_s)];
        let is_near = |found: f64| (found / iae - 1.0).abs() <= IAE_TOLERANCE;
        start_s <= judged_s && metrics::measure(rows, step.from).iae.is_some_and(is_near)
    };
    (!steps::find(samples).into_iter().any(is_that_step))
        .then(|| format!("the log has no step like that of round {}", round.round))
}
