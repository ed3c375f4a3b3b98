//! A cascade on the built-in vessel, whose inner loop holds the jacket.

use super::tests::Rig;
use super::*;
use crate::control::OutputLimits;
use crate::device::Fault;
use crate::model::Plant;
use crate::supervisor::{State, Trip};

pub fn vessel() -> Plant {
    Plant::built_in("vessel").unwrap()
}

/// With the plant's own gains, under the supervisor that a real device gets.
fn config(plant: &Plant) -> Config {
    Config { real: true, ..informed(Config::default(), plant) }
}

fn with_inner(mut config: Config, change: impl FnOnce(&mut InnerLoop)) -> Config {
    change(config.inner.as_mut().unwrap());
    config
}

fn inner(rig: &Rig) -> Status {
    rig.sim.station.status(INNER_LOOP)
}

fn peak(rig: &Rig) -> f64 {
    rig.frames.iter().map(|frame| frame.sample.measurement).fold(0.0, f64::max)
}

#[test]
fn the_outer_loop_leads_the_inner_one_within_its_range() {
    let mut rig = Rig::armed(&vessel(), config(&vessel()));
    let mut hottest = 0.0f64;
    for _ in 0..400 {
        let outer = rig.run(5.0).sample;
        assert_eq!((rig.trip(), inner(&rig).setpoint), (None, Some(outer.output)));
        hottest = hottest.max(rig.sim.device.plant.level());
    }
    let last = rig.run(1.0).sample;
    assert!((last.measurement - 60.0).abs() < 0.2 && peak(&rig) < 61.5 && hottest < 91.0, "{last:?}, {hottest}");
}

#[test]
fn a_load_on_the_jacket_hardly_reaches_the_batch() {
    let mut rig = Rig::armed(&vessel(), config(&vessel()));
    rig.run(2500.0);
    rig.frames.clear();
    rig.sim.device.plant.load = -20.0;
    rig.run(1000.0);
    let dip = rig.frames.iter().map(|frame| frame.sample.error()).fold(0.0, f64::max);
    // With no feedback the batch would lose 20 °C.
    assert!(rig.trip().is_none() && dip < 0.4, "{dip}");
}

#[test]
fn the_outer_loop_does_not_wind_up_against_the_heater() {
    // The jacket can get to 70 °C and no farther, so the range of its setpoint holds nothing back.
    let wide = with_inner(config(&vessel()), |inner| inner.range = OutputLimits::new(20.0, 1000.0).unwrap());
    let mut rig = Rig::armed(&vessel(), wide.with_settings(|settings| settings.limits.output_max = Some(45.0)));
    rig.run(4000.0);
    assert!(rig.trip().is_none() && (59.8..61.0).contains(&peak(&rig)), "{}, {:?}", peak(&rig), rig.trip());
}

#[test]
fn a_trip_or_a_stop_of_either_loop_stops_both() {
    for (index, fault) in [(OUTER_LOOP, None), (INNER_LOOP, None), (OUTER_LOOP, Some(Fault::Nan))] {
        let mut rig = Rig::armed(&vessel(), config(&vessel()));
        rig.run(30.0);
        assert!(rig.sim.device.output() > 0.0);
        match fault {
            Some(fault) => rig.sim.device.fault = Some(fault),
            None => rig.sim.command_loop(index, Command::Stop).unwrap(),
        }
        rig.run(2.0);
        for status in [rig.sim.status(), inner(&rig)] {
            assert_eq!((status.is_armed(), status.stop), (false, StopState::Confirmed));
        }
        assert_eq!((rig.sim.device.output(), rig.trip()), (0.0, fault.map(|_| Trip::NotFinite)));
    }
}

#[test]
fn an_inner_loop_that_runs_alone_keeps_to_the_outer_limit() {
    let limited = Config { setpoint: Some(24.0), ..config(&vessel()) };
    let mut rig = Rig::new(&vessel(), limited.with_settings(|settings| settings.limits.trip_above = Some(30.0)));
    rig.sim.command_loop(INNER_LOOP, Command::Setpoint(80.0)).unwrap();
    rig.sim.command_loop(INNER_LOOP, Command::Arm).unwrap();
    rig.run(300.0);
    assert!(matches!(rig.trip(), Some(Trip::Above { limit: 30.0, .. })), "{:?}", rig.trip());
    assert!(matches!(inner(&rig).state, State::Tripped(Trip::OtherLoop { .. })) && rig.sim.device.output() == 0.0);
}

#[test]
fn a_led_loop_takes_no_other_setpoint() {
    let mut rig = Rig::armed(&vessel(), config(&vessel()));
    rig.run(5.0);
    for command in [Command::Setpoint(30.0), Command::Manual(Some(100.0))] {
        assert!(rig.sim.command_loop(INNER_LOOP, command).unwrap_err().contains("outer loop"));
    }
}

#[test]
fn a_cascade_that_lacks_its_channel_or_its_inner_gains_is_not_armed() {
    for (config, words) in [
        (with_inner(config(&vessel()), |inner| inner.column = "wall".into()), "give --inner-col one of jacket"),
        (with_inner(config(&vessel()), |inner| inner.gains = None), "the inner loop has no gains"),
    ] {
        let mut rig = Rig::new(&vessel(), config);
        let why = rig.sim.command(Command::Arm).unwrap_err();
        assert!(why.contains(words) && !rig.sim.station.owes_stop(), "{why}");
    }
}
