//! Each fault trips the supervisor and leaves the output off; ordinary trouble does not.

use super::tests::{Rig, heater, holding, pid};
use super::*;
use crate::control::Gains;
use crate::device::Fault;
use crate::engine::{GainState, StopState};
use crate::model::Plant;
use crate::run::EventKind;
use crate::supervisor::{AskedLimits, Budget, Fallback, Trip};

const CLOSERS: [LoopLocation; 2] = [LoopLocation::Host, LoopLocation::Device];

fn limited(limits: AskedLimits) -> Config {
    holding("loopbench", LoopLocation::Host).with_limits(limits)
}

#[track_caller]
fn assert_trips(rig: &mut Rig, within_s: f64, expected: fn(&Trip) -> bool) {
    assert_eq!(rig.trip(), None, "it tripped too early");
    rig.run(within_s);
    assert!(rig.trip().as_ref().is_some_and(expected), "{:?}", rig.trip());
    rig.run(10.0);
    assert_eq!(rig.sim.device.output(), 0.0);
    assert!(rig.trip().is_some(), "a trip must latch");
}

#[test]
fn faults_while_holding_trip() {
    type Case = (Fault, f64, fn(&Trip) -> bool);
    let cases: [Case; 5] = [
        (Fault::Nan, 0.1, |trip| *trip == Trip::NotFinite),
        (Fault::Silent, 0.7, |trip| matches!(trip, Trip::Stale(_))),
        (Fault::Reboot, 0.3, |trip| matches!(trip, Trip::Reboot | Trip::DeviceStopped)),
        (Fault::Detach, 2.0, |trip| matches!(trip, Trip::ImpossibleReading { .. })),
        (Fault::Dead, 130.0, |trip| matches!(trip, Trip::NoProgress(_) | Trip::NoResponse(_))),
    ];
    for (location, (fault, within_s, expected)) in
        CLOSERS.into_iter().flat_map(|location| cases.map(|case| (location, case)))
    {
        let mut rig = Rig::armed(&heater(), holding("loopbench", location));
        rig.run(200.0);
        rig.sim.device.fault = Some(fault);
        assert_trips(&mut rig, within_s, expected);
    }
}

#[test]
fn a_dead_heater_trips_even_if_the_output_never_saturates() {
    // Each gets the heat of a minute at full power: P alone gives 19.5 %.
    for (manual, due_s) in [(None, 308.0), (Some(30.0), 200.0)] {
        let mut rig =
            Rig::armed(&heater(), holding("loopbench", LoopLocation::Host).with_gains(Some(pid(0.5, 0.0, 0.0))));
        manual.into_iter().for_each(|output| rig.sim.command(Command::Manual(Some(output))).unwrap());
        rig.sim.device.fault = Some(Fault::Dead);
        rig.run(due_s - 5.0);
        assert_trips(&mut rig, 10.0, |trip| matches!(trip, Trip::NoResponse(_)));
    }
}

#[test]
fn the_default_limit_of_a_one_way_output_is_a_quarter_step_beyond_the_setpoint() {
    let mut rig = Rig::armed(&heater(), Config { setpoint: Some(31.0), ..holding("loopbench", LoopLocation::Host) });
    assert!((rig.sim.status().trip_limits.above.unwrap() - 33.5).abs() < 0.2);
    rig.sim.device.plant.load = 40.0;
    assert_trips(&mut rig, 60.0, |trip| matches!(trip, Trip::Above { .. }));

    let peltier = Plant::built_in("peltier").unwrap();
    let rig = Rig::new(&peltier, Config { setpoint: Some(13.0), ..holding("loopbench", LoopLocation::Host) });
    let trip_limits = rig.sim.status().trip_limits;
    assert!(trip_limits.above.is_none() && (trip_limits.below.unwrap() - 10.5).abs() < 0.2);
}

#[test]
fn a_hold_with_no_scale_asks_for_a_limit_wherever_the_units_put_their_zero() {
    for level in [37.5, 310.65, 30600.0, 0.0] {
        let config = Config { setpoint: Some(level), ..holding("loopbench", LoopLocation::Host) };
        let mut rig = Rig::new(&Plant { offset: level, ..heater() }, config);
        assert!(rig.sim.command(Command::Arm).unwrap_err().contains("--trip-above"), "{level}");
    }
}

#[test]
fn an_axis_held_at_zero_with_the_wrong_sign_goes_no_farther_than_its_one_limit_lies() {
    let limits = AskedLimits { trip_above: Some(90.0), ..AskedLimits::default() };
    let config = Config { setpoint: Some(0.0), ..limited(limits) }.with_gains(Some(pid(-0.5, -0.5, 0.0)));
    let mut rig = Rig::armed(&Plant::built_in("servo").unwrap(), config);
    rig.sim.device.plant.load = -2.0;
    assert_trips(&mut rig, 3.0, |trip| matches!(trip, Trip::WrongWay(level) if *level > -100.0));
}

#[test]
fn a_reading_that_turns_back_under_part_of_the_output_trips_a_test() {
    let mut rig = Rig::new(&heater(), holding("loopbench", LoopLocation::Host));
    let commands = [Command::Manual(Some(40.0)), Command::Arm, Command::Expect(Some(1.0))];
    commands.into_iter().for_each(|command| rig.sim.command(command).unwrap());
    let level = rig.run(30.0).sample.measurement;
    for step in 0..600 {
        rig.sim.device.false_reading = Some(21.0 + (level - 21.0) * (-f64::from(step) / 900.0).exp());
        rig.run(0.05);
    }
    assert!(matches!(rig.trip(), Some(Trip::Retreat(_))), "{:?}", rig.trip());
}

#[test]
fn given_limits_trip() {
    let mut rig = Rig::armed(&heater(), limited(AskedLimits { trip_below: Some(20.0), ..AskedLimits::default() }));
    rig.sim.device.plant.load = -150.0;
    assert_trips(&mut rig, 10.0, |trip| matches!(trip, Trip::Below { .. }));

    let mut rig = Rig::armed(&heater(), limited(AskedLimits { max_jump: Some(2.0), ..AskedLimits::default() }));
    rig.run(100.0);
    rig.sim.device.fault = Some(Fault::Detach);
    assert_trips(&mut rig, 0.1, |trip| matches!(trip, Trip::Jump { .. }));
}

#[test]
fn a_motor_wired_backwards_trips() {
    let motor = Plant::built_in("motor").unwrap();
    let config = Config { setpoint: Some(500.0), ..holding("loopbench", LoopLocation::Host) }
        .with_gains(motor.pid.map(Gains::Pid));
    let mut rig = Rig::armed(&Plant { num: vec![-260.0], ..motor }, config);
    assert_trips(&mut rig, 1.0, |trip| matches!(trip, Trip::WrongWay(_)));
}

#[test]
fn oscillation_trips_whether_it_grows_or_is_railed() {
    let servo = Plant::built_in("servo").unwrap();
    let wide = AskedLimits { trip_above: Some(1e4), ..AskedLimits::default() };
    for gains in [pid(0.2, 3.6, 0.0), pid(40.0, 400.0, 0.0)] {
        let mut rig = Rig::armed(&servo, Config { setpoint: Some(10.0), ..limited(wide) }.with_gains(Some(gains)));
        assert_trips(&mut rig, 8.0, |trip| matches!(trip, Trip::Oscillation(_)));
    }
}

#[test]
fn ignored_gains_stay_pending_and_then_trip() {
    let mut rig = Rig::new(&heater(), holding("tuner", LoopLocation::Device).with_gains(Some(pid(7.0, 0.5, 0.0))));
    rig.sim.device.fault = Some(Fault::Deaf);
    rig.sim.command(Command::Arm).unwrap();
    rig.run(1.0);
    assert_eq!(rig.sim.status().gain_state, GainState::Pending);
    assert_trips(&mut rig, 2.0, |trip| matches!(trip, Trip::Unconfirmed(_)));
}

#[test]
fn a_stop_that_is_not_answered_is_called_unconfirmed() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Host));
    rig.run(5.0);
    rig.sim.device.fault = Some(Fault::Silent);
    rig.run(5.0);
    assert_eq!(rig.sim.status().stop, StopState::Unconfirmed);
}

#[test]
fn a_fault_message_trips() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Device));
    rig.run(5.0);
    rig.sim.station.receive(0, rig.sim.time_s(), b"# FAULT: over \x1b[31mcurrent\n");
    assert_eq!(rig.trip(), Some(Trip::Fault("over \u{fffd}[31mcurrent".into())));
}

#[test]
fn after_an_unplug_the_gap_is_marked_and_the_owed_stop_is_sent() {
    let mut rig = Rig::armed(&heater(), holding("tuner", LoopLocation::Device));
    rig.run(5.0);
    rig.sim.station.link_lost(0, "unplugged");
    assert!(rig.sim.status().stop_report().unwrap().contains("MAY STILL BE ON") && rig.sim.device.output() > 0.0);
    rig.sim.station.reconnected(0);
    rig.run(2.0);
    let status = rig.sim.status();
    assert_eq!((status.is_armed(), status.stop, rig.sim.device.output()), (false, StopState::Confirmed, 0.0));
    assert_eq!(status.device_gains, Some(pid(2.4, 0.06, 0.0)));
    assert_eq!(rig.frames.iter().filter(|frame| frame.sample.measurement.is_nan()).count(), 1);
    assert!(rig.frames.windows(2).all(|pair| pair[1].sample.time_s > pair[0].sample.time_s));
}

#[test]
fn loads_line_noise_and_slow_plants_do_not_trip() {
    let kiln = Plant {
        den: vec![3000.0 * 20.0, 3020.0, 1.0],
        num: vec![3.0],
        delay_s: 10.0,
        sample_s: Some(1.0),
        resolution: 0.25,
        noise: 0.1,
        ..heater()
    };
    for (plant, gains) in
        [(heater(), pid(2.4, 0.06, 0.0)), (heater(), pid(1.0, 0.0, 0.0)), (kiln, pid(12.0, 0.03, 0.0))]
    {
        for location in CLOSERS {
            let mut rig = Rig::armed(&plant, holding("loopbench", location).with_gains(Some(gains)));
            rig.sim.device.fault = Some(Fault::Garbage);
            for load in [0.0, -15.0, 10.0] {
                rig.sim.device.plant.load = load;
                rig.run(3000.0 * plant.period_s());
            }
            assert_eq!(rig.trip(), None, "{gains} {location:?}");
            assert!(rig.sim.status().counts.bad_lines > 400);
        }
    }
}

#[test]
fn every_built_in_plant_steps_up_and_back_without_a_trip() {
    for (name, _) in crate::model::BUILT_IN {
        let plant = Plant::built_in(name).unwrap().outer_view();
        for gains in [plant.pid.map(Gains::Pid), plant.adrc.map(Gains::Adrc)] {
            let mut rig = Rig::armed(
                &plant,
                Config { setpoint: plant.setpoint, ..holding("loopbench", LoopLocation::Host) }.with_gains(gains),
            );
            for share in [1.0, 0.95, 0.3, 1.0] {
                rig.sim
                    .command(Command::Setpoint(plant.offset + share * (plant.setpoint.unwrap() - plant.offset)))
                    .unwrap();
                rig.run(1500.0 * plant.period_s());
            }
            assert_eq!(rig.trip(), None, "{name}");
        }
    }
}

#[test]
fn the_budget_waits_then_falls_back_once() {
    for fallback in [None, Some(Fallback::Setpoint(40.0)), Some(Fallback::Stop)] {
        let budget = Budget { load: Some(10.0), for_s: 30.0, fallback, ..Budget::default() };
        let mut rig =
            Rig::armed(&heater(), Config { budget, model: Some(heater()), ..holding("loopbench", LoopLocation::Host) });
        // A short excess, a long one, then one that hovers at the limit.
        for (load, duration_s, events) in
            [(0.0, 200.0, 0), (-20.0, 15.0, 0), (0.0, 100.0, 0), (-20.0, 80.0, 1), (-9.5, 100.0, 1)]
        {
            rig.sim.device.plant.load = load;
            rig.run(duration_s);
            assert_eq!(rig.texts_of(EventKind::Guardrail).len(), events);
        }
        let status = rig.sim.status();
        assert_eq!(status.setpoint == Some(40.0), fallback == Some(Fallback::Setpoint(40.0)));
        assert_eq!(rig.trip().is_some(), fallback == Some(Fallback::Stop));
    }
}

#[test]
fn taking_over_inside_a_narrower_range_does_not_trip() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Device));
    rig.run(300.0);
    rig.sim.command(Command::Release).unwrap();
    rig.run(1.0);
    let limits = AskedLimits { output_max: Some(20.0), trip_above: Some(80.0), ..AskedLimits::default() };
    rig.sim.station = Station::new(holding("loopbench", LoopLocation::Device).with_limits(limits), Vec::new());
    assert!(rig.run(3.0).sample.output > 30.0);
    [Command::Manual(None), Command::Arm].into_iter().for_each(|command| rig.sim.command(command).unwrap());
    assert_eq!((rig.run(3.0).sample.output, rig.trip()), (20.0, None));
}

#[test]
fn a_heater_may_droop_through_a_lower_limit_that_nobody_gave_but_a_cooler_may_not() {
    let warm = Plant { initial_output: 40.0, ..heater() };
    let mut rig = Rig::armed(&warm, holding("loopbench", LoopLocation::Host).with_gains(Some(pid(0.5, 0.0, 0.0))));
    let floor = rig.sim.status().trip_limits.below.unwrap();
    assert!(rig.run(300.0).sample.measurement < floor - 5.0 && rig.trip().is_none());

    let config = Config { setpoint: Some(19.0), ..holding("loopbench", LoopLocation::Host) }
        .with_gains(Some(pid(-5.0, -0.2, 0.0)));
    let mut rig = Rig::armed(&Plant { output_min: Some(0.0), ..Plant::built_in("peltier").unwrap() }, config);
    rig.sim.device.plant.load = 90.0;
    assert_trips(&mut rig, 60.0, |trip| matches!(trip, Trip::Below { .. }));
}

#[test]
fn arming_late_keeps_the_limit_shown_until_the_setpoint_moves() {
    let mut rig = Rig::new(&Plant { initial_output: 30.0, ..heater() }, holding("loopbench", LoopLocation::Host));
    let shown = rig.sim.status().trip_limits;
    rig.run(60.0);
    let mut top_after = |command| rig.sim.command(command).map(|()| rig.sim.status().trip_limits.above).unwrap();
    assert_eq!([top_after(Command::FixLimits(shown)), top_after(Command::Arm)], [shown.above; 2]);
    assert!(top_after(Command::Setpoint(70.0)) > Some(73.0));
}

#[test]
fn with_a_model_a_dead_heater_or_a_loose_sensor_trips_sooner_and_a_fan_does_not() {
    let hotend = Plant {
        num: vec![2.5],
        den: vec![900.0, 234.0, 1.0],
        delay_s: 0.5,
        output_max: Some(255.0),
        noise: 0.1,
        ..heater()
    };
    let holding = |model: Option<&Plant>| {
        let config =
            Config { setpoint: Some(210.0), model: model.cloned(), ..holding("loopbench", LoopLocation::Host) }
                .with_gains(Some(pid(20.0, 1.2, 30.0)));
        let mut rig = Rig::armed(&hotend, config);
        rig.run(300.0);
        rig
    };
    for (model, trips) in [(Some(&hotend), true), (None, false)] {
        let mut dead = holding(model);
        dead.sim.device.fault = Some(Fault::Dead);
        dead.run(20.0);
        assert_eq!(matches!(dead.trip(), Some(Trip::NoEffect { .. })), trips, "{:?}", dead.trip());
    }
    let mut loose = holding(Some(&hotend));
    for step in 0..120 {
        loose.sim.device.false_reading = Some(60.0 + 150.0 * (-f64::from(step) / 400.0).exp());
        loose.run(0.05);
    }
    assert!(matches!(loose.trip(), Some(Trip::NoEffect { .. })), "{:?}", loose.trip());

    let mut fanned = holding(Some(&hotend));
    fanned.sim.device.plant.load = -100.0;
    assert!((fanned.run(200.0).sample.measurement - 210.0).abs() < 1.0 && fanned.trip().is_none());
}
