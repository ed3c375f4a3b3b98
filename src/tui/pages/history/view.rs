//! Drawing the list of past runs, and what is known of the selected one.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use crate::files::history::{PastRun, RunVerdict};
use crate::present::gains::flags_with_filters;
use crate::present::wording::step_rows;
use crate::text::{duration, printable, round_to};
use crate::tui::widgets::pane::{FRAME_WIDTH, Pane, draw_pane};
use crate::tui::widgets::{theme, words};

/// In the local time. A file with no trace goes by its name.
pub fn date(run: &PastRun) -> String {
    let name = || printable(&run.path.file_stem().unwrap_or_default().to_string_lossy());
    run.started.map_or_else(name, |time| {
        time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    })
}

pub fn draw(runs: &[PastRun], selected: usize, is_reading: bool, frame: &mut Frame, area: Rect) {
    let width = area.width - FRAME_WIDTH;
    let Some(chosen) = runs.get(selected) else {
        let text = if is_reading {
            "Reading the history."
        } else {
            "Each run that drives a device is recorded here. There is none yet."
        };
        draw_pane(frame, Pane::new("History", vec![words::paragraph(text, theme::FAINT, width)]), area);
        return;
    };
    let [list, below] = area.layout(&Layout::vertical([Fill(1), Length(if area.height < 30 { 8 } else { 11 })]));
    // The device's name heads each group, and the top of the list.
    let room = usize::from(list.height.saturating_sub(2));
    let (mut lines, first) = (Vec::new(), selected.saturating_sub(room.saturating_sub(1) / 2));
    for (at, run) in runs.iter().enumerate().skip(first).take(room) {
        if at == first || runs[at - 1].label.device != run.label.device {
            lines.push(Line::styled(words::tail(&printable(&run.label.device), width.into()), theme::STRONG));
        }
        lines.push(row(run, at == selected));
        if at == selected {
            lines.drain(..lines.len().saturating_sub(room));
        }
    }
    draw_pane(frame, Pane::of_rows(format!("History · {} of {}", selected + 1, runs.len()), lines), list);
    draw_pane(frame, details(chosen, width), below);
}

fn row(run: &PastRun, is_selected: bool) -> Line<'static> {
    let mark = |is_so, mark: &'static str, style| Span::styled(if is_so { mark } else { " " }, style);
    let settled = run
        .step
        .as_ref()
        .and_then(|step| step.0.metrics.settling_time_s)
        .map_or(String::new(), |time_s| duration(round_to(time_s, 3)));
    let setpoint =
        run.setpoint.map_or(String::new(), |level| words::quantity(level, &printable(&run.units.measurement)));
    let style = match run.verdict {
        RunVerdict::Tuned | RunVerdict::GoodStep => theme::GOOD,
        RunVerdict::Tripped => theme::ALARM,
        _ => theme::PLAIN,
    };
    Line::from(vec![
        mark(is_selected, "▸", theme::KEY),
        mark(run.is_best, "★", theme::CAUTION),
        mark(run.label.is_kept(), "●", theme::PLAIN),
        Span::styled(
            format!(" {:16} ", words::tail(&date(run), 16)),
            if is_selected { theme::KEY } else { theme::PLAIN },
        ),
        Span::styled(format!("{:10}", run.verdict.word()), style),
        Span::raw(format!(
            "{setpoint:>8} {settled:>7}  {}  ",
            run.gains.map_or(String::new(), |gains| gains.to_string())
        )),
        Span::styled(printable(&run.label.note), theme::FAINT),
    ])
}

fn details(run: &PastRun, width: u16) -> Pane {
    let figures = run.step.iter().flat_map(|step| step_rows(&step.0.metrics, &run.units, true).into_iter().take(4));
    let figures: Vec<_> =
        figures.map(|row| format!("{} {row}", row.name)).chain(run.ms.map(|ms| format!("Ms {ms:.2}"))).collect();
    let texts = [
        (run.label.note.clone(), theme::STRONG),
        (run.reason.clone(), theme::PLAIN),
        (figures.join(", "), theme::PLAIN),
        (run.gains.map(|gains| flags_with_filters(gains, run.filters)).unwrap_or_default(), theme::KEY),
        (run.path.display().to_string(), theme::FAINT),
    ];
    let paragraphs = texts
        .into_iter()
        .filter(|text| !text.0.is_empty())
        .map(|(text, style)| words::paragraph(&crate::text::harmless(&text), style, width));
    Pane::new(date(run), paragraphs.collect())
}
