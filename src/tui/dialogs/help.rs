//! Every key that applies to this source.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::text::{Line, Span};

use super::{Dialog, draw_box, text_width};
use crate::tui::app::App;
use crate::tui::keys::{self, Binding, Context};
use crate::tui::theme;

pub struct Help;

impl Dialog for Help {
    fn draw(&self, app: &App, frame: &mut Frame) {
        let context = app.context();
        let applies =
            |binding: &&Binding| [true, false].into_iter().any(|armed| (binding.applies)(Context { armed, ..context }));
        let bindings: Vec<&Binding> = keys::table(context).iter().filter(applies).collect();
        let entry = |binding: &&Binding, label: usize| {
            [
                Span::styled(format!("{:>label$}  ", binding.label), theme::KEY),
                Span::raw(format!("{:31}", binding.help)),
            ]
        };
        let rows = usize::from(frame.area().height.saturating_sub(4));
        let (left, right) =
            bindings.split_at(if bindings.len() > rows { bindings.len().div_ceil(2) } else { bindings.len() });
        let widest = |column: &[&Binding]| column.iter().map(|b| b.label.chars().count()).max().unwrap_or(0);
        let lines: Vec<Line> = (left.iter().enumerate())
            .map(|(row, binding)| {
                let beside = right.get(row).map(|binding| entry(binding, widest(right)));
                entry(binding, widest(left)).into_iter().chain(beside.into_iter().flatten()).collect()
            })
            .collect();
        let width = text_width(frame, lines.iter().map(Line::width).max().unwrap_or(0) as u16);
        draw_box(frame, "Keys", theme::KEY, width, lines);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Esc", "close")]
    }

    fn key(&mut self, _: KeyEvent, _: &mut App) -> bool {
        false
    }
}
