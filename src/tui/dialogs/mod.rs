//! Dialogs. One is open at a time, and it gets every key but stop and quit.

mod ask;
mod channels;
mod edit;
mod export;
mod findings;
mod form;
mod help;
mod source;
mod tune;

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Constraint;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Padding, Paragraph};

pub use ask::Ask;
pub use channels::ChannelPicker;
pub use edit::Edit;
pub use help::Help;
pub use source::SourcePicker;
pub use tune::TunePlan;

use super::app::App;
use super::theme;

pub trait Dialog {
    fn draw(&self, app: &App, frame: &mut Frame);

    /// Its keys and their words, for the footer.
    fn hints(&self) -> Vec<(&'static str, &'static str)>;

    /// Whether free text is being typed, in which `q` is a letter.
    fn is_typing(&self) -> bool {
        false
    }

    /// Whether a key in it could move a device's output. If not, keys typed ahead of a stop still count.
    fn can_drive(&self) -> bool {
        true
    }

    /// Acts on a key, and says whether the dialog stays open.
    fn key(&mut self, key: KeyEvent, app: &mut App) -> bool;
}

/// The room for text in a box that would like `wanted` columns.
fn text_width(frame: &Frame, wanted: u16) -> u16 {
    wanted.min(frame.area().width.saturating_sub(6))
}

/// Draws `lines` in a box in the middle, and dims all else but the header and the footer.
fn draw_box(frame: &mut Frame, title: &str, border: Style, width: u16, lines: Vec<Line>) {
    let body = frame.area().inner(ratatui::layout::Margin::new(0, 1));
    let margin = u16::from(lines.len() + 4 <= body.height.into());
    let area = body.centered(Constraint::Length(width + 6), Constraint::Length(lines.len() as u16 + 2 + 2 * margin));
    let block = theme::frame(title).border_style(border).padding(Padding::symmetric(2, margin));
    frame.buffer_mut().set_style(body, theme::FAINT.not_bold());
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
