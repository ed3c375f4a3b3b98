//! Which stretch of time the charts show, and moving the cursor in it.

use std::ops::Range;

use crate::analysis::loads::LoadResponse;
use crate::tui::workspace::viewport::{self, Held};
use crate::tui::workspace::{Source, Workspace, loading};

/// The narrowest window, and that of a device whose pace is unknown, in sample periods.
const MIN_PERIODS: f64 = 8.0;

const USUAL_PERIODS: f64 = 250.0;
const PROGRAM_SPANS: f64 = 1.12;
/// The window on a load is this many times its recovery.
const DIP_SPANS: f64 = 2.0;

fn period_s(workspace: &Workspace) -> f64 {
    Some(workspace.rig().period_s).filter(|period_s| *period_s > 0.0).unwrap_or(0.05)
}

/// The load that a live chart has zoomed to by itself.
pub fn dip(workspace: &Workspace) -> Option<&LoadResponse> {
    let is_automatic = workspace.viewport.held.is_none() && workspace.viewport.span_s.is_none();
    loading::in_view(workspace).filter(|_| is_automatic)
}

pub fn window_s(workspace: &Workspace) -> Range<f64> {
    let data_s = workspace.data_s();
    let usual_s = workspace.viewport.usual_span_s.unwrap_or(USUAL_PERIODS * period_s(workspace));
    let step = workspace.step_mark();
    let anchor_s = step.as_ref().map_or(data_s.start, |step| step.times_s.start);
    match (&workspace.viewport.held, workspace.viewport.span_s) {
        (Some(held), _) => held.window_s.clone(),
        (_, Some(f64::INFINITY)) => viewport::follow(data_s.start, &data_s, usual_s..f64::INFINITY),
        (_, Some(span_s)) => viewport::follow(anchor_s, &data_s, span_s..span_s),
        _ if let Some(load) = dip(workspace) => {
            let span_s = load.recovery_s.map_or(usual_s / 2.0, |recovery_s| DIP_SPANS * recovery_s);
            viewport::follow(load.from_s, &data_s, span_s.min(usual_s / 2.0)..(2.0 * usual_s).max(2.0 * span_s))
        }
        // All of a program is in view, with what is still to come.
        _ if let Some(status) = workspace.status().and_then(|status| status.program.as_ref()) => {
            let (began_s, span_s) = (status.began_s.unwrap_or(data_s.end), PROGRAM_SPANS * status.program.duration_s());
            let end_s =
                if status.is_over() { data_s.end.min(began_s + span_s / 2.0) } else { data_s.end + status.left_s() };
            let window_s = viewport::follow(began_s, &(data_s.start..end_s), span_s..f64::INFINITY);
            if data_s.end <= window_s.end { window_s } else { viewport::follow(began_s, &data_s, span_s..4.0 * span_s) }
        }
        _ => {
            // A round stays in view for as long as it runs, and for a while after.
            let round_s = workspace.review().and_then(|review| review.metrics.duration_s).unwrap_or(0.0);
            viewport::follow(anchor_s, &data_s, usual_s..(4.0 * usual_s).max(2.0 * round_s))
        }
    }
}

/// The cursor lands on a sample, and moves by one at least.
pub fn move_cursor(workspace: &mut Workspace, hundredths: f64) {
    let (window_s, now_s) = (window_s(workspace), workspace.now_s());
    let row = workspace.store.row_at(now_s + hundredths / 100.0 * (window_s.end - window_s.start));
    let row = if hundredths > 0.0 { row.max(workspace.store.row_at(now_s) + 1) } else { row };
    workspace.seek(workspace.store.get(row).map_or(f64::MAX, |frame| frame.sample.time_s));
}

/// To the next or the previous step: of the setpoint, or in an open-loop log of the output.
pub fn jump(workspace: &mut Workspace, direction: isize) {
    let starts: Vec<usize> = match &workspace.source {
        Source::Replay(replay) if workspace.steps.all.is_empty() => replay.output_steps.clone(),
        _ => workspace.steps.all.iter().map(|step| step.range.start).collect(),
    };
    let time_s = |row: &usize| workspace.store.get(*row).map(|frame| frame.sample.time_s);
    let (now_s, mut times_s) = (workspace.now_s(), starts.iter().filter_map(time_s));
    let found = if direction > 0 { times_s.find(|&t| t > now_s) } else { times_s.rfind(|&t| t < now_s) };
    let Some(time_s) = found else {
        return workspace.say(if direction > 0 { "There is no later step." } else { "There is no earlier step." });
    };
    let data_s = workspace.data_s();
    if let Some(held) = &mut workspace.viewport.held {
        held.show_from(time_s, &data_s);
    }
}

pub fn zoom(workspace: &mut Workspace, factor: f64) {
    let (data_s, window_s, least_s) = (workspace.data_s(), window_s(workspace), MIN_PERIODS * period_s(workspace));
    let span_s = window_s.end - window_s.start;
    match &mut workspace.viewport.held {
        Some(held) => held.zoom(factor, least_s, &data_s),
        None if factor > 1.0 && span_s >= data_s.end - data_s.start => workspace.viewport.span_s = Some(f64::INFINITY),
        None => workspace.viewport.span_s = Some((factor * span_s).max(least_s)),
    }
}

/// Goes between the whole run and the current step.
pub fn toggle_whole(workspace: &mut Workspace) {
    let (whole, step) = (Held::whole(&workspace.data_s(), workspace.now_s()), workspace.step_mark());
    match (&mut workspace.viewport.held, step.filter(|step| !step.times_s.is_empty())) {
        (None, _) => workspace.viewport.span_s = workspace.viewport.span_s.is_none().then_some(f64::INFINITY),
        (Some(held), Some(step)) if held.span_s() >= 0.999 * whole.span_s() => {
            *held = Held { window_s: viewport::around(&step.times_s), cursor_s: held.cursor_s.min(step.times_s.end) };
        }
        (Some(held), _) => *held = whole,
    }
}
