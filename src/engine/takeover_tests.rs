//! Who has the loop: a device's own is not taken over, and nobody else may move its setpoint unnoticed.

use super::tests::{Rig, heater, holding, pid};
use super::*;
use crate::control::ControlLaw;
use crate::device::{self, Entry};
use crate::model::Plant;
use crate::signal::{Program, Waypoint};
use crate::supervisor::{AskedLimits, Trip};
use crate::text::from_toml;

/// A sketch with a PID of its own, known only by its columns and templates. It is played by our firmware, which must
/// first be sent `ARM`.
pub fn sketch(plant: &Plant, output_max: Option<f64>) -> Config {
    let firmware = device::find("loopbench").unwrap().firmware;
    let mut config = Config {
        dialect: Entry { firmware, ..device::find("lines").unwrap() },
        setpoint: plant.setpoint,
        ..Config::default()
    }
    .with_limits(AskedLimits { output_min: output_max.map(|_| 0.0), output_max, ..AskedLimits::default() })
    .with_gains(Some(pid(2.4, 0.06, 0.0)));
    config.setup.channels = from_toml("time = 1\ntime_unit = 'ms'\nsetpoint = 2\nmeasurement = 3\noutput = 4").unwrap();
    config.setup.commands = from_toml(
        r#"output = "OUT:{value}\n"
        setpoint = "SETPOINT:{value}\nRUN\n"
        gains = "SET P:{p} I:{i} D:{d}\n"
        stop = "STOP\n""#,
    )
    .unwrap();
    config
}

fn running(config: Config) -> Rig {
    let mut rig = Rig::new(&heater(), config);
    rig.sim.device.receive(b"ARM\n", &mut Vec::new());
    rig.sim.command(Command::Arm).unwrap();
    rig.run(300.0);
    rig
}

#[test]
fn a_loop_that_may_outpace_the_host_stays_on_its_device() {
    let ramp = Program::new(vec![Waypoint::new(0.0, 60.0), Waypoint::new(100.0, 65.0)]).unwrap();
    let mut rig = running(Config { model: Some(heater()), ..sketch(&heater(), Some(100.0)) });
    for (command, is_taken) in [
        (Command::Host(HostRole::Preferred), true),
        (Command::Host(HostRole::StandingIn(ControlLaw::USUAL)), false),
        (rig.low_pass(1.0), false),
        (Command::Load { size: -10.0, for_s: None }, false),
        (Command::Program(ProgramCommand::Start { program: ramp.into(), holds_at_end: true }), true),
    ] {
        assert_eq!(rig.sim.command(command.clone()).is_ok(), is_taken, "{command:?}");
        rig.run(2.0);
        assert_eq!((rig.sim.status().location, rig.trip()), (LoopLocation::Device, None), "{command:?}");
    }
}

#[test]
fn an_output_of_unknown_range_is_not_sent_after_arming_either() {
    let mut rig = running(sketch(&heater(), None));
    assert!(rig.sim.command(Command::Manual(Some(-125.0))).unwrap_err().contains("range is unknown"));
    assert!(rig.run(5.0).sample.error().abs() < 0.5 && rig.sim.status().manual.is_none());
}

#[test]
fn a_sketch_gets_its_loop_back_after_manual_mode() {
    let mut rig = running(sketch(&heater(), Some(100.0)));
    rig.sim.command(Command::Manual(Some(25.0))).unwrap();
    rig.run(0.5);
    rig.sim.command(Command::Auto).unwrap();
    assert!(rig.run(300.0).sample.error().abs() < 0.3, "{:?}", rig.trip());
}

#[test]
fn a_setpoint_that_is_changed_on_the_device_trips_unless_it_is_only_a_blip() {
    for (dialect, command) in [("marlin", "M104 S"), ("loopbench", "SETPOINT:"), ("tuner", "SETPOINT:")] {
        let config = holding(dialect, LoopLocation::Device).with_gains(Some(pid(12.0, 0.3, 0.0)));
        let mut rig = Rig { sim: Simulation::new(&heater(), config, 1).unwrap(), frames: vec![], events: vec![] };
        rig.run(6.0);
        rig.sim.command(Command::Arm).unwrap();
        rig.run(10.0);
        let mut set = |setpoint: u32, duration_s| {
            rig.sim.device.receive(format!("{command}{setpoint}\n").as_bytes(), &mut Vec::new());
            rig.run(duration_s);
            rig.trip()
        };
        assert_eq!((set(65, 0.5), set(60, 5.0)), (None, None), "{dialect}");
        assert_eq!(set(65, 2.0), Some(Trip::SetpointChanged { asked: 60.0, found: 65.0 }), "{dialect}");
        rig.run(5.0);
        assert_eq!(rig.sim.device.output(), 0.0, "{dialect}");
    }
}

#[test]
fn a_setpoint_that_a_sketch_is_printing_already_counts_as_confirmed() {
    let mut rig = running(sketch(&heater(), Some(100.0)));
    rig.sim.command(Command::Setpoint(60.003)).unwrap();
    rig.run(5.0);
    assert!(rig.sim.status().is_in_sync, "{:?}", rig.trip());
}
