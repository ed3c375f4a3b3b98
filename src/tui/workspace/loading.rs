//! Adding a load to the running loop, and keeping what came of each.

use super::live::{Live, LoadStep};
use super::state::{Source, Workspace};
use crate::analysis::loads::LoadResponse;
use crate::engine::{Command, HostRole, NO_TAKEOVER, Status};
use crate::model::Load;
use crate::text::{duration, round_to};
use crate::tui::widgets::words;

const MAX_KEPT: usize = 8;

/// A load that takes away a fifth of the output's range, or less where the loop could not make that up.
pub fn usual_size(status: &Status) -> f64 {
    let (limits, output) = (status.limits.output, status.last.map_or(0.0, |last| last.sample.output));
    let size = match limits.span().is_finite() {
        true => (0.2 * limits.span()).min(0.5 * (limits.max - output)).max(0.02 * limits.span()),
        false if output.is_normal() => 0.3 * output.abs(),
        false => 1.0,
    };
    -round_to(size, 1)
}

/// Why no load can be added now.
pub fn objection(workspace: &Workspace) -> Option<String> {
    match workspace.status().filter(|status| status.limits.real)? {
        status if !status.is_armed() => Some("a load is added only to a loop that is armed".into()),
        status if status.capabilities.manual && status.stays_on_device() => {
            Some(format!("only loopbench can add a load, and {NO_TAKEOVER}"))
        }
        _ => None,
    }
}

/// A simulated plant does, but a cascade's outer loop has no actuator of its own.
fn takes_load_directly(live: &Live) -> bool {
    live.plant.is_some() && live.status.inner.is_none()
}

/// The load that is on.
pub fn present(workspace: &Workspace) -> f64 {
    workspace
        .live()
        .map_or(0.0, |live| if takes_load_directly(live) { live.status.load } else { live.status.added_load })
}

/// Unless the plant takes it directly, it is added to the output, so the host must close the loop.
pub fn set(workspace: &mut Workspace, size: f64, for_s: Option<f64>) {
    let before = present(workspace);
    let Some(live) = workspace.live_mut() else { return };
    if takes_load_directly(live) {
        live.handle.set_load(size, for_s);
    } else {
        live.send(Command::Host(HostRole::Preferred));
        live.send(Command::Load { size, for_s });
    }
    live.round = None;
    live.load_steps.drain(..live.load_steps.len().saturating_sub(MAX_KEPT));
    if let Some(last) = live.status.last {
        let (time_s, gains) = (last.sample.time_s, live.status.gains);
        live.load_steps.push(LoadStep { time_s, size: size - before, for_s, gains, answer: None });
    }
    workspace.reviews.disturbed_row = workspace.store.rows().end;
    let amount = words::quantity(size, &workspace.units().output);
    workspace.say(&match for_s {
        _ if size == 0.0 => "The load is off.".into(),
        Some(for_s) => format!("A load of {amount} adds to the output for {}.", duration(for_s)),
        None => format!("A load of {amount} now adds to the output. Press l to remove it."),
    });
}

/// The changes of the load that were made on purpose.
pub fn added(workspace: &Workspace) -> Vec<Load> {
    match &workspace.source {
        Source::Live(live) => {
            live.load_steps.iter().map(|step| Load { time_s: step.time_s, size: step.size }).collect()
        }
        Source::Replay(replay) => replay.run.added_loads(),
    }
}

/// The newest load of the step in view, up to the cursor.
pub fn in_view(workspace: &Workspace) -> Option<&LoadResponse> {
    let start_s = workspace.step_mark().map_or(f64::MIN, |step| step.times_s.start);
    let is_open = workspace.live().is_some() && !workspace.steps.is_running();
    let times_s = start_s..=workspace.now_s();
    workspace.reviews.hold.loads.iter().rfind(|load| !is_open && times_s.contains(&load.from_s))
}

/// Keeps the figures of the newest load that was added, to compare with a later one's.
pub fn keep_answer(workspace: &mut Workspace) {
    let newest = workspace.reviews.hold.loads.last().cloned();
    if let Some((step, answer)) = workspace.live_mut().and_then(|live| live.load_steps.last_mut()).zip(newest)
        && answer.from_s >= step.time_s
    {
        step.answer = Some(answer);
    }
}
