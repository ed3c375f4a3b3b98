//! A replayed trace's events on the time axis. `chosen` is the one that the cursor last jumped to.

use ratatui::text::{Line, Span};

use super::window::window_s;
use crate::run::{Event, EventKind};
use crate::text::duration;
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{Source, Workspace};

/// An event's letter on the time axis, with its rank where two share a cell.
fn symbol(event: &Event) -> Option<(u8, Span<'static>)> {
    let (rank, letter, style) = match event.kind {
        EventKind::Proposal(_) => (0, "p", theme::FAINT),
        EventKind::Confirmation(_) => (1, "c", theme::GOOD),
        EventKind::Guardrail => (2, "!", theme::CAUTION),
        EventKind::Round(_) => (3, "R", theme::KEY),
        EventKind::Rollback(_) => (4, "B", theme::CAUTION),
        EventKind::Result(_) => (5, "=", theme::STRONG),
        EventKind::Trip => (6, "T", theme::ALARM),
        _ => return None,
    };
    Some((rank, Span::styled(letter, style)))
}

/// A replay's marked events, each with its place among all and its time within the data.
fn events(workspace: &Workspace) -> impl DoubleEndedIterator<Item = (usize, f64, &Event)> {
    let data_s = workspace.store.times_s().filter(|_| workspace.live().is_none());
    workspace.events.iter().enumerate().filter_map(move |(index, event)| {
        let data_s = symbol(event).and(data_s.as_ref())?;
        Some((index, event.time_s.max(data_s.start).min(data_s.end), event))
    })
}

/// The one that was jumped to, since several may share a time, or else the nearest.
fn event_at_cursor(workspace: &Workspace, chosen: Option<usize>) -> Option<(usize, f64, &Event)> {
    let now_s = workspace.now_s();
    let jumped_to = events(workspace).find(|&(index, time_s, _)| Some(index) == chosen && time_s == now_s);
    jumped_to.or_else(|| events(workspace).min_by(|a, b| (a.1 - now_s).abs().total_cmp(&(b.1 - now_s).abs())))
}

/// The gravest last, so that it is drawn on top.
pub fn event_marks(workspace: &Workspace) -> Vec<(f64, Span<'static>)> {
    let mut marks: Vec<_> = events(workspace).filter_map(|(_, time_s, event)| Some((time_s, symbol(event)?))).collect();
    marks.sort_by_key(|(_, (rank, _))| *rank);
    marks.into_iter().map(|(time_s, (_, letter))| (time_s, letter)).collect()
}

pub fn jump_to_event(workspace: &mut Workspace, chosen: &mut Option<usize>, direction: isize) {
    let now_s = workspace.now_s();
    let here = event_at_cursor(workspace, *chosen).filter(|event| event.1 == now_s).map(|event| event.0);
    let order = |&(index, time_s, _): &(usize, f64, &Event)| here.map_or(time_s.total_cmp(&now_s), |at| index.cmp(&at));
    let found = match direction > 0 {
        true => events(workspace).find(|event| order(event).is_gt()),
        false => events(workspace).rfind(|event| order(event).is_lt()),
    };
    let Some((index, time_s, _)) = found else {
        return workspace.say(if direction > 0 { "There is no later event." } else { "There is no earlier event." });
    };
    (*chosen, workspace.pace.paused) = (Some(index), true);
    workspace.seek(time_s);
}

/// The event at the cursor, and whether the trace is whole.
pub fn event_lines(workspace: &Workspace, chosen: Option<usize>, width: u16) -> Vec<Line<'static>> {
    let Source::Replay(replay) = &workspace.source else { return Vec::new() };
    let caution = |warning: &String| words::wrap(Span::styled(" ! ", theme::CAUTION), warning, theme::CAUTION, width);
    let mut lines: Vec<_> = replay.run.trace_warning.iter().flat_map(caution).collect();
    if let Some((_, time_s, event)) = event_at_cursor(workspace, chosen) {
        let letter = symbol(event).map(|(_, letter)| letter).unwrap_or_default();
        let lead = Span::styled(format!(" {} {} ", letter.content, duration(time_s)), letter.style);
        let mut text = words::fitting(vec![words::wrap(lead, &event.text, theme::PLAIN, width)], 2);
        // A fixed height keeps the charts still.
        text.resize(2, Line::default());
        lines.extend(text);
    }
    lines
}

/// Where the window and the cursor are in the whole log.
pub fn timeline(workspace: &Workspace, width: u16) -> Line<'static> {
    let (data_s, window_s, cells) =
        (workspace.store.times_s().unwrap_or(0.0..0.0), window_s(workspace), width.saturating_sub(2));
    let cell =
        |time_s: f64| ((time_s - data_s.start) / (data_s.end - data_s.start) * (f64::from(cells) - 1.0)).round() as u16;
    let symbol = |at: u16| match at {
        _ if at == cell(workspace.now_s()) => Span::styled("●", theme::KEY),
        _ if (cell(window_s.start)..=cell(window_s.end)).contains(&at) => Span::styled("━", theme::FAINT),
        _ => Span::styled("─", theme::RULE),
    };
    std::iter::once(Span::raw(" ")).chain((0..cells).map(symbol)).collect()
}
