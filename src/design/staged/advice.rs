//! A proposal before the guardrails, and its wording.

use super::{Action, Stage};
use crate::control::{Gains, PidGains};
use crate::text::{round_to, short};

pub struct Advice {
    pub gains: Gains,
    pub stage: Stage,
    pub action: Action,
    /// The evidence, as a sentence without its full stop.
    pub seen: String,
    /// Why this direction and size.
    pub why: String,
}

/// `value` times `factor`, in three digits if it changes.
pub fn scaled(value: f64, factor: f64) -> f64 {
    if factor == 1.0 { value } else { round_to(value * factor, 3) + 0.0 }
}

/// `pid` with its P, I and D times these factors.
pub fn scaled_pid(pid: PidGains, [p, i, d]: [f64; 3]) -> PidGains {
    pid.with_pid(scaled(pid.p, p), scaled(pid.i, i), scaled(pid.d, d))
}

/// The change in words, such as "raise P to 3 and lower I to 0.1".
pub fn change(from: Gains, to: Gains) -> Option<String> {
    let named = |gains| match gains {
        Gains::Pid(pid) => vec![("P", pid.p), ("I", pid.i), ("D", pid.d), ("b", pid.b)],
        Gains::Adrc(adrc) => vec![("wc", adrc.wc), ("wo", adrc.wo), ("b0", adrc.b0)],
    };
    let mut last_verb = "";
    let changed = named(from).into_iter().zip(named(to)).filter(|(old, new)| old != new);
    let parts: Vec<String> = changed
        .map(|((_, old), (name, new))| {
            let verb = if old == 0.0 {
                "set "
            } else if new.abs() > old.abs() {
                "raise "
            } else {
                "lower "
            };
            let said = if std::mem::replace(&mut last_verb, verb) == verb { "" } else { verb };
            format!("{said}{name} to {}", short(new))
        })
        .collect();
    match parts.split_last()? {
        (only, []) => Some(only.clone()),
        (last, rest) => Some(format!("{} and {last}", rest.join(", "))),
    }
}
