//! A question that must be answered with yes before something is done.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::{Line, Span};

use super::{Dialog, draw_box, text_width};
use crate::tui::app::{App, Change};
use crate::tui::{theme, words};

pub struct Ask {
    pub title: String,
    pub points: Vec<String>,
    /// What yes does, in a word.
    pub verb: &'static str,
    pub on_yes: Option<Change>,
}

impl Dialog for Ask {
    fn draw(&self, _: &App, frame: &mut Frame) {
        let width = text_width(frame, 68);
        let point = |text: &String| words::wrap(Span::styled("• ", theme::CAUTION), text, theme::PLAIN, width);
        let mut lines: Vec<Line> = self.points.iter().flat_map(point).collect();
        let answers: Line = self.hints().into_iter().flat_map(|(key, word)| words::hint(key, word)).collect();
        lines.extend([Line::default(), answers.centered()]);
        draw_box(frame, &self.title, theme::CAUTION, width, lines);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("y", self.verb), ("Esc", "cancel")]
    }

    fn key(&mut self, key: KeyEvent, app: &mut App) -> bool {
        match key.code {
            KeyCode::Char('y' | 'Y') => self.on_yes.take().into_iter().for_each(|change| change(app)),
            KeyCode::Char('n' | 'N') | KeyCode::Esc => {}
            _ => return true,
        }
        false
    }
}
