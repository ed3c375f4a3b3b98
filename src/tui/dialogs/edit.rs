//! Typing a number where it is shown.

use std::cell::Cell;
use std::rc::Rc;

use crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Paragraph};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::signal::finite;
use crate::text::printable;
use crate::tui::page::{Dialog, Next};
use crate::tui::widgets::theme;
use crate::tui::workspace::fields::Field;
use crate::tui::workspace::{Workspace, editing};

pub struct Edit {
    field: Field,
    /// Where the value was last drawn.
    area: Rc<Cell<Rect>>,
    input: Input,
    /// The old value is still shown, and typing replaces it.
    is_fresh: bool,
}

impl Edit {
    pub fn new(field: Field, value: Option<f64>, area: Rc<Cell<Rect>>) -> Self {
        let text = value.map_or_else(String::new, |value| crate::text::significant(value, 6));
        Self { field, area, input: Input::new(text), is_fresh: true }
    }

    /// Whether this key can begin a number.
    pub fn begins(key: KeyEvent) -> bool {
        matches!(key.code, KeyCode::Char('0'..='9' | '-' | '.'))
    }

    fn submit(&self, workspace: &mut Workspace) -> Result<(), String> {
        let text = self.input.value();
        let value = text.parse().ok().and_then(finite);
        editing::set(
            workspace,
            self.field,
            value.ok_or_else(|| format!("`{}` is not a number; type one like 2.5 or 1e-3", printable(text)))?,
        )
    }
}

impl Dialog for Edit {
    fn draw(&self, _: &Workspace, frame: &mut Frame) {
        let area = self.area.get().intersection(frame.area());
        let scroll = self.input.visual_scroll(usize::from(area.width.saturating_sub(1)));
        frame.render_widget(Clear, area);
        let field = Paragraph::new(self.input.value()).style(theme::KEY.reversed()).scroll((0, scroll as u16));
        frame.render_widget(field, area);
        frame.set_cursor_position((area.x + (self.input.visual_cursor() - scroll) as u16, area.y));
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "apply"), ("Esc", "cancel")]
    }

    fn key(&mut self, key: KeyEvent, workspace: &mut Workspace) -> Option<Next> {
        match key.code {
            KeyCode::Esc => return Some(Next::Close),
            KeyCode::Enter if self.is_fresh || self.input.value().is_empty() => return Some(Next::Close),
            KeyCode::Enter => {
                // After a refusal, typing starts afresh.
                self.is_fresh = true;
                return self.submit(workspace).map_err(|error| workspace.warn(&error)).ok().map(|()| Next::Close);
            }
            KeyCode::Char(_) if self.is_fresh => self.input.reset(),
            _ => {}
        }
        self.is_fresh = false;
        self.input.handle_event(&Event::Key(key));
        None
    }
}
