//! What is written on the curves: the step's figures, the loads, and the differences between two cursors.

use std::ops::Range;

use crate::present::picture::{Ink, Panel, Plot};
use crate::signal::Channel;
use crate::text::{duration, number, round_to, short};
use crate::tui::widgets::chart::Note;
use crate::tui::widgets::words;
use crate::tui::workspace::{ReviewPhase, Workspace, loading};

/// A smaller overshoot, in percent, gets no note.
const LEAST_OVERSHOOT: f64 = 1.0;

pub fn notes(workspace: &Workspace, plots: &[Plot], response: &Panel) -> Vec<Note> {
    let at = |channel: Channel, time_s| {
        workspace.store.get(workspace.store.row_at(time_s)).map_or(f64::NAN, |frame| channel.of(frame))
    };
    let loads = loading::added(workspace).into_iter().map(|load| (load.time_s, load.size));
    let (panel, channel) = plots
        .iter()
        .position(|&plot| plot == Plot::Disturbance)
        .map_or((0, Channel::Measurement), |panel| (panel, Channel::Disturbance));
    let loads = loads.map(|(time_s, size)| Note {
        panel,
        point: (time_s, at(channel, time_s)),
        text: format!("load {}", number(size)),
    });
    of_step(workspace, response).into_iter().flatten().chain(loads).collect()
}

fn of_step(workspace: &Workspace, response: &Panel) -> Option<Vec<Note>> {
    let review = workspace.review().filter(|review| {
        review.phase == ReviewPhase::Over && workspace.steps.at(review.step.range.start) == workspace.step_index()
    })?;
    let (step, metrics) = (workspace.step_mark()?, &review.metrics);
    let times_s = step.times_s.start..step.times_s.start + metrics.duration_s?;
    let line = response.series.iter().find(|series| series.ink == Ink::Measurement)?;
    let points = || line.points.iter().copied().filter(|point| times_s.contains(&point.0) && point.1.is_finite());
    let share = |point: &(f64, f64)| (point.1 - step.from) / (step.to - step.from);
    let note = |(point, text)| Note { panel: 0, point, text };
    // With part of the step out of view, the highest point in view may not be its peak.
    let overshoot = metrics.overshoot.filter(|&percent| percent >= LEAST_OVERSHOOT).and_then(|percent| {
        let peak = points()
            .max_by(|a, b| share(a).total_cmp(&share(b)))
            .filter(|peak| 100.0 * (share(peak) - 1.0) > 0.7 * percent)?;
        Some((peak, format!("overshoot {} %", number(round_to(percent, 2)))))
    });
    let settled = metrics
        .settling_time_s
        .map(|time_s| ((times_s.start + time_s, step.to), format!("settled {}", duration(round_to(time_s, 3)))));
    let halfway = points().zip(points().skip(1)).find(|(before, after)| share(before) < 0.5 && share(after) >= 0.5);
    let rise = halfway
        .zip(metrics.rise_time_s)
        .map(|((_, point), time_s)| (point, format!("rise {}", duration(round_to(time_s, 3)))));
    Some([overshoot, settled, rise].into_iter().flatten().map(note).collect())
}

/// From the earlier cursor to the later.
pub fn differences(workspace: &Workspace, times_s: &Range<f64>) -> Option<String> {
    let [first, last] = [times_s.start, times_s.end].map(|time_s| workspace.store.get(workspace.store.row_at(time_s)));
    let (first, last, units) = (first?.sample, last?.sample, workspace.units());
    let (time_s, change) =
        (Some(last.time_s - first.time_s).filter(|&time_s| time_s > 0.0)?, last.measurement - first.measurement);
    let [y, u] = [(change, &units.measurement), (last.output - first.output, &units.output)]
        .map(|(value, unit)| words::quantity(round_to(value, 4), unit));
    Some(format!(
        "Δt {} ({} Hz)   Δy {y} ({}/s)   Δu {u}",
        duration(time_s),
        short(time_s.recip()),
        short(change / time_s)
    ))
}
