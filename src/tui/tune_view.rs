//! The page of a tuning: its progress while it runs, and then its result.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::app::App;
use super::chart::Chart;
use super::fields::gain_rows;
use super::layout::{FRAME_WIDTH, draw_pane};
use super::panes::Content;
use super::tuning::{Outcome, Tuning};
use super::{theme, words};
use crate::analysis::Metrics;
use crate::engine::EventKind;
use crate::experiment::TuneStatus;
use crate::present::picture::Figure;
use crate::text::{duration, round_to, significant};

/// From this height the figures stand in a column beside the charts, and not under them.
const TALL: u16 = 36;

pub fn draw(app: &App, tuning: &Tuning, frame: &mut Frame, body: Rect) {
    match &tuning.outcome {
        Some(outcome) => draw_result(app, tuning, outcome, frame, body),
        None => {
            let [top, rest] = body.layout(&Layout::vertical([Length(4), Fill(1)]));
            let [charts, side] = rest.layout(&Layout::horizontal([Fill(1), Length((body.width / 4).clamp(28, 46))]));
            draw_pane(app, frame, progress(tuning, top.width - FRAME_WIDTH), top);
            draw_charts(&app.tuning_figure(tuning, false, 2 * usize::from(charts.width)), frame, charts);
            draw_pane(app, frame, diary(app, tuning, side), side);
        }
    }
}

/// The line under the page.
pub fn summary(app: &App) -> String {
    let (context, is_released) = (app.context(), app.status().is_some_and(|status| status.released));
    match app.verified_gains() {
        _ if app.is_tuning() => "Space stops the output, ends the tuning and puts the old gains back.",
        _ if is_released => "The device runs by itself, and goes on after q. Space stops it.",
        Some(_) if context.armed => "The loop runs on these gains. Esc goes back to the charts.",
        Some(_) => "The output is stopped. Press a to run with these gains.",
        None if context.armed => "The loop is running. Esc goes back to the charts.",
        None => "The output is stopped. Press t to try again.",
    }
    .into()
}

fn draw_charts(figure: &Figure, frame: &mut Frame, area: Rect) {
    let shown = figure.panels.iter().take(if area.height < 13 { 1 } else { 2 });
    let panels: Vec<_> = shown.map(|panel| (panel.clone(), "Nothing has been measured.")).collect();
    frame.render_widget(Chart { panels: &panels, window_s: figure.window_s.clone(), ..Chart::default() }, area);
}

fn progress(tuning: &Tuning, width: u16) -> Content {
    let activity = tuning.activity();
    let left = activity
        .left_s
        .map_or("time left not yet known".into(), |left_s| format!("about {} left", duration(round_to(left_s, 2))));
    let cells = usize::from(width).saturating_sub(25).max(1);
    // With no estimate, a short piece sweeps along the bar.
    let lit = match activity.left_s {
        Some(left_s) => 0..(cells as f64 * activity.elapsed_s / (activity.elapsed_s + left_s)) as usize,
        None => {
            let at = (tuning.watched.as_millis() / 60) as usize % cells;
            at..at + 6
        }
    };
    let cell = |at| if lit.contains(&at) { Span::styled("█", theme::KEY) } else { Span::styled("░", theme::RULE) };
    let bar: Line = (0..cells).map(cell).chain([Span::raw(format!("{left:>25}"))]).collect();
    let doing = if activity.doing.is_empty() { "Starting" } else { &activity.doing };
    Content {
        title: "Tuning".into(),
        tag: Some(Span::raw(format!("{} so far", duration(round_to(activity.elapsed_s, 2))))),
        paragraphs: vec![words::fitting(vec![words::paragraph(doing, theme::STRONG, width)], 1), vec![bar]],
        ..Content::default()
    }
}

/// The newest of the tuner's notes that fit, oldest first.
fn diary(app: &App, tuning: &Tuning, area: Rect) -> Content {
    let (mut paragraphs, mut room, mut is_newest) = (Vec::new(), usize::from(area.height.saturating_sub(2)), true);
    for note in app.notes.iter().rev().take_while(|note| note.time_s >= tuning.start_s) {
        let (mark, style) = match note.kind {
            EventKind::Progress if std::mem::take(&mut is_newest) => (Span::styled("▸ ", theme::KEY), theme::STRONG),
            EventKind::Progress => (Span::styled("✓ ", theme::GOOD), theme::PLAIN),
            EventKind::Model | EventKind::Round => (Span::raw("  "), theme::FAINT),
            _ => continue,
        };
        let lines = words::wrap(mark, &note.text, style, area.width - FRAME_WIDTH);
        let Some(rest) = room.checked_sub(lines.len()) else { break };
        room = rest;
        paragraphs.insert(0, lines);
    }
    Content { title: "So far".into(), paragraphs, ..Content::default() }
}

fn draw_result(app: &App, tuning: &Tuning, outcome: &Outcome, frame: &mut Frame, body: Rect) {
    let mut verdict = verdict(app, outcome, body.width - FRAME_WIDTH);
    let has_figures = outcome.tuned.margins.is_some() || outcome.tuned.system_info.is_some();
    let most = if has_figures { body.height / 7 + 3 } else { body.height / 2 };
    let [top, rest] = body.layout(&Layout::vertical([Length((verdict.height() + 2).min(most)), Fill(1)]));
    let hidden = verdict.paragraphs.len().saturating_sub(top.height.saturating_sub(2).into());
    tuning.scroll.set(tuning.scroll.get().min(hidden));
    verdict.paragraphs.drain(..tuning.scroll.get());
    verdict.title += if hidden > 0 { " · ↑↓ for more" } else { "" };
    draw_pane(app, frame, verdict, top);
    if !has_figures {
        return draw_charts(&outcome.figure, frame, rest);
    }

    let is_tall = body.height >= TALL;
    let [upper, below] = rest.layout(&Layout::vertical([Fill(1), Length(if is_tall { 0 } else { 6 })]));
    let [charts, mut side] = upper.layout(&Layout::horizontal([Fill(1), Length((body.width / 4).clamp(28, 42))]));
    draw_charts(&outcome.figure, frame, charts);
    let panes = [gains, step, margins, model];
    if is_tall {
        for (index, pane) in panes.into_iter().enumerate() {
            let content = pane(app, outcome, side.width - FRAME_WIDTH);
            let height = if index + 1 == panes.len() { side.height } else { (content.height() + 2).min(side.height) };
            draw_pane(app, frame, content, Rect { height, ..side });
            side = Rect { y: side.y + height, height: side.height - height, ..side };
        }
    } else {
        let [first, second, third] = below.layout(&Layout::horizontal([Fill(8), Fill(5), Length(side.width)]));
        for (pane, area) in panes.into_iter().zip([side, first, second, third]) {
            draw_pane(app, frame, pane(app, outcome, area.width.saturating_sub(FRAME_WIDTH)), area);
        }
    }
}

/// One line a paragraph, so that it can scroll.
fn verdict(app: &App, Outcome { tuned, remarks, .. }: &Outcome, width: u16) -> Content {
    let point =
        |mark: &'static str, style, text: &str| words::wrap(Span::styled(mark, style), text, theme::PLAIN, width);
    let (word, mark, style) = match tuned.status {
        TuneStatus::Done => ("DONE", "✓ ", theme::GOOD),
        TuneStatus::NotConverged => ("NOT CONVERGED", "✗ ", theme::CAUTION),
        TuneStatus::Tripped => ("STOPPED", "✗ ", theme::ALARM),
    };
    let mut lines = words::wrap(Span::styled(mark, style), &tuned.headline(), theme::STRONG, width);
    if tuned.status != TuneStatus::Done {
        let kept = app.gains().map(|gains| format!("The gains are now {gains}."));
        let restored = app.status().and_then(|status| status.restored.clone()).or(kept);
        lines.extend(restored.iter().flat_map(|text| point("← ", theme::KEY, text)));
    }
    lines.extend(tuned.before.iter().flat_map(|text| point("• ", theme::KEY, text)));
    lines.extend(remarks.iter().chain(&tuned.warnings).flat_map(|text| point("! ", theme::CAUTION, text)));
    Content {
        title: format!("Tuning · {}", duration(tuned.plant_time_s)),
        tag: Some(theme::badge(word, style)),
        paragraphs: lines.into_iter().map(|line| vec![line]).collect(),
        ..Content::default()
    }
}

fn table(title: &str, rows: impl IntoIterator<Item = Line<'static>>) -> Content {
    let mut paragraphs: Vec<_> = rows.into_iter().map(|row| vec![row]).collect();
    if paragraphs.is_empty() {
        paragraphs.push(vec![Line::styled("None.", theme::FAINT)]);
    }
    Content { title: title.into(), paragraphs, ..Content::default() }
}

fn gains(app: &App, Outcome { tuned, .. }: &Outcome, width: u16) -> Content {
    let rows = tuned.gains.into_iter().flat_map(|gains| gain_rows(gains, app.units())).map(|(name, value, unit)| {
        Line::from(vec![
            Span::raw(format!("{name:5}")),
            Span::styled(format!("{value:>9} "), theme::STRONG),
            Span::styled(words::tail(&unit, usize::from(width).saturating_sub(15)), theme::FAINT),
        ])
    });
    let tag = match tuned.status {
        TuneStatus::Done => Span::styled("✓ verified", theme::GOOD),
        _ => Span::styled("! NOT verified", theme::CAUTION),
    };
    Content { tag: tuned.gains.map(|_| tag), ..table("Gains", rows) }
}

fn step(app: &App, Outcome { tuned, .. }: &Outcome, width: u16) -> Content {
    let predicted = &tuned.predicted;
    let Some(measured) = tuned.metrics else { return table("Step", []) };
    let unit = &app.units().measurement;
    let cells = |metrics: Option<Metrics>| {
        let Metrics { overshoot, settling_time_s, rise_time_s, iae, .. } = metrics.unwrap_or_default();
        let iae = iae.map(|iae| significant(iae, 3));
        [
            overshoot.map(|percent| format!("{percent:.1} %")),
            settling_time_s.map(duration),
            rise_time_s.map(duration),
            iae,
        ]
        .map(|cell| cell.unwrap_or("–".into()))
    };
    let iae = if unit.is_empty() { "IAE".into() } else { format!("IAE {unit}·s") };
    let pairs = cells(Some(measured)).into_iter().zip(cells(*predicted));
    let rows = ["overshoot", "settling", "rise", &iae].into_iter().zip(pairs);
    let rows = rows.map(|(name, (measured, predicted))| words::row(name, format!("{measured} {predicted:>8}"), width));
    let heading = Line::styled(format!("measured {:>8}", "model"), theme::FAINT).right_aligned();
    table("Step", std::iter::once(heading).chain(rows))
}

fn margins(_: &App, Outcome { tuned, .. }: &Outcome, width: u16) -> Content {
    let rows = tuned.margins.iter().flat_map(|margins| {
        [
            ("Ms", words::finite(margins.ms, |ms| format!("{ms:.2}"))),
            ("phase", words::finite(margins.phase_margin_deg, |degrees| format!("{degrees:.0}°"))),
            ("gain", words::finite(margins.gain_margin, |factor| format!("×{}", significant(factor, 2)))),
            ("delay", duration(margins.delay_margin_s)),
        ]
    });
    table("Margins", rows.map(|(name, value)| words::row(name, value, width)))
}

fn model(app: &App, Outcome { tuned, .. }: &Outcome, width: u16) -> Content {
    let Some(info) = &tuned.system_info else { return table("Model", []) };
    let rows = info.rows(app.units()).into_iter().map(|(name, value)| {
        // The doubt gives way to the figure where both do not fit.
        let fits = name.len() + 1 + value.chars().count() <= width.into();
        let short = value.split_once(" ± ").map(|(figure, rest)| match rest.split_once(' ') {
            Some((_, unit)) if !figure.contains(' ') => format!("{figure} {unit}"),
            _ => figure.to_owned(),
        });
        words::row(name, short.filter(|_| !fits).unwrap_or(value), width)
    });
    table(&format!("Model: {}", info.kind), rows)
}
