//! Notices a motor that stands still under enough output to heat its winding. A speed also stays put under a
//! steady output, so standing still needs evidence that it is the shaft that does.

use super::history::History;
use super::{Limits, Trip};

const STALL_SHARE: f64 = 0.2;
const STALL_S: f64 = 5.0;
/// Until the plant has answered, only the sample rate tells a motor from a slow process.
const STALL_PERIODS: f64 = 500.0;
/// The last count of a lag takes about its time constant, and its last visible steps are slow. Friction and a jam stop
/// a shaft within this share of its travel time, or from over this share of its peak rate.
const SETTLING_SHARE: f64 = 0.2;
const ABRUPT_SHARE: f64 = 0.6;

#[derive(Clone, Debug, Default)]
pub struct StallWatch {
    stalled_s: f64,
}

impl StallWatch {
    /// Looks at the newest sample in `history`. `reach` is the size of the move that was asked of the plant.
    pub fn check(&mut self, history: &History, dt_s: f64, reach: f64, limits: &Limits) -> Result<(), Trip> {
        let now = history.last;
        let is_pushed = history.effort(now.output, limits) >= STALL_SHARE && !history.is_arrived(reach);
        self.stalled_s = if is_pushed && stands_still(history, limits) { self.stalled_s + dt_s } else { 0.0 };
        match patience_s(history, limits) {
            Some(allowed_s) if self.stalled_s > allowed_s => {
                Err(Trip::Stalled { output: now.output, for_s: self.stalled_s })
            }
            _ => Ok(()),
        }
    }
}

fn stands_still(history: &History, limits: &Limits) -> bool {
    let (now, travel_s) = (history.last, history.travel_s().unwrap_or(f64::INFINITY));
    let is_at_rest = (now.measurement - history.rest_level).abs() <= history.visible() / 2.0;
    if !limits.is_two_way() {
        // It may as well be a heater, unless it has shown a motor's pace.
        return history.is_fast() && is_at_rest;
    }
    let has_settled =
        now.setpoint.is_nan() && f64::from(history.last_dwell) * history.period_s > SETTLING_SHARE * travel_s;
    let stopped_dead = history.last_rates_per_s.iter().any(|&rate| rate > ABRUPT_SHARE * history.peak_rate_per_s)
        && history.travel() > 8.0 * history.visible()
        && history.moved_at_s() < now.time_s;
    history.awaits_answer() || is_at_rest || stopped_dead || (history.dwell > 0 && !has_settled)
}

/// `None` for a plant that has shown itself too slow to be a motor.
fn patience_s(history: &History, limits: &Limits) -> Option<f64> {
    let by_period_s = (STALL_PERIODS * history.period_s).max(STALL_S);
    let by_answer_s = history.answer_due_s().map_or(STALL_S, |due_s| STALL_S.max(due_s));
    let usual_s = if history.is_fast() { by_period_s.min(by_answer_s) } else { by_period_s };
    let is_driven = history.awaits_answer() || history.answer_s().is_some();
    (history.is_fast() || (is_driven && history.travel_s().is_none()))
        .then_some(limits.no_response_s.unwrap_or(usual_s))
}
