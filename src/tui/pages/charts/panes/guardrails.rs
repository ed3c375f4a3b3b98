//! What to beware of in this step and these gains, and the limits in force.

use ratatui::text::Span;

use crate::engine::Status;
use crate::run::EventKind;
use crate::text::duration;
use crate::tui::widgets::pane::Pane;
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{Source, Workspace};

pub fn pane(workspace: &Workspace, width: u16) -> Option<Pane> {
    let since_proposal =
        workspace.events.iter().rev().take_while(|event| !matches!(event.kind, EventKind::Proposal(_)));
    let clips = since_proposal.filter(|event| event.kind == EventKind::Guardrail && workspace.live().is_some());
    // The round and the hold after it may see the same thing, with other figures.
    let later = &workspace.reviews.hold.observations;
    let of_step = workspace.review().into_iter().flat_map(|review| &review.observations);
    let of_step = of_step.filter(|seen| later.iter().all(|other| other.kind != seen.kind));
    let mut notes: Vec<String> = later.iter().map(|seen| seen.text.clone()).collect();
    notes.extend(clips.map(|event| event.text.clone()).chain(of_step.map(|seen| seen.text.clone())));
    notes.extend(workspace.status().into_iter().flat_map(Status::interactions));
    notes.dedup();
    let is_urgent = !notes.is_empty();
    notes.extend(workspace.round_in_view().into_iter().flat_map(|entry| entry.verdict.guardrail_notes.clone()));
    if let Source::Replay(replay) = &workspace.source {
        notes.extend(replay.run.warnings.iter().cloned());
        notes.extend(replay.recovered.iter().map(|law| {
            let (from, to) = (duration(law.from_s), duration(law.to_s));
            format!("The gains are recovered from the data, {from} to {to}; press d to see how.")
        }));
    }
    let flag = |note: &String| words::wrap(Span::styled("! ", theme::CAUTION.bold()), note, theme::PLAIN, width);
    let mut paragraphs: Vec<_> = notes.iter().map(flag).collect();
    if notes.is_empty() {
        paragraphs.push(words::wrap(Span::styled("✓ ", theme::GOOD), "No guardrail notes.", theme::PLAIN, width));
    }
    paragraphs.extend(limits(workspace).map(|text| words::wrap(Span::raw("  "), &text, theme::FAINT, width)));
    let tag = (!notes.is_empty()).then(|| Span::styled(format!("! {}", notes.len()), theme::CAUTION));
    Some(Pane { is_urgent, tag, ..Pane::new("Guardrails", paragraphs) })
}

fn limits(workspace: &Workspace) -> Option<String> {
    let (status, units) = (workspace.status()?, workspace.units());
    let (range, mut parts) = (status.limits.output, Vec::new());
    if range.span().is_finite() {
        parts.push(format!(
            "Output {} to {}.",
            words::quantity(range.min, ""),
            words::quantity(range.max, &units.output)
        ));
    }
    for (side, limit) in [("above", status.trip_limits.above), ("below", status.trip_limits.below)] {
        parts.extend(limit.map(|limit| format!("Trips {side} {}.", words::quantity(limit, &units.measurement))));
    }
    (!parts.is_empty()).then(|| parts.join(" "))
}
