//! The design screen: its controls, the predicted responses, and the three controllers side by side.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::app::App;
use super::chart::{Chart, swatch};
use super::designing::{Column, Draft, INKS, MS_RANGE, Sheet, controller_name, goal_name};
use super::fields::gain_rows;
use super::layout::{FRAME_WIDTH, draw_pane};
use super::panes::Content;
use super::{theme, words};
use crate::design::export::Target;
use crate::present::picture::{Figure, Panel};
use crate::signal::range;
use crate::text::{duration, significant};

/// From this height there is room for the load's output, and for the notes.
const TALL: u16 = 34;
/// The table's rows in order, each with its turn to be left out where room is short: the highest goes first.
#[rustfmt::skip]
const ROWS: [(&str, u8); 25] = [
    ("P", 0), ("I", 0), ("D", 0), ("Ti", 1), ("Td", 1), ("tf", 6), ("b", 3),
    ("order", 6), ("b0", 0), ("wc", 0), ("wo", 0), ("delay", 6), ("", 8),
    ("Ms", 0), ("phase margin", 2), ("gain margin", 3), ("delay margin", 7), ("", 8),
    ("overshoot", 1), ("settling", 2), ("load peak", 5), ("load IAE", 2), ("", 8),
    ("peak output", 7), ("noise", 4),
];

pub fn draw(app: &App, draft: &Draft, frame: &mut Frame, body: Rect) {
    let is_tall = body.height >= TALL;
    let [top, rest] = body.layout(&Layout::vertical([Length(if is_tall { 3 } else { 1 }), Fill(1)]));
    let [charts, side] = rest.layout(&Layout::horizontal([Fill(1), Length((body.width * 3 / 8).clamp(44, 60))]));
    let middle = Rect { y: top.y + top.height / 2, height: 1, ..top };
    frame.render_widget(controls(draft, top.width), middle);
    let (Some(sheet), Some(figure)) = (draft.sheet(), draft.figure(app.units())) else {
        let waiting = Paragraph::new("Working out the gains…").style(theme::FAINT).centered();
        return frame.render_widget(waiting, Rect { y: rest.y + rest.height / 2, height: 1, ..rest });
    };
    if is_tall {
        let [upper, lower] = charts.layout(&Layout::vertical([Fill(1), Fill(1)]));
        draw_charts(&figure, &[(0, 3), (1, 2)], frame, upper);
        draw_charts(&figure, &[(2, 3), (3, 2)], frame, lower);
    } else {
        draw_charts(&figure, &[(0, 4), (1, 3), (2, 3)], frame, charts);
    }
    let table = table(app, draft, sheet, side.width - FRAME_WIDTH, side.height.saturating_sub(3));
    let height = if is_tall { table.height() + 2 } else { side.height };
    let [upper, lower] = side.layout(&Layout::vertical([Length(height), Fill(1)]));
    draw_pane(app, frame, table, upper);
    if lower.height >= 3 {
        draw_pane(app, frame, notes(draft, sheet, side.width - FRAME_WIDTH), lower);
    }
}

/// The line under the page, and whether it is a warning.
pub fn summary(draft: &Draft) -> (String, bool) {
    match draft.sheet().map(|sheet| &sheet.columns[draft.chosen]) {
        Some(Err(why)) => (words::sentence(why), true),
        _ if draft.is_foreign => {
            ("This model was made before this source was opened; be sure that it fits.".into(), true)
        }
        Some(Ok(Column { design, .. })) => match design.warnings.first().or(draft.doubt.as_ref()) {
            Some(warning) => (warning.clone(), true),
            None => (design.gains.to_string(), false),
        },
        None => (String::new(), false),
    }
}

/// `shown` gives each panel's place in the figure and its share of the height.
fn draw_charts(figure: &Figure, shown: &[(usize, u16)], frame: &mut Frame, area: Rect) {
    let panel = |&(index, _): &(usize, u16)| (Panel::clone(&figure.panels[index]), "There are no gains to show.");
    let (panels, window_s): (Vec<_>, _) = (shown.iter().map(panel).collect(), figure.window_s.clone());
    let chart = Chart { panels: &panels, window_s, ..Chart::default() };
    chart.render_shared(|index| shown[index].1, area, frame.buffer_mut());
}

fn controls(draft: &Draft, width: u16) -> Line<'static> {
    let spec = draft.spec;
    let after = Line::from(vec![
        Span::raw(" aggressive  "),
        Span::styled(format!("Ms ≤ {:.1}", spec.ms), theme::STRONG),
        Span::styled("   g ", theme::KEY),
        Span::raw(format!("{:8}", goal_name(spec.goal)[0])),
        Span::styled("  c ", theme::KEY),
        Span::raw(format!("{:3}", controller_name(spec.controller))),
    ]);
    let cells = usize::from(width).saturating_sub(after.width() + 14).min(64) / 8 * 8;
    let share = (spec.ms - MS_RANGE.start()) / (MS_RANGE.end() - MS_RANGE.start());
    let at = ((share * cells as f64).round() as usize).min(cells);
    let slider = [
        Span::raw("gentle "),
        Span::styled(format!("◂{}●", "━".repeat(at)), theme::KEY),
        Span::styled("─".repeat(cells - at), theme::RULE),
        Span::styled("▸", theme::KEY),
    ];
    slider.into_iter().chain(after).collect::<Line>().centered()
}

/// A column's cells, as (row, value, unit).
fn cells(app: &App, sheet: &Sheet, Column { design, runs }: &Column) -> Vec<(&'static str, String, String)> {
    let (mut cells, margins, units) = (gain_rows(design.gains, app.units()), design.margins, app.units());
    if !margins.stable {
        cells.push(("Ms", "UNSTABLE".into(), String::new()));
        return cells;
    }
    let [y, u] = units.or_symbols().map(String::from);
    let short = |value: f64| words::finite(value, |value| significant(value, 3));
    let (low, high) = range(runs[0].iter().map(|sample| sample.output));
    let load_iae = design.load_iae.map_or("offset".into(), |iae| short(iae * sheet.load.abs()));
    cells.extend([
        ("Ms", format!("{:.2}", margins.ms), String::new()),
        ("phase margin", words::finite(margins.phase_margin_deg, |degrees| format!("{degrees:.0}°")), String::new()),
        ("gain margin", words::finite(margins.gain_margin, |by| format!("×{}", significant(by, 2))), String::new()),
        ("delay margin", duration(margins.delay_margin_s), String::new()),
        (
            "overshoot",
            design.predicted.overshoot.map_or("–".into(), |percent| format!("{percent:.1} %")),
            String::new(),
        ),
        ("settling", design.predicted.settling_time_s.map_or("never".into(), duration), String::new()),
        ("load peak", short(range(runs[1].iter().map(|sample| sample.error().abs())).1), y.clone()),
        ("load IAE", load_iae, format!("{y}·s")),
        ("peak output", short(if high.abs() >= low.abs() { high } else { low }), u.clone()),
        ("noise", short(design.noise_gain), format!("{u}/{y}")),
    ]);
    cells
}

fn table(app: &App, draft: &Draft, sheet: &Sheet, width: u16, height: u16) -> Content {
    let columns = sheet.columns.each_ref().map(|column| column.as_ref().map_or(Vec::new(), |it| cells(app, sheet, it)));
    let cell_width = usize::from(width).saturating_sub(13).min(36) / 3;
    let label_width = usize::from(width) - 3 * cell_width;
    let find = |column: usize, name: &str| columns[column].iter().find(|cell| cell.0 == name);
    let mut rows = ROWS.to_vec();
    rows.retain(|(name, _)| name.is_empty() || (0..3).any(|column| find(column, name).is_some()));
    while rows.len() > height.into() {
        let least_needed = (0..rows.len()).max_by_key(|&at| rows[at].1).unwrap_or(0);
        rows.remove(least_needed);
    }
    let heading = draft.names().into_iter().enumerate().flat_map(|(index, name)| {
        let is_chosen = index == draft.chosen;
        let name = if is_chosen && name.len() + 4 <= cell_width { format!("[{name}]") } else { name.into() };
        let style = if is_chosen { theme::STRONG.reversed() } else { theme::STRONG };
        [
            Span::raw(" ".repeat(cell_width.saturating_sub(name.len() + 1))),
            Span::styled(swatch(INKS[index]), theme::ink(INKS[index])),
            Span::styled(name, style),
        ]
    });
    let mut lines = vec![std::iter::once(Span::raw(" ".repeat(label_width))).chain(heading).collect::<Line>()];
    for (name, _) in rows {
        let unit = (0..3).rev().find_map(|column| find(column, name)).map_or("", |cell| &cell.2);
        let room = label_width.saturating_sub(name.len());
        let unit = words::tail(&format!(" {unit}"), room.max(1));
        let mut line = Line::from(vec![Span::raw(name), Span::styled(format!("{unit:room$}"), theme::FAINT)]);
        for column in 0..3 {
            let value = find(column, name).map_or("", |cell| &cell.1);
            let style = match column == draft.chosen {
                _ if value == "UNSTABLE" => theme::ALARM,
                _ if !draft.is_ready() => theme::FAINT,
                true => theme::STRONG,
                false => theme::PLAIN,
            };
            line.push_span(Span::styled(format!("{value:>cell_width$}"), style));
        }
        lines.push(line);
    }
    let tag = if draft.is_ready() { format!("{} model", draft.source) } else { "working…".into() };
    Content {
        title: format!("For {} (f)", draft.spec.to.map_or("this loop".into(), Target::name)),
        tag: Some(Span::styled(tag, theme::KEY)),
        paragraphs: lines.into_iter().map(|line| vec![line]).collect(),
        ..Content::default()
    }
}

fn notes(draft: &Draft, sheet: &Sheet, width: u16) -> Content {
    let mut paragraphs = Vec::new();
    for (name, column) in draft.names().into_iter().zip(&sheet.columns) {
        let texts = column.as_ref().map_or_else(|why| vec![words::sentence(why)], |it| it.design.warnings.clone());
        let note =
            |text| words::wrap(Span::styled("! ", theme::CAUTION), &format!("{name}: {text}"), theme::PLAIN, width);
        paragraphs.extend(texts.into_iter().map(note));
    }
    let caution = |text: &String| words::wrap(Span::styled("! ", theme::CAUTION), text, theme::PLAIN, width);
    paragraphs.extend(draft.doubt.iter().map(caution));
    let target = |target| format!(" The {} is as {target} runs it.", draft.names()[1]);
    let target = sheet.spec.to.map_or(String::new(), target);
    let asides = [
        format!("Goal {}.", goal_name(sheet.spec.goal).join(": ")),
        format!("These are predictions, with this loop's limits, period and PID law, and no noise.{target}"),
        "A lower Ms tolerates more change in the plant.".into(),
    ];
    paragraphs.extend(asides.iter().map(|text| words::wrap(Span::raw("  "), text, theme::FAINT, width)));
    Content { title: "Notes".into(), paragraphs, ..Content::default() }
}
