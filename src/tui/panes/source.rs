//! The health of the link, or what a log holds.

use super::Content;
use crate::text::duration;
use crate::tui::app::{App, Source};
use crate::tui::words;

pub fn pane(app: &App, width: u16) -> Option<Content> {
    let (title, rows) = match &app.source {
        Source::Live(live) => {
            let status = &live.status;
            let mut rows = vec![("loop period", status.period_s.map_or("–".into(), duration))];
            if live.plant.is_some() {
                rows.push(("added load", words::quantity(status.load, &status.capabilities.units.output)));
            } else {
                rows.push((
                    "jitter",
                    status.period_s.map_or("–".into(), |_| duration((status.jitter_s * 1e6).round() / 1e6)),
                ));
                let counts = status.counts;
                rows.extend([
                    ("dialect", status.capabilities.name.into()),
                    ("lines skipped", counts.bad_lines.to_string()),
                ]);
                rows.extend((counts.not_finite > 0).then(|| ("bad readings", counts.not_finite.to_string())));
            }
            if let Some(recording) = status.recording.as_ref().filter(|recording| recording.active) {
                rows.push(("rows recorded", recording.rows.to_string()));
            }
            (if live.plant.is_some() { "Simulator" } else { "Link" }, rows)
        }
        Source::Replay(replay) => ("Log", replay.facts.clone()),
    };
    let row = |(label, value): (&str, String)| {
        words::row(label, words::tail(&value, usize::from(width).saturating_sub(label.len() + 1)), width)
    };
    Some(Content::of_rows(title, rows.into_iter().map(row)))
}
