//! A round's figures, read in the light of the rounds before it.

use std::f64::consts::{PI, TAU};

use super::{GuardrailLimits, Progress, Round, Rules, patience_s};
use crate::analysis::{Metrics, StepStatus};
use crate::control::{Gains, IntegralClamp, PidGains};
use crate::design::rig::Rig;
use crate::text::{duration, short};

/// A move of less than this share of the step may be drift.
pub const SIGNIFICANT_MOVE: f64 = 0.05;

pub struct Evidence<'a> {
    pub gains: Gains,
    /// With the status that the rules give, and no step if the round was a hold.
    pub metrics: Metrics,
    /// The size of this round's step, or of the last one if this is a hold.
    pub size: f64,
    pub history: &'a [Round],
    pub rig: &'a Rig,
    pub rules: &'a Rules,
    pub limits: GuardrailLimits,
}

impl<'a> Evidence<'a> {
    pub fn new(gains: Gains, metrics: &Metrics, progress: &'a Progress, rig: &'a Rig, rules: &'a Rules) -> Self {
        let earlier = progress.history.iter().chain(&progress.best);
        let largest = earlier.filter_map(|round| round.metrics.step_size()).fold(0.0, f64::max);
        let mut metrics = Metrics { status: rules.status(metrics), ..*metrics };
        // A clean sensor shows the last trace of the step before as a tiny step, or as motion.
        let is_tail =
            metrics.step_size().map_or(metrics.status == StepStatus::SlowResponse, |size| size < 0.01 * largest);
        let confirms = progress.stable_rounds > 0 && is_tail;
        if confirms {
            (metrics.step, metrics.overshoot) = (Some(0.0), None);
            metrics.status = if metrics.gaps == 0 { StepStatus::Stable } else { StepStatus::SlowResponse };
        }
        let last = || progress.history.iter().rev().filter_map(|round| round.metrics.step_size());
        let size = metrics.step_size().or_else(|| last().find(|&size| size >= 0.01 * largest)).unwrap_or(largest);
        let limits = GuardrailLimits::new(rules, &rig.law);
        Self { gains, metrics, size, history: &progress.history, rig, rules, limits }
    }

    /// An earlier round, seen as it was then.
    fn at(&self, index: usize) -> Self {
        let Round { gains, metrics, .. } = self.history[index];
        let size = metrics.step_size().unwrap_or(self.size);
        Self { gains, metrics, size, history: &self.history[..index], ..*self }
    }

    /// The earlier rounds, newest first.
    pub fn earlier(&self) -> impl Iterator<Item = Self> {
        (0..self.history.len()).rev().map(|index| self.at(index))
    }

    /// The round before, if this one began where that one ended.
    pub fn continues(&self) -> Option<Self> {
        let (last, start) = (self.earlier().next()?, self.metrics.final_level? - self.metrics.moved?);
        ((start - last.metrics.final_level?).abs() < 0.05 * self.size).then_some(last)
    }

    pub fn is_hold(&self) -> bool {
        self.metrics.step == Some(0.0)
    }

    pub fn failed(&self) -> Vec<String> {
        self.rules.failed_at(&self.metrics, self.size)
    }

    pub fn overshoot(&self) -> f64 {
        self.metrics.overshoot.unwrap_or(0.0)
    }

    /// The peak past the resting level, in percent of the step that P was answering.
    pub fn rebound_percent(&self, pid: PidGains) -> f64 {
        let Some((rebound, moved)) = self.metrics.rebound.zip(self.metrics.moved) else {
            return self.overshoot();
        };
        let whole = moved.abs() * (1.0 + 1.0 / self.loop_gain(pid.p));
        100.0 * rebound / whole.max(self.size).max(f64::MIN_POSITIVE)
    }

    pub fn overshoots(&self) -> bool {
        self.rules.checks(&self.metrics, self.size)[0].is_over()
    }

    pub fn oscillates(&self) -> bool {
        self.metrics.status == StepStatus::Oscillating
    }

    pub fn lacks_margin(&self) -> bool {
        self.rules.margin_failure(&self.metrics).is_some()
    }

    /// Whether the earlier rounds or a model show that the plant's dead time is over within this round.
    pub fn knows_dead_time(&self) -> bool {
        self.metrics.stability_margin.is_some()
            || patience_s(self.history, self.metrics.max_dead_time_s)
                .is_some_and(|patience_s| self.metrics.duration_s >= Some(patience_s))
    }

    /// Whether the measurement did not move, and nothing rules out a dead time longer than the round.
    pub fn is_unanswered(&self) -> bool {
        self.metrics.unmoved && self.gains.acts() && !self.knows_dead_time()
    }

    /// Whether it went straight away from the setpoint, and nothing shows that the gains' sign is right.
    pub fn moved_away(&self) -> bool {
        let Metrics { moved: Some(moved), step: Some(step), stability_margin, zero_crossings, .. } = self.metrics
        else {
            return false;
        };
        // A loop that rests short of its setpoint follows a change of it, even one towards itself.
        let setpoint = |metrics: &Metrics| Some(metrics.final_level? + metrics.final_error?);
        let change = || Some(setpoint(&self.metrics)? - setpoint(&self.continues()?.metrics)?);
        let is_explained = stability_margin.map_or_else(|| change().is_some_and(|by| by * moved > 0.0), |m| m > 0.0);
        let is_away = -moved * step > SIGNIFICANT_MOVE * step * step && zero_crossings == 0 && self.metrics.swings < 2;
        is_away && self.gains.acts() && (self.metrics.diverging || !is_explained)
    }

    pub fn error(&self) -> f64 {
        self.metrics.steady_state_error.unwrap_or(0.0)
    }

    /// The final error as a share of the step.
    pub fn error_share(&self) -> f64 {
        if self.size > 0.0 { self.error() / self.size } else { 0.0 }
    }

    /// Whether the final error alone rules out a good round.
    pub fn has_offset(&self) -> bool {
        let [_, mean, last] = self.rules.checks(&self.metrics, self.size);
        self.error() > mean.limit().min(last.limit())
    }

    /// Whether it ended past the setpoint.
    pub fn ended_beyond(&self) -> bool {
        self.has_offset()
            && self.metrics.final_error.zip(self.metrics.step).is_some_and(|(error, step)| error * step < 0.0)
    }

    /// Whether it swings about instead of creeping in.
    pub fn rings(&self) -> bool {
        self.oscillates() || self.metrics.swings >= 3
    }

    /// Whether it has no offset, yet keeps crossing the setpoint. One overshoot and its return cross it twice at most.
    pub fn hunts(&self) -> bool {
        !self.has_offset() && self.metrics.zero_crossings >= 3
    }

    /// Whether it needs next to no output to stay at the setpoint, as a plant that integrates does.
    pub fn holds_unaided(&self) -> bool {
        let Metrics { final_output, peak_output, .. } = self.metrics;
        final_output.zip(peak_output).is_some_and(|(output, peak)| output.abs() < 0.02 * peak)
    }

    /// The frequency of the swings in rad/s, from their period or else the first peak.
    pub fn frequency(&self) -> Option<f64> {
        let Metrics { period_s, peak_time_s, response_time_s, .. } = self.metrics;
        let by_peak = peak_time_s.or(response_time_s.map(|time_s| 3.0 * time_s)).map(|time_s| PI / time_s);
        period_s.map(|period_s| TAU / period_s).or(by_peak).filter(|frequency| frequency.is_normal())
    }

    /// This round's response time, or the last that could be measured.
    pub fn response_time_s(&self) -> Option<f64> {
        let earlier = || self.history.iter().rev().find_map(|round| round.metrics.response_time_s);
        self.metrics.response_time_s.or_else(earlier).or(self.metrics.duration_s).filter(|&time_s| time_s > 0.0)
    }

    /// The magnitude of the plant's static gain, from where this round and an earlier one came to rest.
    pub fn plant_gain(&self) -> Option<f64> {
        let rest = |m: &Metrics| m.final_level.zip(m.final_output).filter(|_| m.status != StepStatus::Oscillating);
        let (level, output) = rest(&self.metrics)?;
        let clear = (10.0 * self.metrics.noise_floor.unwrap_or(0.0)).max(0.03 * self.size);
        let others = self.history.iter().rev().filter_map(|round| rest(&round.metrics));
        let (rise, drive) = others.map(|(y, u)| (level - y, output - u)).find(|(rise, _)| rise.abs() > clear)?;
        Some((rise / drive).abs())
    }

    /// The loop's static gain under `p` alone, which then closes L/(1 + L) of a step.
    pub fn loop_gain(&self, p: f64) -> f64 {
        let by_step = || {
            let closed = match (self.metrics.moved, self.metrics.step) {
                (Some(moved), Some(step)) if step != 0.0 => moved / step,
                _ => 1.0 - self.error_share(),
            };
            // Past the setpoint, the plant was already running, and the error is the only guide.
            let closed = if closed > 1.0 { 1.0 / (1.0 + self.error_share()) } else { closed.max(0.0) };
            closed / (1.0 - closed)
        };
        // A round that did not start from rest says little by itself.
        let by_last = || Some(self.continues().filter(|last| last.has_offset())?.loop_gain_per_p()? * p.abs());
        self.plant_gain().map(|gain| gain * p.abs()).or_else(by_last).unwrap_or_else(by_step).clamp(1e-3, 1e3)
    }

    fn loop_gain_per_p(&self) -> Option<f64> {
        let pid = self.gains.pid().filter(|pid| pid.p != 0.0 && pid.i == 0.0)?;
        self.metrics.response_time_s.map(|_| self.loop_gain(pid.p) / pid.p.abs())
    }

    /// The output's magnitude that would hold the setpoint.
    pub fn output_needed(&self) -> Option<f64> {
        let output = self.metrics.final_output?.abs();
        let gain = self.plant_gain()?;
        crate::signal::finite(output + self.error() / gain)
    }

    /// The bound on |∫e dt| in firmware that has one.
    pub fn clamp_error_s(&self) -> Option<f64> {
        match self.rig.law.integral_clamp {
            IntegralClamp::ErrorSeconds(bound) => Some(bound),
            _ => None,
        }
    }

    /// Whether an offset remains while the output has stopped answering it.
    pub fn integrator_is_stuck(&self, pid: PidGains) -> bool {
        let Metrics { final_output: Some(output), final_error: Some(error), output_drift, duration_s, .. } =
            self.metrics
        else {
            return false;
        };
        if pid.i == 0.0 || !self.has_offset() || self.oscillates() || self.rig.limit_at(output).is_some() {
            return false;
        }
        match self.clamp_error_s() {
            Some(bound) => (output - pid.p * error) / (pid.i * bound) * error.signum() > 0.97,
            None if self.rig.law.integral_clamp == IntegralClamp::Conditional => false,
            None => {
                // A free integrator adds I·e each second, less what P gives back as the error shrinks.
                let free = (pid.i * error * duration_s.unwrap_or(0.0) / 5.0).abs();
                let is_clear = self.metrics.status == StepStatus::Stable && free > 0.05 * output.abs();
                is_clear && self.error_share() > 0.02 && output_drift.is_some_and(|drift| drift.abs() < 0.005 * free)
            }
        }
    }

    /// The most by which advice raises a gain whose guardrail allows `ratio`.
    pub fn max_increase(&self, ratio: f64) -> f64 {
        if self.rig.is_device { ratio.min(1.0 + (ratio - 1.0) / 2.0) } else { ratio }
    }

    /// What a loop that swings or overshoots was seen to do.
    pub fn swing_seen(&self) -> String {
        let period = self.metrics.period_s.map_or(String::new(), |s| format!(" with a period of {}", duration(s)));
        match (self.oscillates(), self.overshoots()) {
            _ if self.metrics.diverging => format!("It diverges{period}"),
            (true, _) => format!("It oscillates{period}"),
            (_, true) if self.rings() => format!("It overshoots by {} % and rings{period}", short(self.overshoot())),
            (_, true) => format!("It overshoots by {} %", short(self.overshoot())),
            _ => format!("It swings{period}"),
        }
    }

    /// What a loop that has not arrived was seen to do.
    pub fn offset_seen(&self) -> String {
        match (self.has_offset(), self.metrics.status) {
            (true, StepStatus::SlowResponse) => {
                format!("It is still {} from the setpoint and moving", short(self.error()))
            }
            (true, _) => format!("It rests {} from the setpoint", short(self.error())),
            _ => format!("It creeps in, with a mean error of {}", short(self.metrics.avg_error.unwrap_or(f64::NAN))),
        }
    }
}
