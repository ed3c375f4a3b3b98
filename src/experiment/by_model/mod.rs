//! Tuning through a model: excite, fit, design, and prove the result with a measured step.

mod tuner;

use super::bench::Halt;
use super::excite::{Excited, aim, excite};
use super::rounds::RoundPlan;
use super::scaling::GainScaling;
use super::sweep::sweep;
use super::{Experiment, TuningHistory, modelling, reach, trial};
use crate::analysis::{metrics, noise};
use crate::control::{Gains, PidGains};
use crate::design::staged::{self, Rules};
use crate::design::{self, Design, DesignSpec, Goal, Problem, Rule, Scenario, USUAL_MS};
use crate::engine::Command;
use crate::experiment::Bench;
use crate::identify::{Fit, USABLE_FIT_PERCENT};
use crate::run::ReasonCode;
use crate::text::{duration, round_to, significant};
use tuner::{AGREEMENT, MAX_MODEL_UNCERTAINTY, Tried, Tuner};

/// Designs tried before giving up.
const MAX_DESIGNS: usize = 6;
/// How far the margins may turn out beyond those designed for.
const MS_SLACK: f64 = 1.08;

/// Gives the reason for being done. `before` are the gains to beat.
pub fn tune(
    experiment: &mut Experiment,
    history: &mut TuningHistory,
    (spec, rules): (DesignSpec, &Rules),
    setpoint: Option<f64>,
    before: Option<PidGains>,
) -> Result<String, Halt> {
    let aim = aim(&experiment.status(), setpoint);
    let enough =
        |fit: &Fit, experiment: &Experiment| modelling::is_enough(fit, &experiment.samples, &experiment.status(), aim);
    let mut excited = excite(experiment, aim, modelling::fit, &enough)?;
    if reach::climb(experiment, &excited.fit, (excited.from, excited.to))? {
        // The plant is another one up here, so what was measured below would only blur it.
        experiment.samples.clear();
        excited = excite(experiment, aim, modelling::fit, &enough)?;
    }
    let Excited { fit, from, to } = excited;
    let uncertainty = modelling::uncertainty(&fit, &experiment.samples, &experiment.status());
    if fit.percent < USABLE_FIT_PERCENT || uncertainty > MAX_MODEL_UNCERTAINTY {
        let fix = match fit.rms_error > 5.0 * noise::of_samples(&experiment.samples) {
            true => {
                "the plant is far from linear, as under dry friction, so set the gains by hand on the screen or with `hw`"
            }
            false => "tune with a larger step, or with less noise",
        };
        let why = format!(
            "the best model fits {:.0} % and is known to only ±{:.0} %; {fix}",
            fit.percent,
            100.0 * uncertainty.min(9.99)
        );
        return Err(Halt::GaveUp(ReasonCode::PoorModel, why));
    }
    let direction = spec.to.map_or(Ok(()), |target| target.check_direction(fit.plant.gain()));
    direction.map_err(|error| Halt::Refused(error.to_string()))?;
    let to = experiment.status().nearest_setpoint(to);
    history.tuned.setpoint = Some(to);
    // Starting from where the test left off saves a wait.
    let way = (experiment.catch_up()?.measurement - from) / (to - from);
    let status = experiment.status();
    // A PID that runs only inside a band needs the longest step, to come in from outside it.
    let way = if status.rig().law.linear_range.is_finite() { 0.3 } else { way.clamp(0.3, 0.6) };
    let part_way = from + (to - from) * way;
    let unchanged = before.filter(|&told| !status.capabilities.manual && status.gains == Some(Gains::Pid(told)));
    let scaling =
        unchanged.map_or(GainScaling::AS_TOLD, |told| GainScaling::seen(&experiment.samples, told, &status.rig().law));
    history.tuned.warnings.extend(scaling.warning());
    Tuner { experiment, history, rules, spec, fit, sweep: None, resonance: None, scaling, step: (from, to), part_way }
        .run(before)
}

impl Tuner<'_, '_> {
    fn run(mut self, before: Option<PidGains>) -> Result<String, Halt> {
        let (asked_ms, mut problem) = (self.spec.ms, self.problem());
        self.publish(&problem)?;
        let (mut plan, mut failure, mut weight) = (design::design(&problem, &self.spec)?, String::new(), 1.0);
        self.sweep = sweep(self.experiment, &problem, &plan)?;
        self.find_resonance();
        if self.resonance.is_some() {
            problem = self.problem();
            self.publish(&problem)?;
            plan = design::design(&problem, &self.spec)?;
        }
        for attempt in 1..=MAX_DESIGNS {
            if !plan.margins.stable {
                return Err(Halt::GaveUp(
                    ReasonCode::PoorModel,
                    format!("{} would be unstable on the model; use --rule optimal", plan.gains),
                ));
            }
            let tried = self.try_out(&problem, &plan)?;
            self.experiment.begin("Fitting again on all the data", Some(tried.duration_s / 2.0));
            self.refit(problem.plant.reading_sigma(), plan.gains, &tried);
            problem = self.problem();
            self.publish(&problem)?;
            let now = design::assess(&problem, plan.gains);
            let bound =
                MS_SLACK * if self.spec.rule == Rule::Optimal { asked_ms } else { plan.margins.ms.max(asked_ms) };
            let is_robust = now.margins.stable && now.margins.ms <= bound;
            let surprised = tried.mismatch > AGREEMENT || (now.margins.ms / plan.margins.ms - 1.0).abs() > 0.1;
            if tried.is_good && is_robust && !(surprised && attempt == 1) {
                if let Some(reason) = self.conclude(&problem, now, tried.clone(), before)? {
                    return Ok(reason);
                }
                failure = "it did not hold the setpoint".into();
            } else {
                failure = tried
                    .rules
                    .failed(&tried.trial.metrics)
                    .into_iter()
                    .next()
                    .unwrap_or(format!("Ms is {}", significant(now.margins.ms, 3)));
            }
            // Where a better model cannot explain the failure, the plant is not linear, and caution must do.
            if is_robust && !tried.is_good && (attempt > 1 || !surprised) {
                let overshot =
                    tried.trial.metrics.overshoot.is_some_and(|percent| percent > tried.rules.overshoot_percent);
                let can_weigh = overshot && problem.law.weighted && plan.gains.pid().is_some();
                if !can_weigh || weight < 1.0 {
                    self.spec.ms = 1.0 + 0.8 * (self.spec.ms - 1.0);
                }
                weight *= if can_weigh { 0.5 } else { 1.0 };
            }
            let failed = (!tried.is_good).then_some(plan.gains);
            plan = design::design(&problem, &self.spec)?;
            if let Some(pid) = plan.gains.pid().filter(|_| weight < 1.0 && problem.law.weighted) {
                plan = design::assess(&problem, Gains::Pid(PidGains { b: round_to(pid.b * weight, 3), ..pid }));
            }
            let without_d = |gains: Gains| gains.pid().map_or(gains, |pid| Gains::Pid(PidGains { d: 0.0, ..pid }));
            let is_capped = |pid: PidGains| {
                [pid.p, pid.i].into_iter().zip(problem.law.max_gains).any(|(gain, most)| gain.abs() >= 0.99 * most)
            };
            if failed.is_some_and(|failed| staged::alike(without_d(failed), without_d(plan.gains)))
                && plan.gains.pid().is_some_and(is_capped)
            {
                let why = format!(
                    "{failure}, and the firmware's limits on the gains allow nothing better; choose a nearer setpoint, or raise them"
                );
                return Err(Halt::GaveUp(ReasonCode::GainLimit, why));
            }
        }
        Err(Halt::GaveUp(
            ReasonCode::PoorModel,
            format!("{MAX_DESIGNS} designs were measured and none held up: {failure}. Try --strategy staged"),
        ))
    }

    /// Brings the loop to rest part of the way, and measures the step from there.
    fn try_out(&mut self, problem: &Problem, plan: &Design) -> Result<Tried, Halt> {
        self.history.check_budget()?;
        let (gains, to) = (self.scaling.told(plan.gains), self.step.1);
        let from_part_way = Problem { step: Some((self.part_way, to)), ..problem.clone() };
        let expected = design::predict(&from_part_way, plan.gains, Scenario::Setpoint, None);
        let size = (to - self.part_way).abs();
        let within_s = |share: f64| {
            expected
                .iter()
                .rfind(|sample| sample.error().abs() > share * size)
                .map_or(0.0, |sample| sample.time_s - expected[0].time_s)
        };
        let period_s = self.experiment.period_s();
        // The rules look at a round's last half, by when it should be well inside them.
        let (settle_s, duration_s) =
            (within_s(0.02).max(10.0 * period_s), (1.45 * within_s(0.004)).max(60.0 * period_s));

        self.experiment.begin(format!("Putting {gains} in force"), Some(settle_s + 1.4 * duration_s));
        let now = self.experiment.catch_up()?;
        if self.experiment.status().manual.is_some() {
            // The integrator then starts at about what holding takes.
            self.experiment
                .send(Command::Manual(Some(self.fit.plant.clone().at_time(now.time_s).output_for(now.measurement))))?;
            let coasts = problem.plant.is_integrating() && !problem.law.weighted;
            let coast_s = if coasts { 5.0 * problem.plant.time_scale_s() } else { 0.0 };
            let level = self.experiment.wait(2.0 * period_s + coast_s)?.measurement;
            // Closing the loop with an error, or on the move, would leave that in the integrator, for a small I to work off.
            self.experiment.send(Command::Setpoint(self.experiment.status().nearest_setpoint(level)))?;
            trial::put_in_force(self.experiment, gains)?;
            self.experiment.wait(2.0 * period_s)?;
        }
        let part_way = self.experiment.status().nearest_setpoint(self.part_way);
        self.experiment.send(Command::Setpoint(part_way))?;
        trial::put_in_force(self.experiment, gains)?;
        let band = (0.04 * size).max(2.5 * problem.plant.reading_sigma());
        trial::settle(
            self.experiment,
            part_way,
            band,
            0.25 * settle_s,
            (8.0 * settle_s).max(2.0 * problem.plant.time_scale_s()),
        )?;

        let mut rules = self.rules.clone();
        if self.spec.goal != Goal::Balanced || self.spec.rule != Rule::Optimal {
            let peak =
                expected.iter().map(|sample| -sample.error() * (to - self.part_way).signum()).fold(0.0, f64::max);
            rules.overshoot_percent = rules.overshoot_percent.max(120.0 * peak / size + 4.0);
            rules.overshooting_percent = rules.overshooting_percent.max(rules.overshoot_percent);
        }
        self.experiment.begin("Measuring a step", Some(1.4 * duration_s));
        let trial = trial::step(self.experiment, to, duration_s, &rules)?;
        let (prediction, mismatch) = self.compare_step(problem, plan.gains, &trial);
        let is_good = self.history.file(self.experiment, gains, trial.metrics, &rules);
        Ok(Tried { trial, rules, duration_s, is_good, prediction, mismatch })
    }

    /// Sets the good design against the old gains, and confirms the winner by holding. `None` if that fails.
    fn conclude(
        &mut self,
        problem: &Problem,
        mut plan: Design,
        mut tried: Tried,
        before: Option<PidGains>,
    ) -> Result<Option<String>, Halt> {
        let mut lead = "the measured step was good";
        if let Some(old) = before
            .map(|pid| design::assess(problem, Gains::Pid(problem.law.effective(self.scaling.real(pid)))))
            .filter(|old| old.gains != plan.gains)
        {
            let told = self.scaling.told(old.gains);
            let (verdict, is_rival) = compare(&old, &plan, &tried.rules);
            self.history.tuned.before = Some(format!("The old gains, {told}, {verdict}."));
            if is_rival && plan.gains.pid().is_some() {
                let rival = self.try_out(problem, &old)?;
                let cost = |tried: &Tried| tried.trial.metrics.iae_per_step_s().unwrap_or(f64::INFINITY);
                let (ratio, wins) =
                    (significant(cost(&rival) / cost(&tried), 3), rival.is_good && cost(&rival) <= 1.02 * cost(&tried));
                let rules = if rival.is_good { "" } else { ", and missed the rules" };
                self.history.tuned.before = Some(format!(
                    "The old gains, {told}, were measured too: they had {ratio} times the step error{rules}."
                ));
                if wins {
                    (plan, tried, lead) =
                        (old, rival, "the old gains did as well as any new ones, so they stay; their step was good");
                } else {
                    tried = self.try_out(problem, &plan)?;
                }
            }
        }
        while tried.is_good && self.history.rounds.progress.stable_rounds < self.rules.required_stable_rounds {
            self.history.check_budget()?;
            let left = self.rules.required_stable_rounds - self.history.rounds.progress.stable_rounds;
            self.experiment.begin("Holding the setpoint", Some(f64::from(left) * tried.duration_s / 6.0));
            let (gains, hold) = (self.scaling.told(plan.gains), RoundPlan::Hold { duration_s: tried.duration_s / 6.0 });
            tried.is_good = self.history.round(self.experiment, gains, hold, &tried.rules)?.0.judged.good_enough;
        }
        if !tried.is_good {
            return Ok(None);
        }
        let (tuned, metrics) = (&mut self.history.tuned, tried.trial.metrics);
        (tuned.gains, tuned.metrics, tuned.margins, tuned.predicted) = (
            Some(self.scaling.told(plan.gains)),
            Some(metrics),
            Some(plan.margins),
            Some(metrics::measure(&tried.prediction, tried.trial.from)),
        );
        tuned.prediction = tried.prediction;
        tuned.warnings.extend(plan.warnings);
        tuned.warnings.extend(self.resonance.map(|found| format!("The gains allow for {}.", tuner::describe(&found))));
        if tried.mismatch > AGREEMENT {
            let share = significant(100.0 * tried.mismatch, 2);
            tuned.warnings.push(format!(
                "The step was {share} % from its prediction, so the plant is not linear; the margins are approximate."
            ));
        }
        let settled =
            metrics.settling_time_s.map_or(String::new(), |time_s| format!(", settled in {}", duration(time_s)));
        Ok(Some(format!(
            "{lead} (overshoot {:.1} %{settled}), and the loop then held its setpoint",
            metrics.overshoot.unwrap_or(0.0)
        )))
    }
}

/// How the old gains do on the verified model, and whether they are near enough to be worth measuring.
fn compare(old: &Design, new: &Design, rules: &Rules) -> (String, bool) {
    let overshoot = old.predicted.overshoot.unwrap_or(0.0);
    let verdict = match old.load_iae.zip(new.load_iae).map(|(old, new)| old / new) {
        _ if !old.margins.stable => "are unstable on the model".into(),
        _ if old.margins.ms > 1.15 * new.margins.ms.max(USUAL_MS) => {
            format!("have an Ms of {} on the model, too near to ringing", significant(old.margins.ms, 3))
        }
        _ if overshoot > rules.overshoot_percent + 2.0 => format!("overshoot by {overshoot:.0} % on the model"),
        None => "leave an offset on the model".into(),
        Some(ratio) if ratio > 1.25 => format!("have {} times the load error on the model", significant(ratio, 2)),
        Some(_) => return ("do about as well on the model".into(), true),
    };
    (verdict, false)
}
