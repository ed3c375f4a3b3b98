//! How the loop answered the last load, beside the same load under other gains.

use ratatui::text::{Line, Span};

use crate::analysis::loads::LoadResponse;
use crate::control::Gains;
use crate::present::wording::load_rows;
use crate::tui::widgets::pane::Pane;
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{Workspace, loading};

fn kind(gains: Gains) -> &'static str {
    if gains.pid().is_some() { "PID" } else { "ADRC" }
}

/// It takes the step's place for as long as the load is the newer of the two.
pub fn pane(workspace: &Workspace, width: u16) -> Option<Pane> {
    let load = loading::in_view(workspace)?;
    let rows = |load: &LoadResponse| {
        let [_, peak, recovery] = load_rows(load, workspace.units(), workspace.live().is_none());
        [peak, recovery].map(|row| words::figure(&row, width))
    };
    let size = load.size.map(|size| words::quantity(crate::text::round_to(size, 2), &workspace.units().output));
    let mut pane = Pane::of_rows(format!("Load {}", size.unwrap_or_default()).trim_end(), rows(load));

    let load_steps = workspace.live().map_or(&[][..], |live| &live.load_steps);
    let own = load_steps.last().filter(|last| last.answer.as_ref() == Some(load));
    if let Some(own) = own {
        let mut rivals = load_steps
            .iter()
            .rev()
            .filter(|other| other.gains != own.gains && other.size.abs() == own.size.abs() && other.for_s == own.for_s);
        // As one paragraph, it is shown whole or not at all.
        pane.paragraphs.push(match rivals.find_map(|other| other.gains.zip(other.answer.as_ref())) {
            Some((gains, answer)) => {
                let heading = Line::styled(format!("with the earlier {}", kind(gains)), theme::FAINT);
                [heading].into_iter().chain(rows(answer)).collect()
            }
            None => words::paragraph("To compare, change the gains or press c, then l.", theme::FAINT, width),
        });
        pane.tag = own.gains.map(|gains| Span::styled(kind(gains), theme::KEY));
    }
    pane.paragraphs.push(super::metrics::hold_lines(workspace, width));
    Some(pane)
}
