//! The tuning stage, and what to do next.

use ratatui::text::Span;

use super::Content;
use crate::guidance::stage_of;
use crate::tui::app::App;
use crate::tui::review::Phase;
use crate::tui::{theme, words};

pub fn pane(app: &App, width: u16) -> Option<Content> {
    let next = |text: &str| words::wrap(Span::styled("→ ", theme::KEY), text, theme::PLAIN, width);
    let aside = |text: &str| words::wrap(Span::raw("  "), text, theme::FAINT, width);
    let Some(gains) = app.gains() else {
        let text = match app.live() {
            Some(_) => "There are no gains yet. Press c to start from P alone, or m to drive by hand.",
            None if app.steps.all.is_empty() => {
                "This log has no setpoint step to judge. Press F to fit a model to it, then try gains on that."
            }
            None => "The stage follows from the gains, which this log does not give. Pass them with --p, --i and --d.",
        };
        return Some(Content::new("Tuning stage", vec![next(text)]));
    };
    let review = app.review().filter(|review| review.gains == Some(gains));
    let verdict = review.and_then(|review| review.verdict.as_ref());
    let stage = verdict.map_or(stage_of(gains), |verdict| verdict.convergence.tuning_stage);
    let advice = match (verdict, app.status()) {
        (_, Some(status)) if !status.is_armed() => match &status.obstacle {
            Some(obstacle) => format!("It cannot be armed: {obstacle}."),
            None => "Set the setpoint and the gains, then press a to arm.".into(),
        },
        (_, Some(status)) if status.manual.is_some() => {
            "You are driving the output by hand. Press m to close the loop.".into()
        }
        (Some(verdict), _) => verdict.suggestion.analysis_summary.clone(),
        (_, None) => "Press n to go to a step and get advice on it.".into(),
        _ if review.is_some_and(|review| review.phase == Phase::Running) => {
            "Watching the step. Advice follows once it has settled.".into()
        }
        _ => "Press s for a step, to see what these gains do.".into(),
    };
    let mut paragraphs = vec![next(&advice), aside(stage.guidance_for(gains))];
    paragraphs.extend(verdict.iter().flat_map(|verdict| &verdict.guardrail_notes).map(|note| aside(note)));
    Some(Content { tag: Some(Span::styled(stage.to_string(), theme::KEY)), ..Content::new("Tuning stage", paragraphs) })
}
