//! A boiler whose pump is measured, and loads that end by themselves.

use super::tests::{Rig, heater, holding, pid, with_room};
use super::*;
use crate::device::{self, Templates};
use crate::model::{Disturbance, Plant};
use crate::supervisor::AskedLimits;

const PERIOD_S: f64 = 0.5;

/// An element of 9 s heats a body that a sensor of 6 s reads. Cold water meets the body itself.
fn boiler(disturbance: Option<Disturbance>) -> Plant {
    let text = "num = [14]\nden = [108000, 30054, 2015, 1]\ndelay_s = 2\noffset = 23\nsetpoint = 93\nnoise = 0.03";
    Plant { disturbance, output_min: Some(0.0), output_max: Some(100.0), ..Plant::parse(text).unwrap() }
}

fn config(model: Plant, column: &str) -> Config {
    let commands = Templates { output: Some("heat {value}".into()), ..Templates::default() };
    Config {
        dialect: device::find("lines").unwrap(),
        setup: device::Setup { commands, ..Default::default() },
        setpoint: Some(93.0),
        model: Some(model),
        disturbance: Some(column.into()),
        real: false,
        ..Config::default()
    }
    .with_limits(AskedLimits {
        output_min: Some(0.0),
        output_max: Some(100.0),
        trip_above: Some(110.0),
        ..Default::default()
    })
    .with_gains(Some(pid(12.0, 0.2, 60.0)))
}

/// The least and the greatest error from a shot that takes a quarter of the heater, or why the loop cannot be armed.
fn errors(config: Config) -> Result<(f64, f64), String> {
    let mut station = Station::new(config, Vec::new());
    let (mut element, mut body, mut sensor) = (5.0, 93.0, 93.0);
    let mut in_transit = std::collections::VecDeque::from([5.0; 4]);
    let mut output = 5.0;
    let mut errors = Vec::new();
    for row in 0..1600 {
        let time_s = f64::from(row) * PERIOD_S;
        let pump = f64::from((600.0..640.0).contains(&time_s));
        station.receive(
            0,
            time_s,
            format!("time_s:{time_s},temp:{sensor:.3},heater:{output},pump:{pump}\n").as_bytes(),
        );
        station.tick(time_s);
        if row == 30 {
            station.command(0, time_s, Command::Arm)?;
        }
        for update in station.updates(0) {
            if let (Update::Frame(frame), 31..) = (update, row) {
                output = frame.sample.output;
            }
        }
        in_transit.push_back(output);
        element += PERIOD_S * (in_transit.pop_front().unwrap() - element) / 9.0;
        body += PERIOD_S * (14.0 * (element - 25.0 * pump) - (body - 23.0)) / 2000.0;
        sensor += PERIOD_S * (body - sensor) / 6.0;
        errors.extend((time_s >= 600.0).then_some(93.0 - sensor));
    }
    assert!(station.status(0).is_armed());
    Ok(crate::signal::range(errors))
}

#[test]
fn feeding_a_pump_forward_more_than_halves_the_dip() {
    let path = Disturbance { gain: -25.0, delay_s: 0.0, lag_s: -9.0 };
    let [alone, fed] = [None, Some(path)].map(|path| errors(config(boiler(path), "pump")).unwrap());
    assert!(alone.1 > 1.0 && fed.1 < 0.4 * alone.1, "{alone:?} {fed:?}");
    // A heater cannot take back what is in its element when the pump stops.
    assert!(-fed.0 < 0.6 * alone.1, "{alone:?} {fed:?}");
}

#[test]
fn a_disturbance_that_the_device_does_not_print_is_refused() {
    let why = errors(config(boiler(None), "fan")).unwrap_err();
    assert!(why.contains("no number for `fan`") && why.ends_with("`pump`"), "{why}");
}

#[test]
fn a_load_with_a_duration_ends_by_itself() {
    let mut rig = Rig::armed(&heater(), with_room(holding("loopbench", LoopLocation::Host)));
    rig.run(300.0);
    rig.sim.command(Command::Load { size: -10.0, for_s: Some(20.0) }).unwrap();
    let loads = [19.5, 1.0].map(|duration_s| {
        rig.run(duration_s);
        rig.sim.status().added_load
    });
    assert_eq!(loads, [-10.0, 0.0]);
}
