//! Advice from a round's model: the best gains that the next stage and the guardrails allow.

use serde::{Deserialize, Serialize};

use super::advice::Advice;
use super::evidence::Evidence;
use super::{Action, Progress, Rules, stage_of};
use crate::analysis::Metrics;
use crate::control::{AdrcGains, ControlLaw, Gains, PidGains};
use crate::design::search::quick;
use crate::design::{ControllerKind, Design, DesignSpec, Model, Problem, Rig, USUAL_MS, assess};
use crate::model::Plant;
use crate::text::{duration, round_to, short};

/// Gains are designed for this share of the overshoot that the rules allow. The rest is for noise and the model's error.
pub const DESIGNED_SHARE: f64 = 0.4;
/// And for this share of the rules' Ms above 1.
const MS_SHARE: f64 = 0.75;
/// Gains within this ratio of each other make much the same loop, and so do weights within this difference.
const NEAR_RATIO: f64 = 1.15;
const NEAR_WEIGHT: f64 = 0.05;
/// A good round is bettered only by gains that settle in this share of its time.
const HASTENED_SHARE: f64 = 0.5;

/// The next gains, and what the model says of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Designed {
    pub gains: Gains,
    pub ms: f64,
    pub settling_time_s: Option<f64>,
}

impl Designed {
    /// After a round under `gains`, on the `plant` that was fitted to it.
    pub(super) fn on(plant: &Plant, gains: Gains, metrics: &Metrics, rig: &Rig, rules: &Rules) -> Option<Self> {
        let to = metrics.final_level? + metrics.final_error?;
        let model = Model::given(plant).sampled_on(rig);
        let problem = Problem {
            step: Some((to - metrics.step?, to)),
            most_overshoot_percent: Some(DESIGNED_SHARE * rules.overshoot_percent),
            ..Problem::new(&model, &Rig { law: rules.cap(rig.law), ..*rig })
        };
        if !gains.acts() || problem.direction() != gains.direction() {
            return None;
        }
        let progress = Progress::default();
        let search = StageSearch { evidence: &Evidence::new(gains, metrics, &progress, rig, rules), problem };
        let design = match gains {
            Gains::Pid(pid) if pid.i == 0.0 && pid.d == 0.0 => search.p_alone(pid).or_else(|| search.with_i(pid)),
            Gains::Pid(pid) => search.with_i(pid),
            Gains::Adrc(adrc) => search.adrc(adrc),
        }?;
        let Design { gains, margins, predicted, .. } = design;
        let ms = round_to(margins.ms, 3);
        (ms <= rules.max_ms).then_some(Self { gains, ms, settling_time_s: predicted.settling_time_s })
    }

    /// `None` if gains like these have run and failed, since the model then lacks something.
    pub(super) fn advice(&self, evidence: &Evidence) -> Option<Advice> {
        let has_failed = |round: Evidence| is_near(round.gains, self.gains) && !round.failed().is_empty();
        if is_near(evidence.gains, self.gains) || evidence.earlier().any(has_failed) {
            return None;
        }
        let raises_i = evidence.gains.pid().zip(self.gains.pid()).is_some_and(|(now, next)| next.i.abs() > now.i.abs());
        let (action, seen) = if evidence.rings() {
            (Action::DampOscillation, evidence.swing_seen())
        } else if evidence.lacks_margin() {
            (Action::DampOscillation, super::stability::back_off(evidence).seen)
        } else if evidence.overshoots() && !evidence.ended_beyond() {
            (Action::ReduceOvershoot, evidence.swing_seen())
        } else if raises_i {
            (Action::ReduceSteadyError, evidence.offset_seen())
        } else {
            (Action::BoostResponse, evidence.offset_seen())
        };
        let settles =
            self.settling_time_s.map_or(String::new(), |time_s| format!(", and settle in {}", duration(time_s)));
        let why = format!(
            "On a model of the measured response, these are the best gains that the stage and the guardrails allow. \
             They have an Ms of {}{settles}.",
            short(self.ms)
        );
        Some(Advice { gains: self.gains, stage: stage_of(self.gains), action, seen, why })
    }

    /// The same after a good round, if that was far slower than the plant allows.
    pub(super) fn hastening(&self, evidence: &Evidence) -> Option<Advice> {
        let took_s = evidence.metrics.settling_time_s?;
        let seen = format!("It arrives, but takes {} to settle", duration(took_s));
        let advice =
            self.advice(evidence).filter(|_| self.settling_time_s.is_some_and(|it| it < HASTENED_SHARE * took_s))?;
        Some(Advice { action: Action::BoostResponse, seen, ..advice })
    }
}

fn is_near(a: Gains, b: Gains) -> bool {
    let are_near = |a: f64, b: f64| a == b || (NEAR_RATIO.recip()..=NEAR_RATIO).contains(&(a / b));
    match (a, b) {
        (Gains::Pid(a), Gains::Pid(b)) => {
            are_near(a.p, b.p) && are_near(a.i, b.i) && are_near(a.d, b.d) && (a.b - b.b).abs() <= NEAR_WEIGHT
        }
        (Gains::Adrc(a), Gains::Adrc(b)) => are_near(a.b0, b.b0) && are_near(a.wc, b.wc) && are_near(a.wo, b.wo),
        _ => false,
    }
}

struct StageSearch<'a> {
    evidence: &'a Evidence<'a>,
    problem: Problem,
}

impl StageSearch<'_> {
    fn best(&self, controller: ControllerKind, law: ControlLaw, is_allowed: impl Fn(Gains) -> bool) -> Option<Design> {
        let ms = (1.0 + MS_SHARE * (self.evidence.rules.max_ms - 1.0)).min(USUAL_MS);
        let problem = Problem { law, ..self.problem.clone() };
        problem.check_plant().and(problem.check_reach(controller)).ok()?;
        Some(assess(
            &self.problem,
            quick(&problem, &DesignSpec { controller, ms, ..DesignSpec::default() }, is_allowed)?,
        ))
    }

    /// The P of the best PI, for as long as P alone has more to do.
    fn p_alone(&self, pid: PidGains) -> Option<Design> {
        let Evidence { rules, .. } = self.evidence;
        let plant = self.problem.transfer();
        let loop_gain = if plant.is_integrating() { f64::INFINITY } else { (pid.p * plant.gain()).abs() };
        let closed_percent = 100.0 / (1.0 + loop_gain.recip());
        let has_done_its_part = closed_percent >= rules.p_closes_percent && self.evidence.has_offset();
        if has_done_its_part && !self.evidence.rings() {
            return None;
        }
        let law = ControlLaw { weighted: false, ..self.problem.law };
        let best_p = self.best(ControllerKind::Pi, law, |_| true)?.gains.pid()?.p;
        let factor = (best_p / pid.p).min(self.evidence.max_increase(rules.p_increase_ratio));
        let gains = Gains::Pid(pid.with_pid(round_to(factor * pid.p, 3), 0.0, 0.0));
        let is_next = factor > NEAR_RATIO || self.evidence.rings() || !self.evidence.has_offset();
        is_next.then(|| assess(&self.problem, gains))
    }

    /// D comes in only if a PI has overshot or rung, and a setpoint weight only if none would meet the rules.
    fn with_i(&self, pid: PidGains) -> Option<Design> {
        let Evidence { rules, .. } = self.evidence;
        let needs_d = pid.i != 0.0 && (self.evidence.overshoots() || self.evidence.rings() || self.evidence.hunts());
        let controller = if pid.d != 0.0 || needs_d { ControllerKind::Pid } else { ControllerKind::Pi };
        let mut law = self.problem.law;
        let ratios = [rules.p_increase_ratio, rules.i_increase_ratio, rules.d_increase_ratio];
        for ((most, gain), ratio) in law.max_gains.iter_mut().zip([pid.p, pid.i, pid.d]).zip(ratios) {
            if gain != 0.0 {
                *most = most.min(self.evidence.max_increase(ratio) * gain.abs());
            }
        }
        let plain = (pid.b == 1.0 || !law.weighted)
            .then(|| self.best(controller, ControlLaw { weighted: false, ..law }, |_| true));
        let meets_rules = |design: &Design| rules.failed(&design.predicted).is_empty();
        match plain.flatten() {
            Some(plain) if meets_rules(&plain) || !law.weighted => Some(plain),
            plain => self.best(controller, law, |_| true).filter(meets_rules).or(plain),
        }
    }

    /// As far towards the best of the same order as the guardrails allow.
    fn adrc(&self, now: AdrcGains) -> Option<Design> {
        let is_of_same_order = |gains: Gains| gains.adrc().is_some_and(|other| other.order == now.order);
        let best = self.best(ControllerKind::Adrc, self.problem.law, is_of_same_order)?.gains.adrc()?;
        let rise = (best.wc / now.wc).max(best.wo / now.wo).max(now.b0 / best.b0);
        let most = self.evidence.max_increase(super::guardrails::ADRC_RATIO);
        let share = if rise > most { 0.98 * most.ln() / rise.ln() } else { 1.0 };
        let between = |now: f64, best: f64| round_to(now * (best / now).powf(share), 3);
        let gains = AdrcGains {
            b0: between(now.b0, best.b0),
            wc: between(now.wc, best.wc),
            wo: between(now.wo, best.wo),
            observer_delay_s: best.observer_delay_s,
            ..now
        };
        Some(assess(&self.problem, Gains::Adrc(gains)))
    }
}
