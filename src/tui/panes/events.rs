//! What has happened, newest first.

use ratatui::text::Span;

use super::Content;
use crate::engine::{Note, NoteKind};
use crate::tui::app::App;
use crate::tui::{theme, words};

pub fn pane(app: &App, width: u16) -> Option<Content> {
    let entry = |note: &Note| {
        let style = match note.kind {
            NoteKind::Trip => theme::ALARM,
            NoteKind::Refusal | NoteKind::Guardrail => theme::CAUTION,
            NoteKind::Message => theme::FAINT,
            _ => theme::PLAIN,
        };
        words::wrap(Span::styled(format!("{:>4.0} s ", note.time_s), theme::FAINT), &note.text, style, width)
    };
    let until_s = if app.live().is_some() { f64::INFINITY } else { app.now_s() };
    let past = app.notes.iter().rev().filter(|note| note.time_s <= until_s && note.kind != NoteKind::Proposal);
    let mut entries: Vec<_> = past.take(20).map(entry).collect();
    if entries.is_empty() {
        let text = "Arming, gains and the device's messages appear here.";
        entries.push(words::paragraph(text, theme::FAINT, width));
    }
    (app.live().is_some() || !app.notes.is_empty()).then(|| Content::new("Events", entries))
}
