//! Blind tunings of a seeded set of awkward plants.

use super::*;
use crate::bench::SimulatedBench;
use crate::control::{Gains, PidGains};
use crate::design::{self, Form, Goal, Problem};
use crate::engine::{Config, Event, Note};
use crate::plant::PlantSpec;
use crate::safety::AskedLimits;
use crate::sim::{Fault, Simulation, blind};

pub fn brief(spec: &PlantSpec, config: &Config) -> Brief {
    let rules = config.rules.clone();
    Brief { wish: Wish::default(), rules, setpoint: spec.setpoint, max_rounds: 30, afterwards: Afterwards::Stop }
}

/// Under the supervisor that a real device gets.
pub fn config(spec: &PlantSpec, dialect: &str) -> Config {
    Config {
        real: true,
        ..blind(Config { dialect: crate::protocol::find(dialect).unwrap(), ..Config::default() }, spec)
    }
}

pub fn run(spec: &PlantSpec, config: Config, brief: &Brief, fault: Option<Fault>) -> (Tuned, Status) {
    let mut bench = SimulatedBench::new(Simulation::new(spec, config, 3).unwrap(), |_| Ok(())).unwrap();
    bench.simulation.device.fault = fault;
    let tuned = tune(&mut Lab::new(&mut bench, Some(1e6), &mut |_| {}), brief);
    (tuned, bench.close())
}

fn built_in(name: &str) -> PlantSpec {
    PlantSpec { pid: None, ..PlantSpec::built_in(name).unwrap() }
}

#[track_caller]
fn assert_tunes(name: &str, spec: &PlantSpec, wish: Wish) -> Tuned {
    let config = config(spec, "loopbench");
    let (tuned, status) = run(spec, config.clone(), &Brief { wish, ..brief(spec, &config) }, None);
    assert_eq!(tuned.status, Ending::Done, "{name}: {}", tuned.reason);
    let ms = design::margins(&Problem::of(spec), tuned.gains.unwrap()).ms;
    assert!(ms <= 1.8 && !status.is_armed(), "{name}: Ms {ms}");
    assert!(tuned.gains.unwrap().pid().is_none_or(|pid| status.device_gains == Some(pid)), "{name}");
    tuned
}

#[test]
fn every_built_in_plant_is_tuned() {
    for (name, _) in crate::plant::BUILT_IN {
        let tuned = assert_tunes(name, &built_in(name), Wish::default());
        assert!(tuned.metrics.unwrap().overshoot.unwrap() <= 1.0, "{name}");
    }
}

#[test]
fn awkward_plants_are_tuned() {
    let heater = built_in("heater");
    for (name, spec) in [
        ("slow to cool", PlantSpec { cooling_ratio: Some(3.0), ..heater.clone() }),
        ("drifting", PlantSpec { drift_per_s: 0.005, ..heater.clone() }),
        ("warm", PlantSpec { initial_output: 20.0, ..heater.clone() }),
        ("already there", PlantSpec { initial_output: 32.5, ..heater.clone() }),
        ("too hot", PlantSpec { initial_output: 60.0, ..heater.clone() }),
        ("coarse", PlantSpec { resolution: 0.25, ..heater.clone() }),
        ("all dead time", PlantSpec { den: vec![0.3, 1.0], delay_s: 3.0, ..heater.clone() }),
        (
            "inverse response",
            PlantSpec { num: vec![-2.4, 1.2], den: vec![27.0, 27.0, 9.0, 1.0], delay_s: 0.0, ..heater.clone() },
        ),
        ("resonant", PlantSpec { den: vec![4.0, 0.8, 1.0], delay_s: 0.3, ..heater.clone() }),
        ("wired backwards", PlantSpec { num: vec![-260.0], ..built_in("motor") }),
        ("sticky", PlantSpec { friction: 3.0, ..built_in("motor") }),
    ] {
        assert_tunes(name, &spec, Wish::default());
    }
}

#[test]
fn a_plant_that_integrates_is_tuned_without_a_setpoint_weight() {
    let tuned = assert_tunes("servo", &built_in("servo"), Wish { no_weight: true, ..Wish::default() });
    assert_eq!(tuned.gains.unwrap().pid().unwrap().b, 1.0);
}

#[test]
fn an_adrc_and_a_load_goal_are_tuned() {
    assert_tunes("adrc", &built_in("heater"), Wish { controller: Form::Adrc, ..Wish::default() });
    assert_tunes("load", &built_in("latency"), Wish { goal: Goal::Load, ..Wish::default() });
}

fn sketch() -> PlantSpec {
    let pid = Some(PidGains::new(1.0, 0.1, 0.05));
    let (num, den) = (vec![1.0 / 60.0], vec![2.5, 1.0]);
    PlantSpec {
        num,
        den,
        offset: 20.0,
        noise: 0.01,
        output_min: Some(0.0),
        output_max: Some(6000.0),
        sample_s: Some(0.05),
        setpoint: Some(80.0),
        pid,
        ..PlantSpec::default()
    }
}

#[test]
fn a_device_with_no_manual_mode_is_tuned_for_its_own_law() {
    let (spec, config) = (sketch(), config(&sketch(), "tuner"));
    let (tuned, status) = run(&spec, config.clone(), &brief(&spec, &config), None);
    // Holding 80 takes 3600, and the sketch's integral stops at 100·i.
    assert!(tuned.status == Ending::Done && status.device_gains.unwrap().i >= 36.0, "{}", tuned.reason);
}

#[test]
fn a_failure_is_named_and_the_old_gains_come_back() {
    let (spec, config) = (sketch(), config(&sketch(), "tuner"));
    let (tuned, status) = run(&spec, config.clone(), &Brief { max_rounds: 1, ..brief(&spec, &config) }, None);
    assert_eq!((tuned.status, tuned.reason_code), (Ending::NotConverged, Some(ReasonCode::Budget)));
    assert!(status.restored.unwrap().contains("old gains again") && status.device_gains.unwrap().p == 1.0);

    let heater = built_in("heater");
    let config = self::config(&heater, "loopbench");
    let far = Brief { setpoint: Some(170.0), ..brief(&heater, &config) };
    assert_eq!(run(&heater, config.clone(), &far, None).0.reason_code, Some(ReasonCode::Saturated));
    assert_eq!(run(&heater, config.clone(), &brief(&heater, &config), Some(Fault::Dead)).0.status, Ending::Tripped);
}

#[test]
fn the_test_keeps_inside_a_tight_limit() {
    let spec = PlantSpec { setpoint: Some(26.0), ..built_in("heater") };
    let limits = AskedLimits { trip_above: Some(28.0), ..AskedLimits::default() };
    let config = Config { limits, ..config(&spec, "loopbench") };
    let (tuned, _) = run(&spec, config.clone(), &brief(&spec, &config), None);
    assert_eq!(tuned.status, Ending::Done, "{}", tuned.reason);
}

#[test]
fn good_old_gains_are_measured_too() {
    let first = assert_tunes("heater", &built_in("heater"), Wish::default());
    let spec = PlantSpec { pid: first.gains.as_ref().and_then(Gains::pid), noise: 0.031, ..built_in("heater") };
    let config = Config { gains: first.gains, ..config(&spec, "loopbench") };
    let (second, _) = run(&spec, config.clone(), &brief(&spec, &config), None);
    assert!(second.status == Ending::Done && second.before.as_ref().unwrap().contains("measured too"), "{second:?}");
}

fn by_rounds(spec: &PlantSpec, advisor: Option<Advisor>) -> (Tuned, Vec<Note>) {
    let (config, mut notes) = (config(spec, "loopbench"), Vec::new());
    let brief = brief(spec, &config);
    let keep = |event: &Event| {
        notes.extend(if let Event::Note(note) = event { Some((**note).clone()) } else { None });
        Ok(())
    };
    let mut bench = SimulatedBench::new(Simulation::new(spec, config, 3).unwrap(), keep).unwrap();
    let tuned = tune_by_rounds(&mut Lab::new(&mut bench, Some(1e6), &mut |_| {}), &brief, advisor);
    bench.close();
    (tuned, notes)
}

#[test]
fn rounds_finish_under_the_supervisor_and_their_traces_audit_clean() {
    let backwards = PlantSpec { num: vec![-45.0], ..built_in("servo") };
    for spec in crate::plant::BUILT_IN.iter().map(|(name, _)| built_in(name)).chain([backwards]) {
        let (tuned, notes) = by_rounds(&spec, None);
        assert!(tuned.status == Ending::Done && tuned.rounds.len() <= 15, "{:?}: {}", spec.num, tuned.reason);
        let audit = audit(&notes);
        assert_eq!(
            (audit.rounds, audit.decisions + 1, audit.differences),
            (tuned.rounds.len(), tuned.rounds.len(), vec![])
        );
    }
}

#[test]
fn a_heater_is_not_driven_to_reach_a_setpoint_below_ambient() {
    let (tuned, _) = by_rounds(&PlantSpec { setpoint: Some(10.0), ..built_in("heater") }, None);
    assert_eq!(tuned.reason_code, Some(ReasonCode::Saturated), "{}", tuned.reason);
}

#[test]
fn stored_traces_still_give_the_same_decisions() {
    for text in [
        include_str!("../../tests/fixtures/traces/staged-v1.events.jsonl"),
        include_str!("../../tests/fixtures/traces/advised-v1.events.jsonl"),
        include_str!("../../tests/fixtures/traces/model-v1.events.jsonl"),
    ] {
        let trace = crate::record::Trace::parse(text);
        let found = audit(&trace.notes);
        assert!(trace.warning.is_none() && found.rounds >= 3 && found.differences.is_empty(), "{found:?}");
        let forged = crate::record::Trace::parse(&text.replacen("\"good_enough\":true", "\"good_enough\":false", 1));
        assert_eq!(audit(&forged.notes).differences.len(), 1);
    }
}

/// Runs `experiment` on the heater from rest under `initial_output`, and gives its status at the end.
fn on_heater(initial_output: f64, experiment: impl FnOnce(&mut Lab, Brief)) -> Status {
    let spec = PlantSpec { initial_output, ..PlantSpec::built_in("heater").unwrap() };
    let config = Config { closer: Some(Closer::Device), ..config(&spec, "loopbench") };
    let mut bench = SimulatedBench::new(Simulation::new(&spec, config.clone(), 3).unwrap(), |_| Ok(())).unwrap();
    experiment(&mut Lab::new(&mut bench, Some(1e6), &mut |_| {}), brief(&spec, &config));
    bench.status()
}

#[test]
fn the_limits_shown_stay_in_force_and_always_have_a_top() {
    for initial_output in [0.0, 31.0, 32.5, 39.0, 60.0] {
        on_heater(initial_output, |lab, brief| {
            let shown = lab.status().test_band(brief.setpoint);
            lab.send(Command::Pin(shown)).unwrap();
            // The user takes a while to answer, and the heater cools meanwhile.
            lab.wait(if initial_output == 31.0 { 30.0 } else { 0.0 }).unwrap();
            let tuned = tune(lab, &Brief { afterwards: Afterwards::Hold, ..brief });
            assert_eq!(tuned.status, Ending::Done, "{initial_output}: {}", tuned.reason);
            assert!(shown.above.is_some() && lab.status().envelope.above == shown.above, "{initial_output}");
        });
    }
}

#[test]
fn rounds_leave_a_device_running_at_its_setpoint() {
    // Either leg may be the last, so there are several starts.
    for initial_output in [0.0, 10.0, 60.0] {
        let status = on_heater(initial_output, |lab, brief| {
            let brief = Brief { afterwards: Afterwards::Release, ..brief };
            assert!(brief.plan_of_rounds(&lab.status()).concat().contains("LEAVE THE DEVICE RUNNING"));
            assert_eq!(tune_by_rounds(lab, &brief, None).status, Ending::Done);
        });
        let level = status.last.unwrap().sample.measurement;
        assert!(status.released && status.setpoint == Some(60.0) && (level - 60.0).abs() < 0.5, "{level}");
    }
}

/// A hotend under Marlin's stock gains, from rest under `initial_output`.
fn hotend(gain: f64, lags_s: [f64; 2], initial_output: f64) -> PlantSpec {
    let (den, pid) = (vec![lags_s[0] * lags_s[1], lags_s[0] + lags_s[1], 1.0], Some(PidGains::new(22.2, 1.08, 114.0)));
    let bench =
        PlantSpec { output_max: Some(255.0), sample_s: Some(0.16), setpoint: Some(210.0), ..built_in("heater") };
    PlantSpec { num: vec![gain], den, pid, initial_output, ..bench }
}

#[test]
fn a_hotend_is_tuned_from_outside_the_band_in_which_its_pid_runs() {
    let tuned = |spec: PlantSpec| {
        let config = config(&spec, "marlin");
        run(&spec, config.clone(), &brief(&spec, &config), None).0
    };
    for initial_output in [0.0, 82.0] {
        let spec = hotend(2.3, [245.0, 4.5], initial_output);
        let Tuned { status, metrics, plant_time_s, reason, gains, .. } = tuned(spec.clone());
        assert!(status == Ending::Done && plant_time_s < 2500.0, "{plant_time_s} s: {reason}");
        assert!(metrics.unwrap().settling_time_s.unwrap() < 245.0, "{reason}");
        let small = Problem { step: Some((210.0, 215.0)), ..Problem::of(&spec).under(crate::control::Law::MARLIN) };
        assert!(design::assess(&small, gains.unwrap()).predicted.overshoot.unwrap() < 5.0, "{gains:?}");
    }
    let stalls = tuned(hotend(1.1, [70.0, 7.0], 0.0));
    assert!(
        stalls.reason_code == Some(ReasonCode::IntegratorClamp) && stalls.plant_time_s < 300.0,
        "{}",
        stalls.reason
    );
}

#[test]
fn a_loop_that_is_still_climbing_is_let_rest_before_the_test() {
    for (p, i) in [(12.0, 0.5), (1.8, 0.04)] {
        on_heater(0.0, |lab, brief| {
            let gains = Command::Gains(Gains::Pid(PidGains::new(p, i, 0.0)), None);
            [gains, Command::Arm].into_iter().for_each(|command| lab.send(command).unwrap());
            lab.wait(8.0).unwrap();
            let tuned = tune(lab, &brief);
            let hottest = crate::sample::range(lab.samples.iter().map(|sample| sample.measurement)).1;
            assert!(tuned.status == Ending::Done && hottest < 62.0, "P {p}, {hottest}: {}", tuned.reason);
        });
    }
}

#[test]
fn gains_for_another_firmware_never_reach_the_device() {
    let spec = PlantSpec::built_in("heater").unwrap();
    let config = Config { closer: None, ..config(&spec, "loopbench") };
    let wish = Wish { to: Some(crate::export::Target::Esphome), ..Wish::default() };
    let (tuned, status) = run(&spec, config.clone(), &Brief { wish, ..brief(&spec, &config) }, None);
    assert_eq!(tuned.status, Ending::Done, "{}", tuned.reason);
    assert_eq!((status.device_gains, status.gains, status.host_law), (spec.pid, spec.pid.map(Gains::Pid), None));
    assert!(!status.is_armed());
}
