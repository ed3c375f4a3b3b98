//! The panes of text around the charts. A pane is one file, and one entry in `SIDE` or `BELOW`.

pub mod controller;
mod events;
mod guardrails;
mod load;
mod metrics;
mod program;
mod source;
mod stage;

use crate::tui::widgets::pane::Pane;
use crate::tui::workspace::Workspace;

/// What a pane has to say in a width, or `None` if it does not apply.
pub type PaneFn = fn(&Workspace, u16) -> Option<Pane>;

/// Under the controller. Each gets the height that it wants while there is any, and the last gets the rest.
pub const SIDE: &[PaneFn] = &[figures, source::pane, events::pane];
/// From the left. A narrow screen puts them in one frame.
pub const BELOW: &[PaneFn] = &[stage::pane, guardrails::pane];

/// Of the program that runs, or of the last load, or of the step.
fn figures(workspace: &Workspace, width: u16) -> Option<Pane> {
    [program::pane, load::pane, metrics::pane].iter().find_map(|pane| pane(workspace, width))
}
