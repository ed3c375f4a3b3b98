//! The panes of text around the charts. A pane is one file, and one line in `SIDE` or `BELOW`.

mod controller;
mod events;
mod guardrails;
mod load;
mod metrics;
mod source;
mod stage;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::app::App;
pub use load::LoadStep;

/// What a pane has to say in a width, or `None` if it does not apply.
pub type Pane = fn(&App, u16) -> Option<Content>;

/// From the top. Each gets the height that it wants while there is any, and the last gets the rest.
pub const SIDE: &[Pane] = &[controller::pane, metrics::pane, source::pane, events::pane];
/// From the left. A narrow screen puts them in one frame.
pub const BELOW: &[Pane] = &[stage::pane, guardrails::pane];

#[derive(Default)]
pub struct Content {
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

impl Content {
    fn new(title: impl Into<String>, paragraphs: Vec<Vec<Line<'static>>>) -> Self {
        Self { title: title.into(), paragraphs, ..Self::default() }
    }

    fn of_rows(title: impl Into<String>, rows: impl IntoIterator<Item = Line<'static>>) -> Self {
        Self::new(title, rows.into_iter().map(|row| vec![row]).collect())
    }

    pub fn height(&self) -> u16 {
        self.paragraphs.iter().map(Vec::len).sum::<usize>() as u16
    }
}
