//! Whole tunings, each a loop that follows the suggestions.

use super::*;
use crate::analysis::Metrics;
use crate::analysis::metrics::measure;
use crate::analysis::round::Watch;
use crate::control::{Adrc, AdrcGains, DerivativeOn, Filter, FirmwarePid, Gains, IntegralClamp, PidGains};
use crate::plant::{BUILT_IN, PlantSpec, Simulator};
use crate::sample::Sample;

const SLOW_HEATER: &str = "num = [0.8]\nden = [600, 70, 1]\ndelay_s = 2\noffset = 21\noutput_min = 0\noutput_max = 100
noise = 0.05\nsample_s = 0.5\nsetpoint = 60\npid = { p = 2.5, i = 0.04, d = 0 }
adrc = { order = 2, b0 = 0.002, wc = 0.08, wo = 0.32 }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    FromRest,
    /// Steps are measured from the level that the plant stands at.
    Running,
    /// Steps are measured from the setpoint before.
    RunningFromSetpoint,
}

const MODES: [Mode; 3] = [Mode::FromRest, Mode::Running, Mode::RunningFromSetpoint];

#[derive(Clone)]
struct Bench {
    spec: PlantSpec,
    rig: Rig,
    rules: Rules,
    plant: Simulator,
    controller: Option<Controller>,
}

#[derive(Clone)]
enum Controller {
    Pid(FirmwarePid),
    Adrc(Adrc),
}

struct Tuning {
    verdicts: Vec<Verdict>,
    progress: Progress,
}

impl Bench {
    fn new(spec: PlantSpec) -> Self {
        let rig = Rig { law: Law::OURS, limits: spec.limits(), period_s: spec.period_s(), is_device: false };
        let rules = Rules {
            avg_error: spec.good_avg_error,
            steady_state_error: spec.good_steady_state_error,
            ..Rules::default()
        };
        Self { plant: Simulator::new(&spec, 1), spec, rig, rules, controller: None }
    }

    fn round(&mut self, gains: Gains, from: Option<f64>, setpoint: f64) -> (Vec<Sample>, Metrics) {
        let (level, dt_s) = (self.plant.measure(), self.rig.period_s);
        match (&mut self.controller, gains) {
            (Some(Controller::Pid(pid)), Gains::Pid(gains)) if pid.gains() != gains => pid.retune(gains).unwrap(),
            (Some(Controller::Adrc(adrc)), Gains::Adrc(gains)) if adrc.gains() != gains => adrc.retune(gains).unwrap(),
            (Some(_), _) => {}
            (None, Gains::Pid(gains)) => {
                let mut pid = FirmwarePid::new(self.rig.law, gains, self.rig.limits).unwrap();
                pid.settle(level, 0.0);
                self.controller = Some(Controller::Pid(pid));
            }
            (None, Gains::Adrc(gains)) => {
                let mut adrc = Adrc::new(gains, self.rig.limits, dt_s).unwrap();
                adrc.hand_over(level, level, 0.0);
                self.controller = Some(Controller::Adrc(adrc));
            }
        }
        let from = from.unwrap_or(level);
        let mut watch = Watch::new(from);
        loop {
            let measurement = self.plant.measure();
            let output = match self.controller.as_mut().unwrap() {
                Controller::Pid(pid) => pid.update(setpoint, measurement, dt_s),
                Controller::Adrc(adrc) => adrc.update(setpoint, measurement, dt_s),
            };
            let ending = watch.push(Sample { time_s: self.plant.time_s(), setpoint, measurement, output });
            self.plant.step(output);
            if ending.is_some() {
                return (watch.samples().to_vec(), measure(watch.samples(), from));
            }
        }
    }

    fn tune(mut self, mut gains: Gains, mode: Mode) -> Tuning {
        let target = self.spec.setpoint.unwrap();
        let partway = target - 0.4 * (target - self.spec.offset);
        let (mut tuning, mut last) = (Tuning { verdicts: Vec::new(), progress: Progress::default() }, None);
        while tuning.verdicts.len() < 20 {
            let holds =
                tuning.progress.stable_rounds > 0 && tuning.progress.history.last().is_some_and(|r| r.gains == gains);
            let (from, setpoint) = match (mode, last) {
                (Mode::FromRest, _) => {
                    (self.plant, self.controller) = (Simulator::new(&self.spec, tuning.progress.round.into()), None);
                    (None, target)
                }
                (_, Some(last)) if holds => (Some(last), last),
                _ => (
                    last.filter(|_| mode == Mode::RunningFromSetpoint),
                    if last == Some(target) { partway } else { target },
                ),
            };
            last = Some(setpoint);
            let metrics = self.round(gains, from, setpoint).1;
            let verdict = judge(gains, &metrics, &tuning.progress, &self.rig, &self.rules);
            tuning.progress.advance(gains, metrics, &verdict);
            gains = verdict.suggestion.gains();
            let is_over = verdict.stop.is_some() || verdict.suggestion.status == TuningStatus::Done;
            tuning.verdicts.push(verdict);
            if is_over {
                break;
            }
        }
        tuning
    }
}

impl Tuning {
    fn is_done(&self) -> bool {
        (3..=15).contains(&self.verdicts.len()) && self.verdicts.last().unwrap().suggestion.status == TuningStatus::Done
    }

    fn stop(&self) -> Option<StopCode> {
        self.verdicts.last()?.stop.as_ref().map(|stop| stop.code)
    }

    fn story(&self) -> String {
        let line = |(round, verdict): (&Round, &Verdict)| {
            let Metrics { status, swings, settling_time_s, duration_s, .. } = round.metrics;
            let [settled, lasted] = [settling_time_s, duration_s].map(|time_s| short(time_s.unwrap_or(f64::NAN)));
            format!(
                "  {} {status} {swings} {settled}/{lasted} | {}\n",
                round.gains, verdict.suggestion.analysis_summary
            )
        };
        self.progress.history.iter().zip(&self.verdicts).map(line).collect()
    }
}

fn plants() -> impl Iterator<Item = (&'static str, PlantSpec)> {
    BUILT_IN
        .iter()
        .copied()
        .chain([("slow heater", SLOW_HEATER)])
        .map(|(name, text)| (name, PlantSpec::parse(text).unwrap()))
}

fn heater() -> Bench {
    Bench::new(PlantSpec::parse(SLOW_HEATER).unwrap())
}

fn pid(p: f64, i: f64, d: f64) -> Gains {
    Gains::Pid(PidGains::new(p, i, d))
}

/// The llm-pid-tuner sketch's law on a heater that needs 60 counts a degree.
fn sketch(setpoint: f64) -> Bench {
    let text = "num = [0.0166667]\nden = [2.5, 1]\noffset = 20\noutput_min = 0\noutput_max = 6000\nnoise = 0.05\nsample_s = 0.05";
    let mut bench = Bench::new(PlantSpec { setpoint: Some(setpoint), ..PlantSpec::parse(text).unwrap() });
    bench.rig.law = Law {
        derivative_on: DerivativeOn::Error,
        filter: Filter::FixedS(0.0),
        weighted: false,
        integral_clamp: IntegralClamp::ErrorSeconds(100.0),
        slew_per_s: 10_000.0,
        clears_on_set: true,
        max_gains: [100.0, 50.0, 50.0],
        ..Law::OURS
    };
    bench
}

fn assert_done(label: &str, tuning: &Tuning) {
    assert!(tuning.is_done(), "{label}:\n{}", tuning.story());
}

#[test]
fn a_low_p_alone_reaches_done_through_the_stages_in_order() {
    for (name, spec) in plants() {
        for (mode, is_device) in MODES.into_iter().zip([false, true, false]) {
            let mut bench = Bench::new(spec.clone());
            bench.rig.is_device = is_device;
            let tuning = bench.tune(pid(0.2 * spec.pid.unwrap().p, 0.0, 0.0), mode);
            assert_done(&format!("{name} {mode:?}"), &tuning);
            assert!(tuning.verdicts.iter().map(|v| v.convergence.tuning_stage).is_sorted(), "{}", tuning.story());
            let p = |round: &Round| round.gains.pid().unwrap().p;
            let most = if is_device { 2.02 } else { 3.001 };
            assert!(tuning.progress.history.windows(2).all(|pair| p(&pair[1]) / p(&pair[0]) <= most));
        }
    }
}

#[test]
fn dead_ends_are_named_within_a_few_rounds() {
    let (mut far, mut capped) = (heater(), heater());
    far.spec.setpoint = Some(150.0);
    capped.rules.max_i = Some(0.0);
    let backwards = Bench::new(PlantSpec::built_in("peltier").unwrap());
    for (bench, code) in [
        (far, StopCode::Saturated),
        (backwards, StopCode::Saturated),
        (capped, StopCode::GainLimit),
        (sketch(110.0), StopCode::IntegratorClamp),
    ] {
        for mode in [Mode::FromRest, Mode::Running] {
            let tuning = bench.clone().tune(pid(2.0, 0.0, 0.0), mode);
            assert!(tuning.stop() == Some(code) && tuning.verdicts.len() <= 7, "{code:?}:\n{}", tuning.story());
        }
    }
}
