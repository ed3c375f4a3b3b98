//! A sensor that freezes, leaps or glitches, a motor that stalls and a clock that sticks, beside the healthy
//! benches that look most like them.

use super::tests::{Rig, heater, holding, pid, with_room};
use super::*;
use crate::control::Gains;
use crate::device::Fault;
use crate::model::Plant;
use crate::run::EventKind;
use crate::supervisor::{AskedLimits, Trip};

const CLOSERS: [LoopLocation; 2] = [LoopLocation::Host, LoopLocation::Device];

/// Holds 93 on 5 % of its power, so that a little too much output ends far too hot.
fn boiler() -> Plant {
    let (num, den) = (vec![14.0], vec![2000.0 * 14.0, 2014.0, 1.0]);
    Plant { num, den, delay_s: 2.0, sample_s: Some(0.5), resolution: 0.1, ..heater() }
}

fn axis(friction: f64) -> Plant {
    Plant { dead_zone: friction, noise: 0.0, ..Plant::built_in("servo").unwrap() }
}

fn bound_for(setpoint: f64, gains: Gains, location: LoopLocation) -> Config {
    Config { setpoint: Some(setpoint), ..holding("loopbench", location) }.with_gains(Some(gains))
}

impl Rig {
    fn run_until(&mut self, most_s: f64, is_over: impl Fn(&Self) -> bool) -> f64 {
        let began_s = self.sim.time_s();
        while !is_over(self) && self.sim.time_s() < began_s + most_s {
            self.run(self.sim.device.plant.period_s() / 2.0);
        }
        self.sim.time_s() - began_s
    }

    fn truth(&self) -> f64 {
        self.sim.device.plant.clone().measure()
    }

    fn time_to_trip_s(&mut self, most_s: f64) -> f64 {
        self.run_until(most_s, |rig| rig.trip().is_some())
    }
}

#[test]
fn a_frozen_reading_trips_before_the_plant_is_far_beyond_it() {
    let (quiet, coarse) = (boiler(), Plant { resolution: 1.0, noise: 0.0, ..boiler() });
    let noisy = Plant { resolution: 0.0, ..boiler() };
    for (plant, level) in
        [(&quiet, 50.0), (&quiet, 88.0), (&quiet, 92.9), (&coarse, 60.0), (&coarse, 91.5), (&noisy, 93.0)]
    {
        for location in CLOSERS {
            let mut rig = Rig::armed(plant, bound_for(93.0, pid(4.8, 0.05, 9.0), location));
            rig.run_until(3000.0, |rig| rig.frames.last().unwrap().sample.measurement >= level - 1e-9);
            rig.sim.device.fault = Some(Fault::Frozen);
            rig.time_to_trip_s(20_000.0);
            let (trip, truth) = (rig.trip(), rig.truth());
            assert!(
                matches!(trip, Some(Trip::Frozen { .. })) && truth < level + 25.0 + 30.0 * plant.resolution,
                "{level}: {trip:?} at {truth}"
            );
        }
    }
}

#[test]
fn a_reading_that_freezes_in_open_loop_trips_at_any_output() {
    for output in [15.0, 50.0, 100.0] {
        let mut rig = Rig::new(&boiler(), holding("loopbench", LoopLocation::Host));
        [Command::Manual(Some(output)), Command::Arm].into_iter().for_each(|command| rig.sim.command(command).unwrap());
        rig.run_until(3000.0, |rig| rig.truth() > 40.0);
        rig.sim.device.fault = Some(Fault::Frozen);
        rig.time_to_trip_s(3000.0);
        assert!(matches!(rig.trip(), Some(Trip::Frozen { .. })) && rig.truth() < 45.0, "{output}: {}", rig.truth());
    }
}

#[test]
fn a_quiet_sensor_on_a_plant_at_rest_is_not_frozen() {
    for resolution in [0.001, 0.0625, 0.25, 1.0] {
        let plant = Plant { resolution, noise: 0.0, ..heater() };
        for gains in [pid(1.0, 0.0, 0.0), pid(2.4, 0.06, 0.0), pid(0.3, 0.004, 0.0), pid(10.0, 0.4, 25.0)] {
            let mut rig = Rig::armed(&plant, with_room(bound_for(60.3, gains, LoopLocation::Host)));
            for command in [
                Command::Setpoint(60.3),
                Command::Setpoint(40.0),
                Command::Manual(Some(45.0)),
                Command::Manual(Some(47.0)),
                Command::Manual(Some(10.0)),
                Command::Auto,
            ] {
                rig.sim.command(command.clone()).unwrap();
                rig.run(700.0);
                assert_eq!(rig.trip(), None, "{resolution} {gains} {command:?}");
            }
        }
    }
}

#[test]
fn an_error_code_never_enters_the_controller_and_trips() {
    for (code, settled_s) in [(-127.0, 200.0), (85.0, 200.0), (0.0, 200.0), (850.0, 200.0), (0.0, 12.0)] {
        let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Host));
        let output = rig.run(settled_s).sample.output as f32;
        rig.sim.device.false_reading = Some(code);
        let taken_s = rig.run_until(60.0, |rig| rig.sim.device.output() as f32 != output);
        assert!(matches!(rig.trip(), Some(Trip::ImpossibleReading { to, .. }) if to == code), "{:?}", rig.trip());
        assert!(rig.sim.device.output() == 0.0 && taken_s < 2.0, "{code}: {taken_s} s");
    }
}

#[test]
fn a_glitch_is_left_out_and_noted() {
    for (code, lasts_s) in [(-127.0, 0.1), (850.0, 0.1), (85.0, 0.75)] {
        let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Host));
        rig.run(200.0);
        let from = rig.frames.len();
        rig.sim.device.false_reading = Some(code);
        rig.run(lasts_s - 0.01);
        rig.sim.device.false_reading = None;
        rig.run(20.0);
        let outputs = crate::signal::range(rig.frames[from..].iter().map(|frame| frame.sample.output));
        assert!(rig.trip().is_none() && outputs.1 - outputs.0 < 1.0, "{code}: {outputs:?} {:?}", rig.trip());
        assert!(rig.texts_of(EventKind::Guardrail)[0].contains(&code.to_string()));
    }
}

#[test]
fn real_steps_of_a_plant_with_no_lag_do_not_trip() {
    for (noise, delay_s) in [(0.0, 0.0), (0.0, 3.0), (0.03, 3.0)] {
        let mut rig = Rig::new(
            &Plant { den: vec![0.01, 1.0], delay_s, noise, ..heater() },
            with_room(holding("loopbench", LoopLocation::Host)),
        );
        [Command::Manual(None), Command::Arm].into_iter().for_each(|command| rig.sim.command(command).unwrap());
        for output in [0.0, 6.0, 60.0, 0.0, 1.0, 55.0] {
            rig.sim.command(Command::Manual(Some(output))).unwrap();
            let level = rig.run(10.0).sample.measurement;
            assert!(rig.trip().is_none() && (level - 21.0 - 1.2 * output).abs() < 0.2, "{output}: {:?}", rig.trip());
        }
    }
}

#[test]
fn a_stalled_motor_trips_within_seconds() {
    for (gains, moves_s) in [(pid(0.16, 0.0, 0.004), 0.0), (pid(0.1, 0.0, 0.004), 0.06), (pid(0.3, 1.0, 0.01), 0.06)] {
        let mut rig = Rig::armed(&axis(0.5), bound_for(90.0, gains, LoopLocation::Host));
        rig.run(moves_s);
        rig.sim.device.fault = Some(Fault::Dead);
        let taken_s = rig.time_to_trip_s(100.0);
        assert!(matches!(rig.trip(), Some(Trip::Stalled { .. } | Trip::NoProgress(_))) && taken_s < 7.0, "{taken_s} s");
    }
}

#[test]
fn a_jam_trips_though_the_sensor_is_noisy() {
    for moves_s in [0.0, 0.12] {
        let plant = Plant { noise: 0.1, ..axis(0.5) };
        let mut rig = Rig::armed(&plant, bound_for(90.0, pid(0.12, 0.0, 0.0), LoopLocation::Host));
        let jammed_at = rig.run(moves_s).sample.measurement;
        let mut sensor = crate::model::Simulator::new(&Plant { offset: jammed_at, ..plant }, 2);
        for _ in 0..1200 {
            rig.sim.device.false_reading = Some(sensor.measure());
            rig.run(0.001);
        }
        assert!(matches!(rig.trip(), Some(Trip::Stalled { .. })), "{moves_s}: {:?}", rig.trip());
    }
}

#[test]
fn an_axis_that_friction_holds_at_its_setpoint_is_not_stalled() {
    let mut rig = Rig::armed(&axis(2.0), bound_for(90.0, pid(0.8, 2.0, 0.03), LoopLocation::Host));
    for load in [0.0, -6.0, 3.0] {
        rig.sim.device.plant.load = load;
        let error = rig.run(40.0).sample.error();
        assert!(rig.trip().is_none() && error.abs() < 3.0, "{load}: {error} {:?}", rig.trip());
    }
}

#[test]
fn a_pump_may_cross_its_dead_zone() {
    let pump = Plant { dead_zone: 30.0, ..heater() };
    let mut rig = Rig::armed(&pump, bound_for(60.0, pid(0.2, 0.004, 0.0), LoopLocation::Host));
    assert!((rig.run(2000.0).sample.measurement - 60.0).abs() < 0.5, "{:?}", rig.trip());
}

#[test]
fn the_counts_of_a_slow_motors_encoder_are_no_oscillation() {
    let motor = Plant { resolution: 45.0, noise: 15.0, ..Plant::built_in("motor").unwrap() };
    for setpoint in [40.0, 100.0] {
        let mut rig = Rig::armed(&motor, with_room(bound_for(setpoint, pid(0.005, 0.03, 0.0), LoopLocation::Host)));
        rig.run(60.0);
        assert_eq!(rig.trip(), None, "{setpoint}");
    }
}

#[test]
fn a_device_clock_that_sticks_or_crawls_trips_and_one_that_races_does_not() {
    for (rate, within_s) in [(0.0, Some(4.2)), (0.1, Some(4.2)), (0.25, Some(121.0)), (0.9, None), (3.0, None)] {
        let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Device));
        rig.run(1.0);
        rig.sim.device.clock_rate = rate;
        rig.run(within_s.unwrap_or(200.0));
        assert_eq!(matches!(rig.trip(), Some(Trip::Clock { .. })), within_s.is_some(), "{rate}: {:?}", rig.trip());
    }
}

#[test]
fn open_loop_needs_a_setpoint_or_a_limit_and_always_has_a_top() {
    let armed = |setpoint, limits| {
        let mut rig =
            Rig::new(&heater(), Config { setpoint, ..holding("loopbench", LoopLocation::Host) }.with_limits(limits));
        rig.sim.command(Command::Manual(Some(50.0))).unwrap();
        rig.sim.command(Command::Arm).map(|()| rig.sim.status().trip_limits.above.unwrap().round())
    };
    assert!(armed(None, AskedLimits::default()).unwrap_err().contains("--trip-above"));
    assert_eq!(armed(None, AskedLimits { trip_above: Some(70.0), ..AskedLimits::default() }), Ok(70.0));
    assert_eq!([Some(33.0), Some(11.0)].map(|setpoint| armed(setpoint, AskedLimits::default())), [Ok(36.0), Ok(31.0)]);
}

#[test]
fn a_sketch_that_cannot_be_stopped_by_its_setpoint_loses_its_gains() {
    for code in [-127.0, 0.0] {
        let mut rig = Rig::armed(&heater(), bound_for_sketch());
        rig.run(100.0);
        rig.sim.device.false_reading = Some(code);
        rig.run(5.0);
        assert!(rig.sim.device.output() < 0.001 && rig.sim.status().failed_stop().is_some(), "{code}");
    }
}

fn bound_for_sketch() -> Config {
    holding("tuner", LoopLocation::Device).with_gains(Some(pid(2.4, 0.4, 0.0)))
}

#[test]
fn a_sensor_that_is_still_at_fault_cannot_be_armed() {
    let mut rig = Rig::new(&heater(), holding("loopbench", LoopLocation::Host));
    for (code, is_armed_first) in [(-127.0, false), (85.0, true)] {
        if is_armed_first {
            rig.sim.command(Command::Arm).unwrap();
            rig.run(200.0);
        }
        rig.sim.device.false_reading = Some(code);
        rig.run(5.0);
        assert!(rig.sim.command(Command::Arm).unwrap_err().contains(&format!("stands at {code}")));
        rig.sim.device.false_reading = None;
        rig.run(5.0);
    }
}

#[test]
fn a_sensor_that_sticks_and_keeps_its_noise_trips_though_d_shakes_the_output() {
    let mut rig = Rig::armed(&heater(), bound_for(60.0, pid(10.0, 0.5, 30.0), LoopLocation::Device));
    rig.run(200.0);
    let mut sensor = crate::model::Simulator::new(&Plant { offset: 59.4, ..heater() }, 2);
    for _ in 0..1500 {
        rig.sim.device.false_reading = Some(sensor.measure());
        rig.run(0.05);
    }
    assert!(matches!(rig.trip(), Some(Trip::Stuck { .. })), "{:?}", rig.trip());
}

#[test]
fn a_sensor_that_sticks_just_under_the_setpoint_and_keeps_its_noise_trips() {
    for (short_by, location) in [0.07, 0.2, 0.6].into_iter().flat_map(|by| CLOSERS.map(|location| (by, location))) {
        let mut rig = Rig::armed(&boiler(), bound_for(93.0, pid(4.8, 0.05, 9.0), location));
        rig.run(1200.0);
        let mut sensor = crate::model::Simulator::new(&Plant { offset: 93.0 - short_by, ..boiler() }, 2);
        while rig.trip().is_none() && rig.truth() < 125.0 {
            rig.sim.device.false_reading = Some(sensor.measure());
            rig.run(0.25);
        }
        assert!(rig.trip().is_some_and(|trip| trip.may_be_the_sensor()), "{short_by}: {:?}", rig.trip());
    }
}

#[test]
fn a_load_that_comes_at_once_or_by_degrees_is_no_stuck_sensor() {
    for (load, over_s) in [(-4.0, 1.0), (-30.0, 1.0), (-4.0, 300.0), (-6.0, 8000.0)] {
        let mut rig = Rig::armed(&boiler(), bound_for(93.0, pid(4.8, 0.05, 9.0), LoopLocation::Host));
        rig.run(1200.0);
        for second in 0..8000 {
            rig.sim.device.plant.load = load * (f64::from(second) / over_s).min(1.0);
            rig.run(0.9);
        }
        assert_eq!(rig.trip(), None, "{load} over {over_s} s");
    }
}
