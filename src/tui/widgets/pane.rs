//! A frame with a title and paragraphs of text.

use std::cell::Cell;

use ratatui::Frame;
use ratatui::layout::{Offset, Rect};
use ratatui::style::Color;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{theme, words};

/// What a pane's frame and padding take from its width.
pub const FRAME_WIDTH: u16 = 4;

#[derive(Default)]
pub struct Pane {
    pub title: String,
    /// A word at the right of the title.
    pub tag: Option<Span<'static>>,
    /// The most important first. Each is shown whole or not at all.
    pub paragraphs: Vec<Vec<Line<'static>>>,
    /// Hints on the bottom edge.
    pub keys: Line<'static>,
    /// It has something to flag, so it goes first where room is short.
    pub is_urgent: bool,
    /// Where the selected value is, from the pane's first line.
    pub selected: Option<Rect>,
}

impl Pane {
    pub fn new(title: impl Into<String>, paragraphs: Vec<Vec<Line<'static>>>) -> Self {
        Self { title: title.into(), paragraphs, ..Self::default() }
    }

    pub fn of_rows(title: impl Into<String>, rows: impl IntoIterator<Item = Line<'static>>) -> Self {
        Self::new(title, rows.into_iter().map(|row| vec![row]).collect())
    }

    /// With the lines that `first` scrolls past left out, for a frame of `height`. It keeps `first` within the text.
    pub fn scrolled(mut self, first: &Cell<usize>, height: u16) -> Self {
        let hidden = self.paragraphs.len().saturating_sub(height.saturating_sub(2).into());
        first.set(first.get().min(hidden));
        self.paragraphs.drain(..first.get());
        self.title += if hidden > 0 { " · ↑↓ for more" } else { "" };
        self
    }

    pub fn height(&self) -> u16 {
        self.paragraphs.iter().map(Vec::len).sum::<usize>() as u16
    }
}

/// Gives where the selected value was drawn, if the pane has one.
pub fn draw_pane(frame: &mut Frame, mut content: Pane, area: Rect) -> Option<Rect> {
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
    let selected = content.selected.map(|selected| {
        let hidden = (selected.y + 1).saturating_sub(inner.height).min(selected.y);
        content.paragraphs.drain(..usize::from(hidden));
        selected.offset(Offset { x: inner.x.into(), y: i32::from(inner.y) - i32::from(hidden) })
    });
    frame.render_widget(Paragraph::new(words::fitting(content.paragraphs, inner.height)).block(block), area);
    selected
}
