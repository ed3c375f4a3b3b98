//! The page that shows a fit: the model over the data, its figures, and the verdict.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::app::App;
use super::chart::Chart;
use super::fitting::Study;
use super::layout::{FRAME_WIDTH, draw_pane};
use super::panes::Content;
use super::{theme, words};
use crate::identify::{Identified, Quality};
use crate::text::{number, significant};

const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];

pub fn draw(app: &App, study: &Study, frame: &mut Frame, body: Rect) {
    let mut verdict = verdict(app, study, body.width - FRAME_WIDTH);
    let height = (verdict.height() + 2).clamp(4, (2 * body.height / 5).max(4));
    let [upper, below] = body.layout(&Layout::vertical([Fill(1), Length(height)]));
    let [charts, side] = upper.layout(&Layout::horizontal([Fill(1), Length((body.width / 4).clamp(34, 44))]));

    let shown = study.figure.panels.iter().take(if charts.height < 20 { 2 } else { 3 });
    let panels: Vec<_> = shown.map(|panel| (panel.clone(), "There is none in this stretch.")).collect();
    let (window_s, caption) = (study.figure.window_s.clone(), Line::default());
    frame.render_widget(Chart { panels: &panels, window_s, caption, ..Chart::default() }, charts);
    draw_pane(app, frame, figures(app, study, side.width - FRAME_WIDTH), side);

    let hidden = verdict.paragraphs.len().saturating_sub(below.height.saturating_sub(2).into());
    study.scroll.set(study.scroll.get().min(hidden));
    verdict.paragraphs.drain(..study.scroll.get());
    verdict.title += if hidden > 0 { " · ↑↓ for more" } else { "" };
    draw_pane(app, frame, verdict, below);
}

/// Which rows are fitted.
pub fn summary(study: &Study) -> String {
    let [start, end] = [study.figure.window_s.start, study.figure.window_s.end].map(|time_s| significant(time_s, 6));
    format!("{} rows, from {start} s to {end} s", study.stretch.samples.len())
}

fn figures(app: &App, study: &Study, width: u16) -> Content {
    let entry = |(name, value): (&str, String)| match name.len() + 1 + value.chars().count() <= width.into() {
        true => vec![words::row(name, value, width)],
        false => {
            let lines = words::paragraph(&value, theme::PLAIN, width).into_iter().map(Line::right_aligned);
            std::iter::once(words::row(name, "", width)).chain(lines).collect()
        }
    };
    let info = study.found.as_ref().and_then(|found| found.system_info.as_ref());
    let kind = info.map(|info| info.kind).or(study.kind);
    let mut rows = info.map_or(Vec::new(), |info| info.rows(app.units()));
    if let Some(found) = &study.found {
        let percents = [("fit", found.fit_percent), ("on held-out data", found.held_out_fit_percent)];
        rows.extend(percents.into_iter().filter_map(|(name, percent)| Some((name, format!("{:.1} %", percent?)))));
    }
    let mut paragraphs: Vec<_> = rows.into_iter().map(entry).collect();
    match study.found.as_ref().map(|found| found.pid_suggestion) {
        Some(Some(pid)) => {
            let gains =
                [("P", pid.p), ("I", pid.i), ("D", pid.d)].map(|(name, gain)| format!("{name} {}", number(gain)));
            let heading = Line::styled("suggested gains", theme::FAINT);
            paragraphs.push([vec![heading], words::paragraph(&gains.join("  "), theme::STRONG, width)].concat());
        }
        Some(None) if info.is_none() => paragraphs.push(words::paragraph("No model fits.", theme::FAINT, width)),
        _ => {}
    }
    Content {
        title: kind.map_or("Model".into(), |kind| format!("Model: {kind}")),
        tag: Some(Span::styled(if study.kind.is_some() { "chosen" } else { "auto" }, theme::KEY)),
        paragraphs,
        ..Content::default()
    }
}

/// One line a paragraph, so that it can scroll.
fn verdict(app: &App, study: &Study, width: u16) -> Content {
    let (tag, lines) = match &study.found {
        Some(found) => {
            let style = match found.quality {
                Quality::Good => theme::GOOD,
                Quality::Approximate => theme::CAUTION,
                Quality::Unusable => theme::ALARM,
            };
            (Some(Span::styled(found.quality.to_string(), style.bold())), reasons(app, found, width))
        }
        None => {
            let elapsed = study.began.elapsed();
            let mark = format!("{} ", SPINNER[elapsed.subsec_millis() as usize / 250]);
            let text = format!("Fitting, {} s so far. Esc cancels.", elapsed.as_secs());
            (None, words::wrap(Span::styled(mark, theme::KEY), &text, theme::PLAIN, width))
        }
    };
    let paragraphs = lines.into_iter().map(|line| vec![line]).collect();
    Content { title: "Verdict".into(), tag, paragraphs, ..Content::default() }
}

fn reasons(app: &App, found: &Identified, width: u16) -> Vec<Line<'static>> {
    let point =
        |mark: &'static str, style, text: &str| words::wrap(Span::styled(mark, style), text, theme::PLAIN, width);
    let mut lines = match (&found.plant, found.quality) {
        (None, _) => point("✗ ", theme::ALARM, "This gives no gains, and no plant to simulate or save."),
        (_, Quality::Good) => point("✓ ", theme::GOOD, "The model follows the data. Press Enter to try gains on it."),
        _ => point("~ ", theme::CAUTION, "Use it as a rough guide. Press Enter to try gains on it."),
    };
    lines.extend(found.warnings.iter().flat_map(|warning| point("! ", theme::CAUTION, warning)));
    lines.extend(found.next_experiment.iter().flat_map(|next| point("→ ", theme::KEY, next)));
    if found.plant.is_some() && app.live().is_some() {
        let text = "The load on the output chart is now estimated with this model.";
        lines.extend(words::wrap(Span::raw("  "), text, theme::FAINT, width));
    }
    lines
}
