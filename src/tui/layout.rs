//! The whole frame: the header, the tabs, a device's loops, a banner, the page, its message and the keys.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::Paragraph;

use super::app::App;
use super::widgets::{theme, words};
use super::{bars, tabs};

const MIN_SIZE: (u16, u16) = (64, 18);

pub fn draw(app: &App, frame: &mut Frame) {
    let workspace = &app.workspace;
    let Rect { width, height, .. } = frame.area();
    let ((banner, banner_style), message) = (bars::banner(app, width), bars::message(app, width));
    // The solver would break any of its lengths, so these two give way before the header and the keys.
    let banner_rows = (banner.len() as u16).min(height.saturating_sub(2));
    let message_rows = (message.len() as u16).min(height.saturating_sub(2 + banner_rows));
    let tab_rows = u16::from(height >= MIN_SIZE.1);
    let loop_rows = u16::from(app.has_several_loops() && height >= MIN_SIZE.1);
    let heights =
        [Length(1), Length(tab_rows), Length(loop_rows), Length(banner_rows), Fill(1), Length(message_rows), Length(1)];
    let [header_area, tab_area, loop_area, banner_area, body, message_area, footer_area] =
        frame.area().layout(&Layout::vertical(heights));
    frame.render_widget(bars::header(app, width), header_area);
    let tab_keys = app.tab_keys();
    let can_open = |name: &str| name == tabs::TABS[0] || tab_keys.iter().any(|tab| tab.0 == name);
    frame.render_widget(tabs::line(app.page().tab(), can_open, width), tab_area);
    frame.render_widget(bars::loops(app), loop_area);
    frame.render_widget(Paragraph::new(banner).style(banner_style.not_bold().reversed()), banner_area);
    frame.render_widget(Paragraph::new(message), message_area);
    frame.render_widget(bars::footer(app, width), footer_area);
    if width < MIN_SIZE.0 || height < MIN_SIZE.1 {
        let text = format!("The charts need {} columns and {} rows. The keys still work.", MIN_SIZE.0, MIN_SIZE.1);
        frame.render_widget(Paragraph::new(words::paragraph(&text, theme::PLAIN, width)), body);
    } else {
        app.page().draw(workspace, frame, body);
    }
    if let Some(dialog) = &app.dialog {
        dialog.draw(workspace, frame);
    }
}
