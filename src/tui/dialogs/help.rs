//! Every key that applies to this source.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::text::{Line, Span};

use crate::tui::keys::Hint;
use crate::tui::page::{Dialog, Next};
use crate::tui::widgets::popup::{draw_box, text_width};
use crate::tui::widgets::theme;
use crate::tui::workspace::Workspace;

pub struct Help(pub Vec<Hint>);

impl Dialog for Help {
    fn draw(&self, _: &Workspace, frame: &mut Frame) {
        let hints = &self.0;
        let entry = |hint: &Hint, label: usize| {
            [Span::styled(format!("{:>label$}  ", hint.label), theme::KEY), Span::raw(format!("{:31}", hint.help))]
        };
        let rows = usize::from(frame.area().height.saturating_sub(4));
        let (left, right) = hints.split_at(if hints.len() > rows { hints.len().div_ceil(2) } else { hints.len() });
        let widest = |column: &[Hint]| column.iter().map(|b| b.label.chars().count()).max().unwrap_or(0);
        let lines: Vec<Line> = (left.iter().enumerate())
            .map(|(row, hint)| {
                let beside = right.get(row).map(|hint| entry(hint, widest(right)));
                entry(hint, widest(left)).into_iter().chain(beside.into_iter().flatten()).collect()
            })
            .collect();
        let width = text_width(frame, lines.iter().map(Line::width).max().unwrap_or(0) as u16);
        draw_box(frame, "Keys", theme::KEY, width, lines);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Esc", "close")]
    }

    fn key(&mut self, _: KeyEvent, _: &mut Workspace) -> Option<Next> {
        Some(Next::Close)
    }
}
