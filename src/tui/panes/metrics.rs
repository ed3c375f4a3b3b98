//! The current step's figures.

use ratatui::text::Span;

use super::Content;
use crate::analysis::StepStatus;
use crate::text::{amount, duration, significant};
use crate::tui::app::App;
use crate::tui::review::Phase;
use crate::tui::{theme, words};

pub fn pane(app: &App, width: u16) -> Option<Content> {
    super::load::pane(app, width).or_else(|| of_step(app, width))
}

fn of_step(app: &App, width: u16) -> Option<Content> {
    let Some(review) = app.review() else {
        let text = match app.status() {
            Some(status) if status.manual.is_some() => "The loop is open. Press m to close it.",
            Some(status) if status.is_armed() => "Press s for a step to measure.",
            Some(status) if status.is_read_only() => "A step of the device's setpoint is measured here.",
            Some(_) => "Press a to arm; the step is measured here.",
            None if app.steps.all.is_empty() => "This log has no setpoint step. n and b go to its output's steps.",
            None => "Press n to go to a step and see its figures.",
        };
        return Some(Content::new("Step", vec![words::paragraph(text, theme::FAINT, width)]));
    };
    let (metrics, unit) = (&review.metrics, &app.units().measurement);
    let missing = if review.phase == Phase::Running { "not yet" } else { "not reached" };
    let missing = if metrics.step_size().is_some() { missing } else { "–" };
    let time = |time_s: Option<f64>| time_s.map_or(missing.into(), duration);
    let rows = [
        ("overshoot", amount(metrics.overshoot, "%")),
        ("settling time", time(metrics.settling_time_s)),
        ("final error", amount(metrics.steady_state_error, unit)),
        ("rise time", time(metrics.rise_time_s)),
        ("mean error", amount(metrics.avg_error, unit)),
        ("IAE", amount(metrics.iae, &if unit.is_empty() { String::new() } else { format!("{unit}·s") })),
        ("zero crossings", metrics.zero_crossings.to_string()),
        ("setpoint", format!("{} → {}", significant(review.step.from, 3), words::quantity(review.step.to, unit))),
    ];
    let tag = match (review.phase, metrics.status) {
        (Phase::Spoiled, _) => Span::styled("cut short", theme::FAINT),
        (Phase::Over, _) if metrics.diverging => Span::styled("! UNSTABLE", theme::ALARM),
        (Phase::Running, _) if metrics.diverging => Span::styled("! error growing", theme::CAUTION),
        (_, StepStatus::Oscillating) => Span::styled("! OSCILLATING", theme::ALARM),
        (Phase::Running, _) => Span::styled("under way", theme::FAINT),
        (_, StepStatus::Stable) => Span::styled("✓ STABLE", theme::GOOD),
        (_, status) => Span::styled(format!("! {status}"), theme::CAUTION),
    };
    let title = match (app.live(), app.step_index()) {
        (None, Some(index)) => format!("Step {}/{}", index + 1, app.steps.all.len()),
        _ => "Step".into(),
    };
    Some(Content {
        tag: Some(tag),
        ..Content::of_rows(title, rows.map(|(label, value)| words::row(label, value, width)))
    })
}
