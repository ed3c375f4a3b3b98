//! Tunings that meet a faulty sensor, a hot plant or a setpoint out of reach, and slow sound ones that look like those.

use super::tests::{built_in, config, request};
use super::*;
use crate::control::{Gains, PidGains};
use crate::device::VirtualDevice;
use crate::engine::{Command, Config, Simulation, Status};
use crate::model::{Plant, Simulator};
use crate::run::{ReasonCode, TuneStatus};
use crate::signal::{Frame, range};
use crate::supervisor::AskedLimits;

/// A bench whose device is changed before each sample, and whose true levels are kept.
struct Tampered<'a> {
    bench: SimulatedBench<'a>,
    tamper: &'a mut dyn FnMut(&mut VirtualDevice),
    levels: Vec<f64>,
}

impl Bench for Tampered<'_> {
    fn send(&mut self, command: Command) -> Result<(), Halt> {
        self.bench.send(command)
    }

    fn next(&mut self) -> Result<Frame, Halt> {
        (self.tamper)(&mut self.bench.simulation.device);
        self.levels.push(self.bench.simulation.device.plant.level());
        self.bench.next()
    }

    fn status(&self) -> Status {
        self.bench.status()
    }

    fn turn_to(&mut self, loop_index: usize) {
        self.bench.turn_to(loop_index);
    }
}

/// Tunes `plant` from `start` with its output off. Gives the lowest and highest true level, with what coasts afterwards.
fn tuned(
    plant: &Plant,
    config: Config,
    start: f64,
    tamper: &mut dyn FnMut(&mut VirtualDevice),
) -> (TuneResult, (f64, f64)) {
    let request = request(plant, &config);
    let mut simulation = Simulation::new(plant, config, 3).unwrap();
    simulation.device.plant.start_at(start, 0.0, 0.0);
    let bench = SimulatedBench::new(simulation, |_| Ok(())).unwrap();
    let mut bench = Tampered { bench, tamper, levels: Vec::new() };
    let result = tune(&mut Experiment::new(&mut bench, Some(4e4), &mut |_| {}), &request);
    for _ in 0..300 {
        bench.bench.simulation.step();
        bench.levels.push(bench.bench.simulation.device.plant.level());
    }
    (result, range(bench.levels))
}

fn hotend() -> Plant {
    Plant {
        num: vec![2.0],
        den: vec![720.0, 184.0, 1.0],
        delay_s: 0.5,
        output_max: Some(255.0),
        noise: 0.08,
        resolution: 0.3,
        sample_s: Some(0.2),
        setpoint: Some(210.0),
        good_avg_error: None,
        good_steady_state_error: None,
        ..built_in("heater")
    }
}

fn limited(plant: &Plant, trip_above: f64) -> Config {
    config(plant, "loopbench").with_limits(AskedLimits { trip_above: Some(trip_above), ..AskedLimits::default() })
}

/// Noise like that of `plant`'s sensor.
fn noise_of(plant: &Plant) -> Simulator {
    Simulator::new(&Plant { offset: 0.0, ..plant.clone() }, 2)
}

#[test]
fn a_sensor_that_falls_off_trips_a_test_as_it_would_a_loop() {
    let strong = Plant { num: vec![4.0], ..hotend() };
    for (plant, falls_at, sinks_s) in
        [(hotend(), 60.0, 15.0), (hotend(), 150.0, 15.0), (hotend(), 120.0, 90.0), (strong, 60.0, 15.0)]
    {
        let (mut reading, mut noise) = (None, noise_of(&plant));
        let mut fall_off = |device: &mut VirtualDevice| {
            reading = reading.or(Some(device.plant.level()).filter(|&level| level > falls_at));
            reading = reading.map(|reading| reading + (plant.offset - reading) * plant.period_s() / sinks_s);
            device.false_reading = reading.map(|reading| reading + noise.measure());
        };
        let (result, (_, hottest)) = tuned(&plant, limited(&plant, 260.0), plant.offset, &mut fall_off);
        assert!(result.status != TuneStatus::Done && result.reason.contains("sensor"), "{}", result.reason);
        assert!(hottest < 260.0, "{:?} from {falls_at}: {hottest}, {}", plant.num, result.reason);
    }
}

#[test]
fn a_reversed_thermocouple_ends_the_test_early_and_is_named() {
    let plant = hotend();
    let mut reverse =
        |device: &mut VirtualDevice| device.false_reading = Some(2.0 * plant.offset - device.plant.measure());
    let (result, (_, hottest)) = tuned(&plant, limited(&plant, 260.0), plant.offset, &mut reverse);
    assert!(result.reason.contains("reversed") && hottest < 80.0, "{hottest}: {}", result.reason);
}

#[test]
fn a_setpoint_out_of_reach_is_given_up_once_the_curve_shows_it() {
    // Full output ends at 21 + 0.6·255 = 174, with a time constant of 180 s.
    let plant = Plant { num: vec![0.6], setpoint: Some(260.0), ..hotend() };
    let (result, _) = tuned(&plant, limited(&plant, 300.0), plant.offset, &mut |_| {});
    assert_eq!(result.reason_code, Some(ReasonCode::Saturated), "{}", result.reason);
    assert!(
        result.plant_time_s < 400.0 && result.reason.contains("sensor"),
        "{} s: {}",
        result.plant_time_s,
        result.reason
    );
}

#[test]
fn a_slow_tail_is_not_taken_for_the_end_of_the_curve() {
    // Half of the rise comes with a lag of 1.5 s, and half with one of 40 s.
    let plant = Plant { num: vec![20.75, 1.0], den: vec![60.0, 41.5, 1.0], setpoint: Some(200.0), ..hotend() };
    let (result, _) = tuned(&plant, limited(&plant, 300.0), plant.offset, &mut |_| {});
    assert!(!result.reason.contains("out of reach"), "{}", result.reason);
}

#[test]
fn a_hot_plant_is_tuned_without_getting_hotter() {
    let plate = Plant { setpoint: Some(100.0), ..built_in("hotplate") };
    let marlin = Plant { pid: Some(PidGains::new(22.2, 1.08, 114.0)), ..hotend() };
    for (plant, dialect, start) in [
        (plate, "loopbench", 250.0),
        (hotend(), "loopbench", 230.0),
        (hotend(), "loopbench", 300.0),
        (marlin, "marlin", 240.0),
    ] {
        let (result, (_, hottest)) = tuned(&plant, config(&plant, dialect), start, &mut |_| {});
        assert!(result.status == TuneStatus::Done && hottest <= start + 0.1, "{start}: {hottest}, {}", result.reason);
    }
}

#[test]
fn a_plant_that_is_cooling_just_under_its_setpoint_is_tuned() {
    let plant = hotend();
    let (result, (_, hottest)) = tuned(&plant, limited(&plant, 260.0), 209.0, &mut |_| {});
    assert!(result.status == TuneStatus::Done && hottest < 214.0, "{hottest}: {}", result.reason);
}

#[test]
fn a_warm_plant_that_cools_too_slowly_to_show_is_not_taken_to_be_reversed() {
    let incubator = Plant {
        num: vec![0.5],
        den: vec![20_000.0, 660.0, 1.0],
        delay_s: 4.0,
        noise: 0.03,
        resolution: 0.1,
        sample_s: Some(1.0),
        output_max: Some(100.0),
        setpoint: Some(37.5),
        ..hotend()
    };
    for start in [29.0, 32.0, 45.0] {
        let (result, (_, hottest)) = tuned(&incubator, limited(&incubator, 48.0), start, &mut |_| {});
        assert!(
            result.status == TuneStatus::Done && hottest <= start.max(38.5),
            "{start}: {hottest}, {}",
            result.reason
        );
    }
}

#[test]
fn a_slow_vat_behind_a_relay_is_no_fault() {
    for (element_s, sample_s) in [(200.0, 10.0), (450.0, 16.0), (300.0, 6.0)] {
        let plant = Plant {
            num: vec![-0.375],
            den: vec![10_000.0 * element_s, 10_000.0 + element_s, 1.0],
            delay_s: 40.0,
            noise: 0.01,
            resolution: 0.0625,
            sample_s: Some(sample_s),
            window_s: 12.0 * sample_s,
            setpoint: Some(12.0),
            ..built_in("peltier")
        };
        let (result, _) = tuned(&plant, config(&plant, "loopbench"), plant.offset, &mut |_| {});
        assert_ne!(result.status, TuneStatus::Tripped, "{element_s}: {}", result.reason);
    }
}

/// `plant` on a device whose own PID is holding its setpoint, as it is found by a program that has just started.
fn found_running(plant: &Plant, limits: AskedLimits) -> SimulatedBench<'static> {
    let config = config(plant, "loopbench").with_location(None).with_limits(limits);
    let mut simulation = Simulation::new(plant, config, 3).unwrap();
    let commands = format!("ARM\nOUT:{}\nSETPOINT:{}\nRUN\n", plant.initial_output, plant.setpoint.unwrap());
    simulation.device.receive(commands.as_bytes(), &mut Vec::new());
    SimulatedBench::new(simulation, |_| Ok(())).unwrap()
}

/// The levels that a tuning of that device went through. Its loop must stay closed.
fn tuned_running(plant: &Plant, trip_limit: f64) -> (TuneResult, (f64, f64)) {
    let limits = AskedLimits { trip_above: Some(trip_limit), trip_below: Some(-trip_limit), ..AskedLimits::default() };
    let (mut bench, mut ignore) = (found_running(plant, limits), |_: &Activity| {});
    let request = TuneRequest { afterwards: Afterwards::Hold, ..request(plant, &config(plant, "loopbench")) };
    let mut experiment = Experiment::new(&mut bench, Some(500.0), &mut ignore);
    let result = tune(&mut experiment, &request);
    assert!(experiment.samples.iter().all(|sample| sample.setpoint.is_finite()), "the loop was opened");
    (result, range(experiment.samples.iter().map(|sample| sample.measurement)))
}

#[test]
fn a_loop_that_balances_on_no_output_stays_closed() {
    let plant = Plant { noise: 0.0, resolution: 0.02, setpoint: Some(0.0), ..Plant::built_in("pendulum").unwrap() };
    let (result, (low, high)) = tuned_running(&plant, 12.0);
    assert!(result.status != TuneStatus::Tripped && low > -4.0 && high < 4.0, "{low} to {high}: {}", result.reason);
}

#[test]
fn a_slow_running_motor_is_never_reversed() {
    for setpoint in [60.0, -60.0, 400.0] {
        let motor =
            Plant { noise: 4.0, resolution: 4.0, setpoint: Some(setpoint), ..Plant::built_in("motor").unwrap() };
        let (result, (low, high)) =
            tuned_running(&Plant { initial_output: motor.output_for(setpoint), ..motor }, 3000.0);
        assert!(low * high > 0.0 && result.status != TuneStatus::Tripped, "{low} to {high}: {}", result.reason);
    }
}

#[test]
fn the_test_of_a_hold_is_the_same_wherever_the_units_put_their_zero() {
    let moves = [0.0, 273.0, -60.0].map(|shift| {
        let heater = built_in("heater");
        let plant = Plant {
            offset: heater.offset + shift,
            setpoint: Some(60.0 + shift),
            initial_output: 32.5,
            pid: Some(PidGains::new(2.0, 0.05, 0.0)),
            ..heater
        };
        let limits = AskedLimits { trip_above: Some(80.0 + shift), ..AskedLimits::default() };
        let (mut bench, mut ignore) = (found_running(&plant, limits), |_: &Activity| {});
        assert_eq!(bench.status().gains, plant.pid.map(Gains::Pid));
        let mut experiment = Experiment::new(&mut bench, Some(100.0), &mut ignore);
        _ = step_test(&mut experiment, plant.setpoint);
        range(experiment.samples.iter().map(|sample| sample.setpoint - 60.0 - shift)).0
    });
    assert!(moves[0] < -1.0 && moves.iter().all(|size| (size - moves[0]).abs() < 0.01), "{moves:?}");
}

#[test]
fn a_position_that_coasts_is_stopped_short_of_its_setpoint() {
    for (name, blocks) in [
        ("a ball on a beam", "num = [60.0]\nden = [0.4, 6.73, 1.0, 0.0]\noutput_min = -20.0\noutput_max = 20.0"),
        (
            "a heavy axis",
            "num = [5.0]\nden = [0.4, 1.0, 0.0]\ndelay_s = 0.02\noutput_min = -255.0\noutput_max = 255.0\n\
          coulomb_friction = 26.0\nstatic_friction = 37.0",
        ),
    ] {
        let plant = Plant::parse(&format!("{blocks}\nsample_s = 0.02\nnoise = 0.05\nsetpoint = 100.0")).unwrap();
        let config = config(&plant, "loopbench");
        let (tuned, _, samples) = super::tests::watch(&plant, config.clone(), &request(&plant, &config), |_| {});
        let (low, high) = range(samples.iter().map(|sample| sample.measurement));
        assert_eq!(tuned.status, TuneStatus::Done, "{name}: {}", tuned.reason);
        assert!(-30.0 < low && high < 130.0, "{name}: from {low} to {high}");
    }
}
