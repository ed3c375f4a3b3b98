use super::*;
use crate::control::{ControlLaw, FirmwarePid, OutputLimits, PidGains};
use crate::design::{Problem, margins};
use crate::model::{Plant, Transfer};
use crate::signal::Sample;

/// Marlin's loop runs six times for each row of this log.
#[test]
fn a_slow_log_of_a_fast_loop_gives_the_fast_loops_margins() {
    let (plant, gains) = (Transfer::new(&[2.0], &[120.0, 62.0, 1.0], 1.0), PidGains::new(8.0, 0.4, 20.0));
    let (period_s, limits) = (0.164, OutputLimits::new(0.0, 255.0).unwrap());
    let mut pid = FirmwarePid::new(ControlLaw::MARLIN, gains, limits).unwrap();
    let (mut running, mut measurement) = (plant.sampled(period_s), 100.0);
    pid.settle(measurement, 40.0);
    let step = |k: usize| {
        let setpoint = 100.0 + [0.004, 0.02, 0.07].map(|rate| (rate * k as f64).sin()).iter().sum::<f64>();
        let output = pid.update(setpoint, measurement, period_s);
        let sample = Sample { time_s: k as f64 * period_s, setpoint, measurement, output };
        measurement = 100.0 + running.step(output - 40.0);
        sample
    };
    let fast: Vec<_> = (0..2800).map(step).collect();
    let log = Log { samples: fast.into_iter().step_by(6).collect(), ..Log::default() };
    let evidence = Evidence { samples: &log.samples, notes: &[], recovered: None };
    let model = Model::fitted(&fit(&log)).unwrap();
    let posed = evidence.pose(&model, Asked { law: Some(ControlLaw::MARLIN), ..Asked::default() }).problem;
    let truth = Problem::of(&Plant::of(&plant, 20.0)).under(ControlLaw::MARLIN);
    let [found, truth] = [&posed, &truth].map(|problem| margins(problem, Gains::Pid(gains)));
    assert_eq!(posed.period_s, Some(period_s));
    assert!((found.gain_margin / truth.gain_margin - 1.0).abs() < 0.03, "{found:?}, not {truth:?}, {posed:?}");
}

#[test]
fn a_setpoint_that_nothing_followed_is_no_step_to_design_for() {
    let plant = Plant::of(&Transfer::new(&[1.0], &[10.0, 1.0], 0.0), 20.0);
    let step_for = |setpoint| {
        let row =
            |time_s: f64| Sample { time_s, setpoint, measurement: 50.0 - 30.0 * (-time_s / 10.0).exp(), output: 30.0 };
        let log = Log { samples: (0..400).map(|k| row(f64::from(k) / 4.0)).collect(), ..Log::default() };
        let model = Model::given(plant.clone());
        Evidence { samples: &log.samples, notes: &[], recovered: None }.pose(&model, Asked::default()).problem.step
    };
    assert_eq!([50.0, 25.0].map(|setpoint| step_for(setpoint).unwrap().1), [50.0, 42.5]);
}
