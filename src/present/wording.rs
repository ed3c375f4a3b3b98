//! Each finding in words, once, for the command line, the screen and reports.

use crate::analysis::Metrics;
use crate::analysis::diagnosis::Findings;
use crate::design::{ControllerKind, Goal, Margins};
use crate::identify::Quality;
use crate::signal::Units;
use crate::text::{NOTHING, Row, duration, short, significant};

/// To a tenth of a percent, or to three digits for a loop that has run away.
pub fn percent(value: Option<f64>) -> String {
    value.map_or(
        NOTHING.into(),
        |value| if value < 1000.0 { format!("{value:.1} %") } else { format!("{} %", short(value)) },
    )
}

/// Overshoot, settling time, final error, rise time, mean error and IAE. A step `is_over`, or may still get there.
pub fn step_rows(metrics: &Metrics, units: &Units, is_over: bool) -> [Row; 6] {
    let missing = match metrics.step_size() {
        None => NOTHING,
        Some(_) if is_over => "not reached",
        Some(_) => "not yet",
    };
    let time = |name, time_s: Option<f64>| Row::new(name, time_s.map_or(missing.into(), duration));
    let error = |name, value: Option<f64>, unit: &str| Row::new(name, short(value.unwrap_or(f64::NAN))).in_unit(unit);
    let unit = &units.measurement;
    [
        Row::new("overshoot", percent(metrics.overshoot)),
        time("settling", metrics.settling_time_s),
        error("final error", metrics.steady_state_error, unit),
        time("rise time", metrics.rise_time_s),
        error("mean error", metrics.avg_error, unit),
        error("IAE", metrics.iae, &if unit.is_empty() { String::new() } else { format!("{unit}·s") }),
    ]
}

/// Ms, the phase, gain and delay margins, Mt and the crossover.
pub fn margin_rows(margins: &Margins) -> [Row; 6] {
    let row = |name, value: f64, word: fn(f64) -> String| {
        Row::new(name, if value.is_finite() { word(value) } else { NOTHING.into() })
    };
    let peak: fn(f64) -> String = |peak| format!("{peak:.2}");
    [
        if margins.stable { row("Ms", margins.ms, peak) } else { Row::new("Ms", "UNSTABLE") },
        row("phase margin", margins.phase_margin_deg, |degrees| format!("{degrees:.0}°")),
        row("gain margin", margins.gain_margin, |factor| format!("×{}", significant(factor, 2))),
        row("delay margin", margins.delay_margin_s, duration),
        row("Mt", margins.mt, peak),
        row("crossover", margins.crossover_rad_s, short).in_unit("rad/s"),
    ]
}

pub fn quality(quality: Quality) -> &'static str {
    match quality {
        Quality::Good => "The model is good: it follows the data, and the data pins it down.",
        Quality::Approximate => "The model is approximate: use it as a rough guide.",
        Quality::Unusable => "The model is unusable, so it gives no gains and no plant.",
    }
}

pub const NO_SYMPTOM: &str = "No symptom was found.";

/// A heading for the law that ran, and its sentences.
pub fn law(findings: &Findings) -> (&'static str, Vec<String>) {
    match &findings.controller {
        Some(law) => ("The law that ran", law.sentences()),
        None => ("No control law can be told: that takes a PID, off its limits, logged at every sample.", Vec::new()),
    }
}

pub fn controller_name(controller: ControllerKind) -> &'static str {
    match controller {
        ControllerKind::Pi => "PI",
        ControllerKind::Pid => "PID",
        ControllerKind::Adrc => "ADRC",
    }
}

/// Its name, and what it is for.
pub fn goal_name(goal: Goal) -> [&'static str; 2] {
    match goal {
        Goal::Balanced => ["balanced", "load rejection with little overshoot"],
        Goal::Load => ["load", "load rejection"],
        Goal::Setpoint => ["setpoint", "setpoint tracking"],
    }
}
