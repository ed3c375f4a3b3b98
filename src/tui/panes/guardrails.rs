//! What to beware of in this step and these gains, and the limits in force.

use ratatui::text::Span;

use super::Content;
use crate::engine::EventKind;
use crate::tui::app::{App, Source};
use crate::tui::{theme, words};

pub fn pane(app: &App, width: u16) -> Option<Content> {
    let since_proposal = app.notes.iter().rev().take_while(|note| note.kind != EventKind::Proposal);
    let clips = since_proposal.filter(|note| note.kind == EventKind::Guardrail && app.live().is_some());
    let mut notes: Vec<&String> = Vec::new();
    let of_step = app.review().into_iter().flat_map(|review| &review.notes);
    for note in app.reviews.later_notes.iter().chain(clips.map(|note| &note.text)).chain(of_step) {
        // The round and the hold after it may see the same thing, with other figures.
        let gist = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
        if notes.iter().all(|earlier| gist(earlier) != gist(note)) {
            notes.push(note);
        }
    }
    let is_urgent = !notes.is_empty();
    notes.extend(app.round_in_view().into_iter().flat_map(|entry| &entry.verdict.guardrail_notes));
    if let Source::Replay(replay) = &app.source {
        notes.extend(&replay.warnings);
    }
    let flag = |note: &&String| words::wrap(Span::styled("! ", theme::CAUTION.bold()), note, theme::PLAIN, width);
    let mut paragraphs: Vec<_> = notes.iter().map(flag).collect();
    if notes.is_empty() {
        paragraphs.push(words::wrap(Span::styled("✓ ", theme::GOOD), "No guardrail notes.", theme::PLAIN, width));
    }
    paragraphs.extend(limits(app).map(|text| words::wrap(Span::raw("  "), &text, theme::FAINT, width)));
    let tag = (!notes.is_empty()).then(|| Span::styled(format!("! {}", notes.len()), theme::CAUTION));
    Some(Content { is_urgent, tag, ..Content::new("Guardrails", paragraphs) })
}

fn limits(app: &App) -> Option<String> {
    let (status, units) = (app.status()?, app.units());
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
