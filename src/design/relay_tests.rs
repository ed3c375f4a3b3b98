//! The default gains beside a relay tuner's, under every target's law and every dialect's. With `--nocapture` it prints
//! the table of docs/reference/figures.md.

use std::f64::consts::PI;

use super::export::Target;
use super::tests::own;
use super::*;
use crate::analysis::loads::LoadResponse;
use crate::control::{ControlLaw, PidGains};
use crate::device::{DIALECTS, Setup};
use crate::model::{Plant, Simulator};
use crate::signal::{Sample, range};

/// A 40 W hot end, heated from cold.
const HOT_END: &str = "num = [2.6]\nden = [860, 930, 234, 1]\noffset = 22\nsetpoint = 210\nnoise = 0.08\nsample_s = 0.2
output_min = 0\noutput_max = 255";
/// A step has settled once it stays within this share of itself.
const TIGHT_BAND: f64 = 0.005;
const SMALL_STEP_SHARE: f64 = 0.01;
const LOAD_SHARE: f64 = 0.05;
/// Overshoot and settling over the relay tuner's, and recovery over the best.
const GOAL: [f64; 3] = [1.0, 1.05, 1.5];
/// Under these laws the I that would reach the goal overshoots by more than `balanced` allows.
const SHORTFALLS: [(&str, [f64; 3]); 6] = [
    ("`--to esphome`", [1.2, 1.2, 1.5]),
    ("`--to simplefoc`", [1.0, 3.3, 3.5]),
    ("`--to simplefoc-angle`", [1.0, 1.02, 2.9]),
    ("`--to cmsis`", [1.0, 1.4, 2.7]),
    ("`--to wpilib`", [1.0, 12.5, 27.0]),
    ("`modbus`", [1.0, 1.02, 2.4]),
];

/// Ziegler and Nichols's PID, from a relay that switches between the output's limits at the setpoint.
fn relay_gains(problem: &Problem) -> Gains {
    let (setpoint, limits) = (problem.step.unwrap().1, problem.limits);
    let mut plant = Simulator::new(&Plant { sample_s: problem.period_s, ..problem.plant.clone() }, 0);
    let mut levels = Vec::new();
    let mut switches = Vec::new();
    while switches.len() < 12 {
        let is_low = plant.level() < setpoint;
        if levels.last().is_some_and(|&last| (last < setpoint) != is_low) {
            switches.push(levels.len());
        }
        levels.push(plant.level());
        plant.step(if is_low { limits.max } else { limits.min });
    }
    let period_s = (switches[11] - switches[9]) as f64 * plant.period_s();
    let (low, high) = range(levels[switches[9]..].iter().copied());
    let p = 0.6 * 4.0 * limits.span() / (PI * (high - low));
    Gains::Pid(PidGains::new(p, 2.0 * p / period_s, p * period_s / 8.0))
}

#[derive(Clone, Copy, Debug)]
struct Outcome {
    overshoot_percent: f64,
    small_overshoot_percent: f64,
    settling_s: f64,
    ms: f64,
    recovery_s: f64,
}

/// The worst under each law that the firmware may have.
fn outcome(problem: &Problem, gains: Gains) -> Outcome {
    let (from, to) = problem.step.unwrap();
    let mut overshoot_percent = 0.0f64;
    let mut settling_s = 0.0f64;
    for problem in problem.under_each_law() {
        let step = predict(&problem, gains, Scenario::Setpoint, None);
        let share = |sample: &Sample| sample.error() / (to - from);
        overshoot_percent = overshoot_percent.max(-100.0 * range(step.iter().map(share)).0);
        settling_s = settling_s.max(step.iter().rfind(|sample| share(sample).abs() > TIGHT_BAND).unwrap().time_s);
    }
    let loaded = predict(problem, gains, Scenario::Load(-LOAD_SHARE * problem.limits.span()), None);
    let recovery_s = LoadResponse::of(&loaded, 0..loaded.len(), None).and_then(|load| load.recovery_s);
    let small = Problem { step: Some((to, to + SMALL_STEP_SHARE * (to - from))), ..problem.clone() };
    Outcome {
        overshoot_percent,
        small_overshoot_percent: assess(&small, gains).predicted.overshoot.unwrap(),
        settling_s,
        ms: margins(problem, gains).ms,
        recovery_s: recovery_s.unwrap_or(f64::NAN),
    }
}

fn problems() -> Vec<(String, Problem)> {
    let hot_end = own(&Plant::parse(HOT_END).unwrap());
    let built_in = |name| own(&Plant::built_in(name).unwrap());
    let targets = Target::ALL.map(|target| {
        let plant = match target {
            Target::Simplefoc => built_in("motor"),
            Target::SimplefocAngle | Target::Wpilib => built_in("servo"),
            _ => hot_end.clone(),
        };
        (format!("`--to {}`", target.name()), plant.on_target(target).unwrap())
    });
    let law = |name: &str| {
        DIALECTS.iter().find(|it| it.name == name).and_then(|it| (it.host)(&Setup::default()).capabilities(0).law)
    };
    let panel = ControlLaw { weighted: false, filter: crate::control::Filter::TdOver(10.0), ..ControlLaw::OURS };
    let dialects = [("tuner", law("tuner").unwrap()), ("modbus", panel)];
    targets.into_iter().chain(dialects.map(|(name, law)| (format!("`{name}`"), hot_end.under(law)))).collect()
}

#[test]
fn default_gains_beat_a_relay_tuners_and_reject_a_load_almost_as_well_as_any() {
    for (name, problem) in problems() {
        let gains = |goal| design(&problem, &DesignSpec { goal, ..DesignSpec::default() }).unwrap().gains;
        let [ours, best, relay] =
            [gains(Goal::Balanced), gains(Goal::Load), relay_gains(&problem)].map(|it| outcome(&problem, it));
        println!(
            "| {name} | {:.1} / {:.1} | {:.0} / {:.0} | {:.3} / {:.3} | {:.2} / {:.2} | {:.3} / {:.3} |",
            ours.overshoot_percent,
            relay.overshoot_percent,
            ours.small_overshoot_percent,
            relay.small_overshoot_percent,
            ours.settling_s,
            relay.settling_s,
            ours.ms,
            relay.ms,
            ours.recovery_s,
            best.recovery_s
        );
        assert!(ours.ms <= 1.6 && ours.ms < relay.ms, "{name}");
        assert!(ours.small_overshoot_percent < 0.6 * relay.small_overshoot_percent, "{name}");
        let ratios = [
            ours.overshoot_percent / relay.overshoot_percent,
            ours.settling_s / relay.settling_s,
            ours.recovery_s / best.recovery_s,
        ];
        let most = SHORTFALLS.iter().find(|(short, _)| *short == name).map_or(GOAL, |(_, most)| *most);
        assert!(ratios.iter().zip(most).all(|(ratio, most)| *ratio <= most), "{name}: {ratios:?}");
    }
}
