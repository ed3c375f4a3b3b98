//! What has happened, newest first.

use ratatui::text::Span;

use super::Content;
use crate::engine::{Event, EventKind};
use crate::tui::app::App;
use crate::tui::{theme, words};

pub fn pane(app: &App, width: u16) -> Option<Content> {
    let entry = |note: &Event| {
        let style = match note.kind {
            EventKind::Trip => theme::ALARM,
            EventKind::Refusal | EventKind::Guardrail => theme::CAUTION,
            EventKind::Message => theme::FAINT,
            _ => theme::PLAIN,
        };
        words::wrap(Span::styled(format!("{:>4.0} s ", note.time_s), theme::FAINT), &note.text, style, width)
    };
    let until_s = if app.live().is_some() { f64::INFINITY } else { app.now_s() };
    let past = app.notes.iter().rev().filter(|note| note.time_s <= until_s && note.kind != EventKind::Proposal);
    let mut entries: Vec<_> = past.take(20).map(entry).collect();
    if entries.is_empty() {
        let text = "Arming, gains and the device's messages appear here.";
        entries.push(words::paragraph(text, theme::FAINT, width));
    }
    (app.live().is_some() || !app.notes.is_empty()).then(|| Content::new("Events", entries))
}
