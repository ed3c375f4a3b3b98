//! How far gains may move in one change. Every rule acts on magnitudes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rules;
use crate::analysis::Metrics;
use crate::control::{AdrcGains, ControlLaw, PidGains};
use crate::signal::finite;
use crate::text::{number, round_to};

const VALIDATE_MAXIMA: [f64; 3] = [100.0, 30.0, 20.0];
pub(super) const ADRC_RATIO: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GainLimit {
    pub min: f64,
    /// Null if there is no maximum.
    pub max: Option<f64>,
    pub max_increase_ratio: f64,
    /// The most on leaving zero, if nothing was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_first: Option<f64>,
}

/// Bounds on the gains' magnitudes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GuardrailLimits {
    pub p: GainLimit,
    pub i: GainLimit,
    pub d: GainLimit,
}

impl GuardrailLimits {
    /// The lower of the rules' maxima and the firmware's.
    pub fn new(rules: &Rules, law: &ControlLaw) -> Self {
        Self::with(rules, |k, max| finite(max.unwrap_or(f64::INFINITY).min(law.max_gains[k])))
    }

    /// For a proposal with no device at hand.
    pub fn for_validate(rules: &Rules) -> Self {
        Self::with(rules, |k, max| max.or(Some(VALIDATE_MAXIMA[k])))
    }

    fn with(rules: &Rules, maximum: impl Fn(usize, Option<f64>) -> Option<f64>) -> Self {
        let limit = |k, max, max_increase_ratio| {
            let max = maximum(k, max);
            GainLimit {
                min: 0.0,
                max,
                max_increase_ratio,
                max_first: max.map(|max| max * rules.first_gain_percent / 100.0),
            }
        };
        Self {
            p: limit(0, rules.max_p, rules.p_increase_ratio),
            i: limit(1, rules.max_i, rules.i_increase_ratio),
            d: limit(2, rules.max_d, rules.d_increase_ratio),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clipped {
    pub pid: PidGains,
    /// One for each gain that was changed: the value asked, the value given and the rule.
    pub notes: Vec<String>,
}

/// `asked`, held to what may follow `current`. `measured` is the last round under `current`.
pub fn clip(current: PidGains, asked: PidGains, limits: &GuardrailLimits, measured: Option<&Metrics>) -> Clipped {
    let is_off = [current.p, current.i, current.d] == [0.0; 3];
    let sign = if is_off { asked.direction() } else { current.direction() };
    let mut notes = Vec::new();
    let mut one = |name: &str, now: f64, asked: f64, limit: &GainLimit, justified: Option<f64>| {
        let Some((given, rule)) = bound(now.abs(), asked * sign, limit, justified) else { return asked };
        let given = given * sign + 0.0;
        notes.push(note(name, asked, given, &rule));
        given
    };
    let p = one("P", current.p, asked.p, &limits.p, None);
    // An integral time below the response time, or a derivative time above half of it, upsets a loop.
    let time_s = measured
        .and_then(|m| m.response_time_s.or(m.peak_time_s).or(m.duration_s))
        .filter(|&time_s| time_s > 0.0 && p != 0.0);
    // The less of the step that P closed, the more I the plant can take for each unit of P.
    let closed =
        measured.and_then(|m| finite(m.moved? / m.step?)).map_or(1.0, |share| (2.0 * share.abs()).clamp(0.2, 1.0));
    let i = one("I", current.i, asked.i, &limits.i, time_s.map(|time_s| p.abs() / (closed * time_s)));
    let d = one("D", current.d, asked.d, &limits.d, time_s.map(|time_s| p.abs() * time_s / 2.0));
    let pid = if notes.is_empty() { asked } else { asked.with_pid(p, i, d) };
    let b = if asked.b.is_finite() { asked.b.clamp(0.0, current.b.max(1.0)) } else { current.b };
    if b != asked.b {
        notes.push(note("b", asked.b, b, "a weight outside 0 to 1 makes P aim at another setpoint"));
    }
    Clipped { pid: PidGains { b, ..pid }, notes }
}

/// The magnitude to give in place of `asked`, and the rule; `None` if it may pass.
fn bound(now: f64, asked: f64, limit: &GainLimit, justified: Option<f64>) -> Option<(f64, String)> {
    if !asked.is_finite() {
        return Some((now, "a gain must be a finite number".into()));
    }
    if asked < 0.0 {
        return Some((now, "a change of sign would drive the loop the wrong way".into()));
    }
    let ratio = limit.max_increase_ratio;
    let rise = match justified {
        _ if now > 0.0 => {
            Some((round_to(now * ratio, 12), format!("it may rise {} times in one change", number(ratio))))
        }
        Some(most) => Some((round_to(most, 3), "the measured response justifies no more from zero".into())),
        None => limit
            .max_first
            .map(|most| (most, "with nothing measured, it starts at a small share of its maximum".into())),
    };
    let maximum = limit.max.map(|max| (max, "that is its maximum".to_string()));
    let tightest = maximum.into_iter().chain(rise).min_by(|a, b| a.0.total_cmp(&b.0));
    tightest.filter(|(most, _)| asked > most * (1.0 + 1e-9))
}

/// The same for an ADRC, in which a smaller b0 is a higher gain.
pub fn clip_adrc(current: AdrcGains, asked: AdrcGains) -> (AdrcGains, Vec<String>) {
    let (mut given, mut notes) = (asked, Vec::new());
    for (name, now, value) in [("wc", current.wc, &mut given.wc), ("wo", current.wo, &mut given.wo)] {
        let (allowed, rule) = match *value {
            asked if !(asked.is_finite() && asked > 0.0) => (now, "a bandwidth must be a number above 0"),
            asked if asked > now * ADRC_RATIO * (1.0 + 1e-9) => {
                (round_to(now * ADRC_RATIO, 12), "it may rise 3 times in one change")
            }
            _ => continue,
        };
        notes.push(note(name, *value, allowed, rule));
        *value = allowed;
    }
    let b0 = match asked.b0 / current.b0 {
        _ if !asked.b0.is_normal() => Some((current.b0, "it must be a number other than 0")),
        ratio if ratio < 0.0 => Some((current.b0, "a change of sign would drive the loop the wrong way")),
        // b0 has other units in the other order, so the two cannot be compared.
        ratio if asked.order == current.order && ratio * ADRC_RATIO < 1.0 - 1e-9 => {
            Some((current.b0 / ADRC_RATIO, "a smaller b0 is a higher gain, which may rise 3 times in one change"))
        }
        _ => None,
    };
    if let Some((allowed, rule)) = b0 {
        notes.push(note("b0", asked.b0, allowed, rule));
        given.b0 = allowed;
    }
    (given, notes)
}

pub(super) fn note(name: &str, asked: f64, given: f64, rule: &str) -> String {
    format!("{name}: asked {}, given {}; {rule}.", number(asked), number(given))
}
