//! What has happened, newest first.

use ratatui::text::Span;

use crate::run::{Event, EventKind};
use crate::tui::widgets::pane::Pane;
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::Workspace;

pub fn pane(workspace: &Workspace, width: u16) -> Option<Pane> {
    let entry = |event: &Event| {
        let style = match event.kind {
            EventKind::Trip => theme::ALARM,
            EventKind::Refusal | EventKind::Guardrail => theme::CAUTION,
            EventKind::Message => theme::FAINT,
            _ => theme::PLAIN,
        };
        words::wrap(Span::styled(format!("{:>4.0} s ", event.time_s), theme::FAINT), &event.text, style, width)
    };
    let until_s = if workspace.live().is_some() { f64::INFINITY } else { workspace.now_s() };
    let past = workspace
        .events
        .iter()
        .rev()
        .filter(|event| event.time_s <= until_s && !matches!(event.kind, EventKind::Proposal(_)));
    let mut entries: Vec<_> = past.take(20).map(entry).collect();
    if entries.is_empty() {
        let text = "Arming, gains and the device's messages appear here.";
        entries.push(words::paragraph(text, theme::FAINT, width));
    }
    (workspace.live().is_some() || !workspace.events.is_empty()).then(|| Pane::new("Events", entries))
}
