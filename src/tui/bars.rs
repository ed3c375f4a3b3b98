//! The lines that are always in view: the header, a trip's banner, the message and the keys.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::App;
use super::keys::Page;
use super::{design_view, fit_view, keys, rounds_view, theme, tune_view, words};
use crate::engine::{Link, Status, StopState};
use crate::supervisor::State;
use crate::text::{duration, significant};

pub fn header(app: &App, width: u16) -> Line<'static> {
    let (context, mut facts) = (app.context(), Vec::new());
    if context.replay || context.simulated {
        facts.push(match app.paused {
            true => Span::styled(format!("paused ×{}", app.speed), theme::CAUTION),
            false => Span::raw(format!("▶ ×{}", app.speed)),
        });
    }
    let period_s = app.rig().period_s;
    facts.push(Span::raw(format!("{} Hz", significant(if period_s > 0.0 { 1.0 / period_s } else { f64::NAN }, 3))));
    if let Some(live) = app.live() {
        let age_s = live.status.age_s.unwrap_or(f64::NAN);
        facts.push(match age_s {
            _ if age_s > (5.0 * period_s).max(0.5) => Span::styled(format!("! age {}", duration(age_s)), theme::ALARM),
            0.0..1.0 => Span::raw(format!("{:10}", format!("age {:.0} ms", 1e3 * age_s))),
            _ => Span::raw(format!("age {}", duration(age_s))),
        });
        facts.push(match live.is_recording() {
            true => Span::styled("● REC", theme::ALARM),
            false => Span::styled("○ rec off", theme::FAINT),
        });
    }
    let right: Line = facts.into_iter().flat_map(|fact| [Span::raw("  "), fact]).chain([Span::raw(" ")]).collect();
    let mut line = Line::from(vec![app.status().map_or(theme::badge("REPLAY", theme::KEY), badge), Span::raw(" ")]);
    let kind = if context.simulated { " (simulated)" } else { "" };
    let room = usize::from(width).saturating_sub(line.width() + kind.len() + right.width());
    line.extend([Span::styled(words::tail(&app.name, room), theme::STRONG), Span::styled(kind, theme::FAINT)]);
    let gap = usize::from(width).saturating_sub(line.width() + right.width());
    line.push_span(Span::styled(format!("{:^gap$}", if gap > 24 { "loopbench" } else { "" }), theme::FAINT));
    line.extend(right);
    line
}

fn badge(status: &Status) -> Span<'static> {
    match (&status.state, &status.link) {
        (State::Tripped(_), _) => theme::badge("TRIPPED", theme::ALARM),
        (State::Armed, _) if status.manual.is_some() => theme::badge("ARMED · MANUAL", theme::CAUTION),
        (State::Armed, _) => theme::badge("ARMED", theme::GOOD),
        (_, Link::Lost(_)) => theme::badge("NO LINK", theme::ALARM),
        _ if status.released => theme::badge("LEFT RUNNING", theme::CAUTION),
        _ if status.manual.is_some() => theme::badge("DISARMED · MANUAL", theme::PLAIN),
        _ => theme::badge("DISARMED", theme::PLAIN),
    }
}

/// What must not be missed, with the colour of its block.
pub fn banner(app: &App, width: u16) -> (Vec<Line<'static>>, Style) {
    let (alarm, page) = (alarm(app, width), app.context().page);
    let is_running = app.status().is_some_and(Status::is_armed) && app.guide.task.is_none();
    let ending = app.round_in_view().filter(|_| alarm.is_empty() && is_running && page == Page::Charts);
    let (title, text, style) = match ending {
        Some(entry) if let Some(stop) = &entry.verdict.stop => ("STUCK", stop.reason.clone(), theme::CAUTION),
        Some(entry) if entry.is_done() => (
            "DONE",
            format!("{}: {} good rounds in a row.", entry.round.gains, entry.verdict.convergence.stable_rounds),
            theme::GOOD,
        ),
        _ => return (alarm, theme::ALARM),
    };
    (
        words::wrap(Span::styled(format!("  {title:7}"), theme::STRONG), &text, theme::PLAIN, width.saturating_sub(2)),
        style,
    )
}

/// A trip, a lost link or a stop in doubt.
fn alarm(app: &App, width: u16) -> Vec<Line<'static>> {
    let Some(status) = app.status() else { return Vec::new() };
    let stop_report = status.stop_report().filter(|_| status.stop != Some(StopState::Waiting)).unwrap_or_default();
    let (title, cause, then) = match (&status.state, &status.link) {
        (State::Tripped(trip), Link::Ready) => ("TRIPPED", trip.to_string(), "Press a to arm again."),
        (State::Tripped(trip), _) => ("TRIPPED", trip.to_string(), ""),
        (_, Link::Lost(why)) => ("NO LINK", format!("the link was lost: {why}; check the cable"), ""),
        (State::Disarmed, _)
            if matches!(status.stop, Some(StopState::Sent | StopState::Unconfirmed | StopState::Unsent)) =>
        {
            ("STOPPED?", String::new(), "")
        }
        _ => return Vec::new(),
    };
    let mut lines = Vec::new();
    for text in [words::sentence(&cause), format!("{stop_report} {then}")].iter().filter(|text| !text.trim().is_empty())
    {
        let mark = format!("  {:10}", if lines.is_empty() { title } else { "" });
        lines.extend(words::wrap(
            Span::styled(mark, theme::STRONG),
            text.trim(),
            theme::PLAIN,
            width.saturating_sub(2),
        ));
    }
    lines
}

/// The answer to the last key, or else what the selected value means.
pub fn message(app: &App, width: u16) -> Vec<Line<'static>> {
    let (mark, text, style) = match (&app.message, app.selected()) {
        (Some(message), _) if message.is_warning => (" ! ", message.text.clone(), theme::CAUTION.bold()),
        (Some(message), _) => (" ", message.text.clone(), theme::STRONG),
        (None, _) if let Some(draft) = &app.draft => match design_view::summary(draft) {
            (text, true) => (" ! ", text, theme::CAUTION),
            (text, false) => (" ", text, theme::FAINT),
        },
        (None, _) if app.tuning.is_some() => (" ", tune_view::summary(app), theme::PLAIN),
        (None, _) if let Some(study) = &app.study => (" ", fit_view::summary(study), theme::FAINT),
        (None, _) if app.picks.is_some() => (" ", rounds_view::summary(app), theme::PLAIN),
        (None, _) if let Some(offer) = app.offer() => (" ", offer, theme::KEY),
        (None, Some(field)) => {
            let (name, meaning) = field.label();
            (" ", format!("{name}: {meaning}"), theme::FAINT)
        }
        (None, None) => return [app.event_lines(width), vec![timeline(app, width)]].concat(),
    };
    words::fitting(vec![words::wrap(Span::styled(mark, style), &text, style, width)], 3)
}

/// Where the window and the cursor are in the whole log.
fn timeline(app: &App, width: u16) -> Line<'static> {
    let (data_s, window_s, cells) = (app.store.times_s().unwrap_or(0.0..0.0), app.window_s(), width.saturating_sub(2));
    let cell =
        |time_s: f64| ((time_s - data_s.start) / (data_s.end - data_s.start) * (f64::from(cells) - 1.0)).round() as u16;
    let symbol = |at: u16| match at {
        _ if at == cell(app.now_s()) => Span::styled("●", theme::KEY),
        _ if (cell(window_s.start)..=cell(window_s.end)).contains(&at) => Span::styled("━", theme::FAINT),
        _ => Span::styled("─", theme::RULE),
    };
    std::iter::once(Span::raw(" ")).chain((0..cells).map(symbol)).collect()
}

/// As many whole hints as fit. Stop comes first, and help and quit last, whatever the width.
pub fn footer(app: &App, width: u16) -> Line<'static> {
    let table = keys::applying(app.context()).filter(|key| !key.word.is_empty()).map(|key| (key.label, key.word));
    let (last, mut hints): (Vec<_>, Vec<_>) = table.partition(|(key, _)| ["?", "q"].contains(key));
    if let Some(dialog) = &app.dialog {
        hints.retain(|(key, _)| *key == "Space");
        hints.extend(dialog.hints());
    }
    let last =
        last.into_iter().filter(|(key, _)| app.dialog.as_ref().is_none_or(|dialog| *key == "q" && !dialog.is_typing()));
    let last: Line = last.flat_map(|(key, word)| words::hint(key, word)).collect();
    let (mut line, room) = (Line::default(), usize::from(width).saturating_sub(last.width()));
    for hint in hints.into_iter().map(|(key, word)| words::hint(key, word)) {
        if line.width() + hint.width() <= room {
            line.extend(hint);
        }
    }
    line.push_span(" ".repeat(room - line.width()));
    line.extend(last);
    line
}
