//! The box in which a dialog stands.

use ratatui::Frame;
use ratatui::layout::Constraint;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Padding, Paragraph};

use super::theme;

/// The room for text in a box that would like `wanted` columns.
pub fn text_width(frame: &Frame, wanted: u16) -> u16 {
    wanted.min(frame.area().width.saturating_sub(6))
}

/// Draws `lines` in a box in the middle, and dims all else but the header and the footer.
pub fn draw_box(frame: &mut Frame, title: &str, border: Style, width: u16, lines: Vec<Line>) {
    let body = frame.area().inner(ratatui::layout::Margin::new(0, 1));
    let margin = u16::from(lines.len() + 4 <= body.height.into());
    let area = body.centered(Constraint::Length(width + 6), Constraint::Length(lines.len() as u16 + 2 + 2 * margin));
    let block = theme::frame(title).border_style(border).padding(Padding::symmetric(2, margin));
    frame.buffer_mut().set_style(body, theme::FAINT.not_bold());
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
