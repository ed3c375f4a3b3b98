//! Where everything goes.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Offset, Rect};
use ratatui::style::Color;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::app::App;
use super::chart::Chart;
use super::panes::{BELOW, Content, SIDE};
use super::{bars, design_view, fit_view, rounds_view, theme, tune_view, words};
use crate::engine::Link;
use crate::present::picture::Plot;
use crate::text::{duration, significant};

const LEAST_SIZE: (u16, u16) = (64, 18);
/// What a pane's frame and padding take from its width.
pub const FRAME_WIDTH: u16 = 4;

pub fn draw(app: &App, frame: &mut Frame) {
    let Rect { width, height, .. } = frame.area();
    let ((banner, banner_style), message) = (bars::banner(app, width), bars::message(app, width));
    // The solver would break any of its lengths, so these two give way before the header and the keys.
    let banner_rows = (banner.len() as u16).min(height.saturating_sub(2));
    let message_rows = (message.len() as u16).min(height.saturating_sub(2 + banner_rows));
    let heights = [Length(1), Length(banner_rows), Fill(1), Length(message_rows), Length(1)];
    let [header_area, banner_area, body, message_area, footer_area] = frame.area().layout(&Layout::vertical(heights));
    frame.render_widget(bars::header(app, width), header_area);
    frame.render_widget(Paragraph::new(banner).style(banner_style.not_bold().reversed()), banner_area);
    frame.render_widget(Paragraph::new(message), message_area);
    frame.render_widget(bars::footer(app, width), footer_area);
    if width < LEAST_SIZE.0 || height < LEAST_SIZE.1 {
        let text = format!("The charts need {} columns and {} rows. The keys still work.", LEAST_SIZE.0, LEAST_SIZE.1);
        frame.render_widget(Paragraph::new(words::paragraph(&text, theme::PLAIN, width)), body);
    } else if let Some(draft) = &app.draft {
        design_view::draw(app, draft, frame, body);
    } else if let Some(tuning) = &app.tuning {
        tune_view::draw(app, tuning, frame, body);
    } else if let Some(study) = &app.study {
        fit_view::draw(app, study, frame, body);
    } else if app.picks.is_some() {
        rounds_view::draw(app, frame, body);
    } else {
        draw_body(app, frame, body);
    }
    if let Some(dialog) = &app.dialog {
        dialog.draw(app, frame);
    }
}

fn draw_body(app: &App, frame: &mut Frame, body: Rect) {
    let below_height = match body.height {
        0..17 => 3,
        17..26 => 5,
        26..34 => 6,
        _ => 7,
    };
    let side_width = (body.width / 4).clamp(30, 38);
    let [upper, below] = body.layout(&Layout::vertical([Fill(1), Length(below_height)]));
    let [charts, side] = upper.layout(&Layout::horizontal([Fill(1), Length(side_width)]));
    draw_charts(app, frame, charts);
    // On a wide screen the side runs to the bottom.
    let (side, below) = match body.width >= 140 {
        true => (Rect { height: body.height, ..side }, Rect { width: charts.width, ..below }),
        false => (side, below),
    };
    draw_side(app, frame, side);
    draw_below(app, frame, below);
}

fn draw_charts(app: &App, frame: &mut Frame, area: Rect) {
    let (scene, mut plots) = (app.scene(), app.plots());
    plots.truncate(match area.height {
        0..9 => 1,
        9..24 => 2,
        24..36 => 3,
        _ => 4,
    });
    let panels = scene.panels(&plots, 2 * usize::from(area.width));
    let panels: Vec<_> = panels.into_iter().zip(plots.iter().map(|&plot| when_empty(app, plot))).collect();
    let cursor_s = app.view.held.as_ref().map(|held| held.cursor_s);
    let mut caption = Line::default();
    if app.context().frozen {
        caption.push_span(theme::badge("FROZEN", theme::KEY));
    }
    if let (Some(_), Some(reading)) = (cursor_s, scene.reading) {
        caption.push_span(Span::raw(format!(" ▲ {} s ", significant(reading.sample.time_s, 7))));
    } else if let Some(span_s) = app.view.span_s {
        caption.push_span(if span_s.is_finite() { " zoomed: w to undo " } else { " whole run: w to undo " });
    }
    let selection_s = app.selection_s();
    if let Some(times_s) = &selection_s {
        caption.push_span(Span::styled(format!(" {} marked ", duration(times_s.end - times_s.start)), theme::KEY));
    }
    frame.render_widget(
        Chart { panels: &panels, window_s: scene.window_s, cursor_s, selection_s, marks: app.event_marks(), caption },
        area,
    );
}

/// How to fill a plot that has no data.
fn when_empty(app: &App, plot: Plot) -> &'static str {
    match (plot, app.status()) {
        (Plot::Response, Some(status)) if status.unassigned.is_some() => {
            "The device's columns are ambiguous. Name them in a profile's [channels]."
        }
        (Plot::Response, Some(status)) if status.counts.bytes == 0 && status.link == Link::Waiting => {
            "Waiting for the device to speak. If it stays silent, check the cable and the port."
        }
        (Plot::Response, Some(status)) if status.link == Link::Waiting => {
            "Bytes arrive, but no samples yet. If this lasts, check --baud and --dialect."
        }
        (Plot::Response, _) => "No readings here. Press w to see the whole run.",
        (Plot::Output, Some(_)) => "The output shows once it is reported or driven.",
        (Plot::Output, None) => "No output here. Name it with --output-col.",
        (Plot::Fhat, _) => "fhat needs an output, and gains or a model.",
        (Plot::Terms, _) => "The terms show while a PID closes the loop.",
    }
}

fn draw_side(app: &App, frame: &mut Frame, mut area: Rect) {
    let mut contents =
        SIDE.iter().filter_map(|pane| pane(app, area.width - FRAME_WIDTH)).collect::<Vec<_>>().into_iter();
    while let Some(content) = contents.next().filter(|_| area.height >= 3) {
        let wanted = content.height() + 2;
        let height = if contents.len() == 0 || wanted + 3 > area.height { area.height } else { wanted };
        draw_pane(app, frame, content, Rect { height, ..area });
        area = Rect { y: area.y + height, height: area.height - height, ..area };
    }
}

fn draw_below(app: &App, frame: &mut Frame, area: Rect) {
    if usize::from(area.width) >= 50 * BELOW.len() {
        for (pane, &area) in BELOW.iter().zip(Layout::horizontal(vec![Fill(1); BELOW.len()]).split(area).iter()) {
            pane(app, area.width - FRAME_WIDTH).into_iter().for_each(|content| draw_pane(app, frame, content, area));
        }
        return;
    }
    // In one frame: the first pane's lead, then whatever the others flag, then the rest.
    let mut contents = BELOW.iter().filter_map(|pane| pane(app, area.width - FRAME_WIDTH));
    let Some(mut first) = contents.next() else { return };
    for mut other in contents {
        let at = if other.is_urgent { first.paragraphs.len().min(1) } else { first.paragraphs.len() };
        first.title = format!("{} · {}", first.title, other.title);
        first.paragraphs.splice(at..at, other.paragraphs.drain(..));
    }
    draw_pane(app, frame, first, area);
}

pub fn draw_pane(app: &App, frame: &mut Frame, mut content: Content, area: Rect) {
    let mut block = theme::frame(&content.title);
    if let Some(tag) = content.tag {
        let tag = Span::styled(format!(" {} ", tag.content), theme::PLAIN.fg(Color::Reset).patch(tag.style));
        let line = Line::from(vec![tag, Span::styled("─", theme::RULE)]).right_aligned();
        let fits = line.width() + content.title.chars().count() + 5 <= area.width.into();
        block = if fits { block.title(line) } else { block.title_bottom(line) };
    }
    if content.keys.width() > 0 {
        let keys = content
            .keys
            .into_iter()
            .map(|span| Span { style: theme::PLAIN.fg(Color::Reset).patch(span.style), ..span });
        block = block.title_bottom(std::iter::once(Span::raw("─")).chain(keys).collect::<Line>());
    }
    let inner = block.inner(area);
    if let Some(selected) = content.selected {
        let hidden = (selected.y + 1).saturating_sub(inner.height).min(selected.y);
        content.paragraphs.drain(..usize::from(hidden));
        app.selected_area.set(selected.offset(Offset { x: inner.x.into(), y: i32::from(inner.y) - i32::from(hidden) }));
    }
    frame.render_widget(Paragraph::new(words::fitting(content.paragraphs, inner.height)).block(block), area);
}
