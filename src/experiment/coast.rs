//! How far a plant goes on once its output is cut, and braking one that would go too far.

use super::motion::Motion;

/// A plant is still under way while it has this share of the rate at the cut, and a brake is released below it.
const UNDER_WAY_SHARE: f64 = 0.25;

/// A coast that was measured.
#[derive(Clone, Copy, Debug)]
pub struct Coast {
    pub distance: f64,
    /// At the cut.
    pub rate_per_s: f64,
}

impl Coast {
    /// The most that it would be from another rate. It grows as the rate under viscous drag or a dead time, and as its
    /// square under dry friction or a brake.
    pub fn at_most(&self, rate_per_s: f64) -> f64 {
        let ratio = rate_per_s.max(0.0) / self.rate_per_s;
        self.distance * ratio * ratio.max(1.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Braking {
    NotYet,
    Until(f64),
    Over,
}

/// A plant from the end of a pulse on.
pub struct Coasting {
    start: Motion,
    cut: Motion,
    /// The move from the start that is not to be passed.
    span: f64,
    /// How long the cut takes to show.
    lag_s: f64,
    /// The pulse's area, over its last size: how long that size takes to give the plant its rate, or to take it away.
    impulse_s: f64,
    farthest: f64,
    fastest_per_s: f64,
    braking: Braking,
}

impl Coasting {
    pub fn new(start: Motion, cut: Motion, span: f64, lag_s: f64, impulse_s: f64) -> Self {
        Self { start, cut, span, lag_s, impulse_s, farthest: 0.0, fastest_per_s: 0.0, braking: Braking::NotYet }
    }

    fn forward(&self, value: f64) -> f64 {
        self.span.signum() * value
    }

    pub fn is_under_way(&self, now: &Motion) -> bool {
        let cut_per_s = self.forward(self.cut.rate_per_s);
        cut_per_s > 0.0 && self.forward(now.rate_per_s) > UNDER_WAY_SHARE * cut_per_s
    }

    pub fn is_braking(&self) -> bool {
        matches!(self.braking, Braking::Until(_))
    }

    /// The reversed output is due, once, where it would only just stop the plant. It takes back no more of the pulse than
    /// is still in the rate, so that the plant is not sent the other way.
    pub fn watch(&mut self, now: &Motion) {
        let rate_per_s = self.forward(now.rate_per_s);
        self.farthest = self.farthest.max(self.forward(now.level - self.cut.level));
        self.fastest_per_s = self.fastest_per_s.max(rate_per_s);
        let coasted_s = now.time_s - self.cut.time_s;
        let has_shown = coasted_s > self.lag_s;
        // It stops at the pace at which it has been slowing, or else as slowly as it got going.
        let slowing_s = coasted_s * rate_per_s / (self.fastest_per_s - rate_per_s);
        let stopping_s = slowing_s.min(self.cut.time_s - self.start.time_s);
        let would_pass = self.forward(now.level - self.start.level) + rate_per_s * stopping_s > self.span.abs();
        self.braking = match self.braking {
            Braking::NotYet if has_shown && would_pass && self.is_under_way(now) => {
                let gained_per_s = self.fastest_per_s - self.forward(self.start.rate_per_s);
                Braking::Until(now.time_s + self.impulse_s * (rate_per_s / gained_per_s).clamp(0.0, 1.0))
            }
            Braking::Until(end_s) if now.time_s >= end_s || !self.is_under_way(now) => Braking::Over,
            other => other,
        };
    }

    /// `None` if it had no rate to speak of.
    pub fn measured(&self) -> Option<Coast> {
        let rate_per_s = self.forward(self.cut.rate_per_s);
        let driven_s = self.cut.time_s - self.start.time_s;
        (rate_per_s * driven_s > self.farthest / 10.0).then_some(Coast { distance: self.farthest, rate_per_s })
    }
}
