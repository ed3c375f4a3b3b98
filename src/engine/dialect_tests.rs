//! Other people's firmware, played against the engine.

use super::tests::{Rig, heater, holding, pid};
use super::*;
use crate::device::{self, Fault};
use crate::engine::{Link, StopState};
use crate::model::Plant;

fn config(dialect: &str, target: &str) -> Config {
    let mut config = holding(dialect, LoopLocation::Host).with_location(None);
    config.setup.targets.extend((!target.is_empty()).then(|| target.to_owned()));
    // Marlin's gains are in counts, and P must carry the load at the edge of its functional range.
    config.settings.gains = if dialect == "marlin" { Some(pid(12.0, 0.3, 0.0)) } else { config.settings.gains };
    config
}

/// These dialects wait for a boot before they greet.
fn met(plant: &Plant, config: Config) -> Rig {
    let mut rig = Rig { sim: Simulation::new(plant, config, 1).unwrap(), frames: Vec::new(), events: Vec::new() };
    rig.run(6.0);
    assert_eq!((rig.sim.status().link, rig.sim.device.output()), (Link::Ready, 0.0));
    rig
}

fn stop(rig: &mut Rig) {
    rig.sim.command(Command::Stop).unwrap();
    rig.run(1.0);
    assert_eq!((rig.sim.device.output(), rig.sim.status().stop), (0.0, StopState::Confirmed));
}

/// Each dialect with its target, which is empty if it has only one loop.
const LOOPS: &[(&str, &str)] = &[
    ("tclab", "1"),
    ("tclab", "2"),
    ("marlin", "hotend"),
    ("marlin", "bed"),
    ("simplefoc", "velocity"),
    ("modbus", ""),
];

#[test]
fn each_holds_a_setpoint_through_noise_and_confirms_its_stop() {
    for &(dialect, target) in LOOPS {
        let mut rig = met(&heater(), config(dialect, target));
        rig.sim.device.fault = Some(Fault::Garbage);
        rig.sim.command(Command::Arm).unwrap();
        let last = rig.run(900.0).sample;
        assert!((last.measurement - 60.0).abs() < 0.5, "{dialect} {target} {last:?} {:?}", rig.trip());
        stop(&mut rig);
    }
}

#[test]
fn each_fault_trips_and_leaves_the_output_off() {
    for &(dialect, target) in LOOPS {
        for fault in [Fault::Nan, Fault::Silent, Fault::Reboot] {
            let mut rig = met(&heater(), config(dialect, target));
            rig.sim.command(Command::Arm).unwrap();
            rig.run(5.0);
            assert!(rig.sim.device.output() > 0.0, "{dialect} {:?}", rig.trip());
            rig.sim.device.fault = Some(fault);
            rig.run(3.0);
            assert!(rig.trip().is_some() && rig.sim.device.output() == 0.0, "{dialect} {fault:?}");
        }
    }
}

#[test]
fn a_capped_marlin_target_is_never_taken_for_ours() {
    let mut rig = met(&heater(), Config { setpoint: Some(300.0), ..config("marlin", "hotend") });
    rig.sim.command(Command::Arm).unwrap();
    rig.run(5.0);
    assert!(rig.trip().unwrap().to_string().contains("300") && rig.sim.device.output() == 0.0);
}

#[test]
fn a_velocity_target_does_not_become_an_angle() {
    let limits = crate::supervisor::AskedLimits { trip_above: Some(1e4), ..Default::default() };
    let config = Config { setpoint: None, ..config("simplefoc", "angle") }
        .with_gains(Some(pid(2.0, 0.0, 0.0)))
        .with_limits(limits);
    let mut rig = met(&Plant::built_in("motor").unwrap(), config);
    rig.sim.device.receive(b"M50\n", &mut Vec::new());
    let before = rig.run(0.5).sample;
    rig.sim.command(Command::Arm).unwrap();
    let after = rig.run(1.0).sample;
    assert!(
        rig.sim.status().is_armed() && (after.setpoint - before.measurement).abs() < 1e-3,
        "{after:?} {:?}",
        rig.trip()
    );
    stop(&mut rig);
}

#[test]
fn each_plotter_format_is_heard() {
    for (dialect, column) in
        [("teleplot", "measurement"), ("firewater", "2"), ("plotter", "1"), ("csv", "measurement"), ("justfloat", "2")]
    {
        let mut config = Config { dialect: device::find(dialect).unwrap(), ..Config::default() };
        config.setup.channels.measurement = Some(column.into());
        assert!((met(&heater(), config).run(1.0).sample.measurement - heater().offset).abs() < 1.0, "{dialect}");
    }
}

/// The engine after 5 s with a device that gives these answers, and all that it was sent.
fn transcript(dialect: &str, target: &str, answers: &[(&str, &str)]) -> (crate::engine::Status, Vec<String>) {
    let (mut station, mut sent) = (Station::new(config(dialect, target), Vec::new()), Vec::new());
    for now_s in (0..200).map(|tick| f64::from(tick) * 0.025) {
        station.tick(now_s);
        for line in
            String::from_utf8(std::mem::take(station.outbox(0))).unwrap().lines().filter(|line| !line.is_empty())
        {
            answers
                .iter()
                .filter(|(ask, _)| *ask == line)
                .for_each(|(_, answer)| station.receive(0, now_s, answer.as_bytes()));
            sent.push(line.to_owned());
        }
    }
    (station.status(0), sent)
}

#[test]
fn marlin_variants_are_read() {
    for (report, gains) in [
        ("ok T:31.50 /40.00 B:20.00 /0.00 @:12 B@:0\n", "echo: p:21.00 i:1.25 d:86.00\nok\n"),
        ("T:31.5/40 @:12\nok N3 P15 B3\n", "echo:busy: processing\necho:  M301 P21.00 I1.25 D86.00 C100.00\nok\n"),
        (
            "ok T:9.00 /0.00 T0:31.50 /40.00 (812) T1:9.00 /0.00 @:0 @0:12 @1:0\n",
            "  M301 E0 P21.00 I1.25 D86.00\n  M301 E1 P5.00 I0.50 D9.00\nok\n",
        ),
    ] {
        let (status, _) = transcript("marlin", "hotend", &[("M105", report), ("M301", gains)]);
        let sample = status.last.unwrap().sample;
        assert_eq!([sample.setpoint, sample.measurement, sample.output], [40.0, 31.5, 24.0], "{report}");
        assert_eq!(status.device_gains, Some(pid(21.0, 1.25, 86.0)));
    }
}

#[test]
fn firmware_that_cannot_be_driven_says_why_and_is_sent_only_queries() {
    let report = ("M105", "ok T:20.00 /0.00 B:20.00 /0.00 @:0 B@:0\n");
    for (dialect, target, answers, words) in [
        ("marlin", "bed", &[report, ("M304", "echo:Unknown command: \"M304\"\nok\n")][..], "PIDTEMPBED"),
        (
            "marlin",
            "hotend",
            &[report, ("M301", "Error:MINTEMP triggered, system stopped! Heater_ID: E0\n")],
            "MINTEMP",
        ),
        ("tclab", "1", &[("VER", "TCLab Firmware 1.0.1\r\n"), ("T1", "20.5\r\n")], "1.1 or later"),
        (
            "simplefoc",
            "angle",
            &[("@2", "Verb:on!\r\n"), ("#7", "Decimal:7\r\n"), ("?", "T:target angle\r\n")],
            "T:target angle",
        ),
    ] {
        let (status, sent) = transcript(dialect, target, answers);
        assert!(status.obstacle.as_ref().unwrap().contains(words), "{:?}", status.obstacle);
        assert!(sent.iter().all(|line| answers.iter().any(|(ask, _)| ask == line)), "{sent:?}");
    }
}

#[test]
fn an_unknown_target_is_an_error() {
    let takes = |dialect, target| device::find(dialect).unwrap().check_target(Some(target)).is_ok();
    assert!(takes("simplefoc", "angle:B") && takes("marlin", "bed"));
    assert!(
        !takes("simplefoc", "angle:LETTER")
            && !takes("simplefoc", "angle:?")
            && !takes("tclab", "3")
            && !takes("auto", "bed")
    );
}

/// The board is played by hand, as APMonitor's firmware 1.01 behaves: it passes over `R1` in silence.
#[test]
fn a_tclab_that_cannot_report_its_heater_is_driven_and_stopped() {
    let (mut station, mut heater) =
        (Station::new(config("tclab", "1").with_gains(Some(pid(1.0, 0.0, 0.0))), Vec::new()), 0.0);
    for tick in 0..800 {
        let now_s = 0.025 * f64::from(tick);
        match tick {
            400 => station.command(0, now_s, Command::Arm).unwrap(),
            600 => {
                assert_eq!((heater, station.status(0).last.unwrap().sample.output), (39.0, 39.0));
                station.receive(0, now_s, b"High Temp 2 (>100C): \r\n100.20\r\n");
            }
            _ => station.tick(now_s),
        }
        for line in String::from_utf8(std::mem::take(station.outbox(0))).unwrap().lines() {
            let reply = match line.split_once(' ').unwrap_or((line, "")) {
                ("VER", _) => "TCLab Firmware Version 1.01".into(),
                ("T1", _) => "21.00".into(),
                ("Q1", value) => {
                    heater = value.parse().unwrap();
                    format!("{heater:.2}")
                }
                _ => continue,
            };
            station.receive(0, now_s, format!("{reply}\r\n").as_bytes());
        }
    }
    let status = station.status(0);
    assert_eq!((heater, status.stop), (0.0, StopState::Confirmed));
    assert_eq!(
        status.state,
        crate::supervisor::State::Tripped(crate::supervisor::Trip::Fault("High Temp 2 (>100C)".into()))
    );
}
