//! Programs, feedforward, schedules, loads and a device's ADRC, under the supervisor that a real device gets.

use std::sync::Arc;

use super::tests::{Rig, heater, holding, pid};
use super::*;
use crate::analysis::tracking::Tracking;
use crate::control::{Filters, Gains, PidGains, Schedule, ScheduledGains};
use crate::device::Fault;
use crate::model::{Feedforward, Load, Plant};
use crate::signal::{Program, Waveform, Waypoint};
use crate::supervisor::{AskedLimits, Trip};

const REFLOW: [(f64, f64); 6] =
    [(0.0, 23.0), (30.0, 23.0), (190.0, 150.0), (280.0, 180.0), (360.0, 220.0), (390.0, 220.0)];

fn program(points: &[(f64, f64)]) -> Arc<Program> {
    Arc::new(Program::new(points.iter().map(|&(time_s, setpoint)| Waypoint::new(time_s, setpoint)).collect()).unwrap())
}

fn following(plant: &Plant, program: &Arc<Program>) -> Config {
    let (gains, model) = (plant.pid.map(Gains::Pid), Some(plant.clone()));
    Config { model, program: Some(Arc::clone(program)), ..holding("loopbench", LoopLocation::Host) }
        .with_gains(gains)
        .with_location(None)
}

fn status(rig: &Rig) -> ProgramStatus {
    rig.sim.status().program.unwrap()
}

fn steer(rig: &mut Rig, command: ProgramCommand) {
    rig.sim.command(Command::Program(command)).unwrap();
}

#[track_caller]
fn tracking(plant: &Plant, config: Config) -> Tracking {
    let mut rig = Rig::armed(plant, config);
    rig.run(1.05 * status(&rig).program.duration_s());
    assert_eq!((rig.trip(), status(&rig).phase), (None, ProgramPhase::Finished));
    assert!(!rig.sim.status().is_armed() && rig.sim.device.output() == 0.0);
    status(&rig).tracking.unwrap()
}

#[test]
fn feedforward_cuts_the_error_under_either_controller() {
    let moves = Program::repeating(Waveform::SmoothMove, (0.0, 70.0), 3.0, 2).unwrap();
    let shaft = "num = [25.0]\nden = [0.002, 0.21, 1.0]\nsample_s = 0.01\noutput_min = -12.0\noutput_max = 12.0\ndead_zone = 0.6\n\
        coulomb_friction = 1.2\npid = { p = 0.1, i = 0.8, d = 0.0, b = 0.5 }\nadrc = { order = 1, b0 = 125.0, wc = 10.0, wo = 30.0 }";
    let through_zero = program(&[(0.0, 0.0), (0.3, 0.0), (1.0, 120.0), (2.0, -120.0), (2.7, 0.0), (3.0, 0.0)]);
    for (plant, program) in [
        (Plant::built_in("hotplate").unwrap(), program(&REFLOW)),
        (Plant::built_in("arm").unwrap(), moves.into()),
        (Plant::parse(shaft).unwrap(), through_zero),
    ] {
        for gains in [plant.pid.map(Gains::Pid), plant.adrc.map(Gains::Adrc)] {
            let config = following(&plant, &program).with_gains(gains).with_location(Some(LoopLocation::Host));
            let [with, without] =
                [config.clone(), Config { model: None, ..config }].map(|config| tracking(&plant, config).rms_error);
            let (low, high) = program.range();
            assert!(with < 0.5 * without && with < 0.015 * (high - low), "{gains:?}: {with} against {without}");
        }
    }
}

#[test]
fn a_step_in_a_program_is_the_step_that_the_gains_were_made_for() {
    let plant = Plant { noise: 0.0, ..heater() };
    for gains in [plant.pid.map(Gains::Pid), plant.adrc.map(Gains::Adrc)] {
        let config = following(&plant, &program(&[(0.0, 40.0), (50.0, 40.0), (50.0, 60.0), (200.0, 60.0)]))
            .with_gains(gains)
            .with_location(Some(LoopLocation::Host));
        let [mut with, mut without] =
            [config.clone(), Config { model: None, ..config }].map(|config| Rig::armed(&plant, config));
        let [fed, plain] = [with.run(70.0), without.run(70.0)];
        assert!(
            (fed.sample.output - plain.sample.output).abs() < 1e-6
                && (fed.feedforward - 32.5).abs() < 1e-3
                && plain.feedforward.is_nan(),
            "{fed:?} {plain:?}"
        );
    }
}

#[test]
fn the_clock_waits_pauses_and_skips() {
    let points = [
        Waypoint::new(0.0, 21.0),
        Waypoint { within: Some(1.0), ..Waypoint::new(5.0, 80.0) },
        Waypoint::new(505.0, 80.0),
        Waypoint::new(605.0, 70.0),
    ];
    let mut rig = Rig::armed(&heater(), following(&heater(), &Program::new(points.into()).unwrap().into()));
    rig.run(15.0);
    assert_eq!((status(&rig).phase, status(&rig).at_s), (ProgramPhase::Waiting, 5.0));
    rig.run(300.0);
    let arrived_s = rig.frames.iter().find(|frame| frame.sample.measurement >= 79.0).unwrap().sample.time_s;
    assert!(
        (rig.sim.time_s() - arrived_s - (status(&rig).at_s - 5.0)).abs() < 0.3,
        "the soak is timed from the arrival"
    );
    steer(&mut rig, ProgramCommand::Skip);
    assert!((rig.run(50.0).sample.setpoint - 75.0).abs() < 0.03);
    steer(&mut rig, ProgramCommand::Pause);
    assert!((rig.run(200.0).sample.measurement - 75.0).abs() < 0.2);
    steer(&mut rig, ProgramCommand::Resume);
    rig.run(10.0);
    // After a stop, arming holds the setpoint, and does not go on by itself.
    rig.sim.command(Command::Stop).unwrap();
    rig.run(1.0);
    rig.sim.command(Command::Arm).unwrap();
    assert!((rig.run(300.0).sample.measurement - 74.0).abs() < 0.2 && status(&rig).phase == ProgramPhase::Paused);
    steer(&mut rig, ProgramCommand::End);
    assert!(rig.bump(5.0) < 1.0 && rig.sim.status().is_armed() && rig.trip().is_none());
}

#[test]
fn a_soak_that_is_interrupted_goes_on_without_a_kick() {
    let plate = Plant::built_in("hotplate").unwrap();
    let soak = program(&[(0.0, 23.0), (20.0, 23.0), (180.0, 150.0), (900.0, 150.0)]);
    let weighted = plate.pid.map(|pid| Gains::Pid(PidGains { b: 0.3, ..pid }));
    for gains in [weighted, plate.adrc.map(Gains::Adrc)] {
        for [leave, come_back] in [[Command::Stop, Command::Arm], [Command::Manual(None), Command::Auto]] {
            let config = following(&plate, &soak).with_gains(gains).with_location(Some(LoopLocation::Host));
            let mut rig = Rig::armed(&plate, config);
            rig.run(260.0);
            let first = rig.frames.len();
            for command in [leave, come_back] {
                rig.sim.command(command).unwrap();
                rig.run(1.5);
            }
            steer(&mut rig, ProgramCommand::Resume);
            let last = rig.run(400.0).sample;
            let (low, high) = crate::signal::range(rig.frames[first..].iter().map(|frame| frame.sample.measurement));
            assert!(low > 146.0 && high < 153.0 && last.error().abs() < 0.5, "{gains:?}: {low} to {high}");
        }
    }
}

#[test]
fn a_wait_lasts_while_the_measurement_nears_and_no_longer() {
    let waiting_at = |setpoint| {
        let awaited = Waypoint { within: Some(1.0), ..Waypoint::new(1.0, setpoint) };
        Arc::new(Program::new(vec![Waypoint::new(0.0, 21.0), awaited, Waypoint::new(11.0, setpoint)]).unwrap())
    };
    let under =
        |gains, setpoint| Config { model: None, ..following(&heater(), &waiting_at(setpoint)) }.with_gains(Some(gains));
    // P alone leaves an offset, and a heater cannot cool below the room.
    for (gains, setpoint) in [(pid(4.0, 0.0, 0.0), 60.0), (pid(2.4, 0.06, 0.0), 15.0)] {
        let mut rig = Rig::armed(&heater(), under(gains, setpoint));
        rig.run(600.0);
        assert!(rig.trip().is_some() && rig.sim.device.output() == 0.0, "{gains}");
        assert!(setpoint < 21.0 || matches!(rig.trip(), Some(Trip::NotReached { .. })), "{:?}", rig.trip());
    }
    // A weak I takes a hundred times as long as the program.
    let mut rig = Rig::armed(&heater(), under(pid(0.1, 0.002, 0.0), 60.0));
    rig.run(3000.0);
    assert_eq!((rig.trip(), status(&rig).phase), (None, ProgramPhase::Finished));
}

#[test]
fn a_device_is_streamed_the_setpoint() {
    let ramp = program(&[(0.0, 21.0), (600.0, 81.0), (900.0, 81.0)]);
    for (dialect, most_changes) in [("loopbench", 6100), ("modbus", 23)] {
        let config = Config { program: Some(Arc::clone(&ramp)), ..holding(dialect, LoopLocation::Device) };
        // A PI trails a ramp by 1/(gain·I).
        let lag_s = tracking(&heater(), config.clone()).lag_s.unwrap();
        assert!((lag_s - if dialect == "modbus" { 28.0 } else { 13.9 }).abs() < 3.0, "{dialect}: {lag_s}");
        let mut rig = Rig::armed(&heater(), config);
        rig.run(890.0);
        assert!(
            rig.frames.windows(2).filter(|pair| pair[1].sample.setpoint > pair[0].sample.setpoint).count()
                <= most_changes,
            "{dialect}"
        );
    }
}

#[test]
fn the_trips_cover_the_program_and_still_catch_faults() {
    let motor = Plant::built_in("motor").unwrap();
    let square = Program::repeating(Waveform::Square, (-1500.0, 1500.0), 1.0, 15).unwrap().into();
    tracking(&motor, following(&motor, &square).with_gains(Some(Gains::Pid(PidGains::new(0.02, 0.1, 0.0)))));

    let plate = Plant::built_in("hotplate").unwrap();
    let config = following(&plate, &program(&REFLOW));
    let mut rig = Rig::armed(&plate, config.clone());
    assert!(rig.sim.status().trip_limits.above.is_some_and(|above| (260.0..280.0).contains(&above)));
    rig.run(100.0);
    rig.sim.device.fault = Some(Fault::Dead);
    rig.run(150.0);
    assert!(matches!(rig.trip(), Some(Trip::NoEffect { .. } | Trip::NoProgress(_))), "{:?}", rig.trip());

    let limits = AskedLimits { trip_above: Some(200.0), ..AskedLimits::default() };
    let refusal = Rig::new(&plate, config.with_limits(limits)).sim.command(Command::Arm).unwrap_err();
    assert!(refusal.starts_with("the program runs from 23 to 220, but the setpoint, 220, is not below"), "{refusal}");
}

#[test]
fn the_model_says_where_it_cannot_keep_up() {
    // The heater needs (r − 21)/1.2 + 45/1.2·r'.
    let steep = program(&[(0.0, 21.0), (100.0, 61.0), (120.0, 101.0), (200.0, 101.0), (220.0, 41.0)]);
    let said = Feedforward::new(&heater(), steep.range(), 0.1).unwrap().shortfalls(&steep, heater().limits());
    assert!(
        said.len() == 2
            && said[0].starts_with("From 100 s this needs 142 %")
            && said[1].starts_with("From 200 s this needs an output of -95.8"),
        "{said:?}"
    );
}

#[test]
fn a_schedule_follows_the_level_without_a_bump() {
    let entry =
        |setpoint, p: f64| ScheduledGains { setpoint, pid: PidGains { b: 0.5, ..PidGains::new(p, p / 30.0, 0.0) } };
    for location in [LoopLocation::Host, LoopLocation::Device] {
        let config = holding("loopbench", location)
            .with_settings(|settings| settings.schedule = Schedule(vec![entry(30.0, 1.0), entry(70.0, 5.0)]));
        let mut rig = Rig::armed(&Plant { noise: 0.0, ..heater() }, config);
        rig.run(1.0);
        assert!(
            rig.bump(500.0) < 0.3 && (rig.run(1.0).sample.measurement - 60.0).abs() < 0.01,
            "{location:?} {:?}",
            rig.trip()
        );
        let p = rig.sim.status().gains.unwrap().pid().unwrap().p;
        assert!((p - 4.0).abs() < if location == LoopLocation::Host { 0.01 } else { 0.41 }, "{location:?}: {p}");
    }
}

#[test]
fn a_load_is_added_within_the_limits_and_ends_with_a_stop() {
    let loads = vec![Load { time_s: 400.0, size: -10.0 }, Load { time_s: 800.0, size: 500.0 }];
    let mut rig = Rig::armed(
        &heater(),
        Config { loads, model: Some(heater()), ..holding("loopbench", LoopLocation::Host) }.with_location(None),
    );
    let (before, after) = (rig.run(399.0), rig.run(2.0));
    assert!((after.sample.output - before.sample.output + 10.0).abs() < 0.5);
    let settled = rig.run(398.0);
    assert!((settled.load + 10.0).abs() < 0.5 && settled.sample.error().abs() < 0.2, "{settled:?}");
    assert_eq!(rig.run(2.0).sample.output, 100.0);
    rig.sim.command(Command::Stop).unwrap();
    assert_eq!((rig.run(1.0).sample.output, rig.sim.status().added_load), (0.0, 0.0));
}

#[test]
fn a_low_pass_calms_the_output_and_comes_in_without_a_bump() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Host).with_location(None));
    rig.run(400.0);
    let rough = rig.bump(20.0);
    rig.sim.command(rig.low_pass(0.3)).unwrap();
    assert!(rig.bump(20.0) < rough / 5.0 && rig.sim.status().location == LoopLocation::Host);
}

#[test]
fn a_device_runs_an_adrc_that_it_announces_and_is_left_running() {
    let adrc = heater().adrc.map(Gains::Adrc);
    let config = holding("loopbench", LoopLocation::Host).with_gains(adrc).with_location(None);
    let mut rig = Rig::armed(&heater(), config.clone());
    let held = rig.run(400.0);
    assert!(held.sample.error().abs() < 0.2 && (held.fhat / -0.008 - 32.5).abs() < 2.0, "{held:?}");
    rig.sim.command(Command::Release).unwrap();
    assert!(rig.run(100.0).sample.error().abs() < 0.2 && rig.sim.status().device_gains == adrc);

    let mut rig = Rig::armed(&heater(), config.clone());
    rig.run(1.0);
    rig.sim.command(Command::Restore(Box::default(), heater().pid.map(Gains::Pid))).unwrap();
    rig.run(1.0);
    assert_eq!(rig.sim.status().device_gains, heater().pid.map(Gains::Pid));

    // Earlier firmware announces none.
    let mut sim = Simulation::new(&heater(), config, 0).unwrap();
    sim.device.fault = Some(Fault::Terse);
    (0..30).for_each(|_| sim.step());
    assert_eq!(sim.status().location, LoopLocation::Host);
}

#[test]
fn a_step_with_everything_on_allocates_nothing() {
    let entry = |setpoint| ScheduledGains { setpoint, pid: PidGains::new(setpoint / 20.0, 0.1, 0.0) };
    let filters = Filters { low_pass_hz: Some(2.0), notch_hz: Some(1.0), ..Filters::default() };
    let config = following(&heater(), &program(&[(0.0, 21.0), (900.0, 90.0)]))
        .with_settings(|settings| settings.filters = filters)
        .with_settings(|settings| settings.schedule = Schedule(vec![entry(30.0), entry(70.0)]));
    let (mut rig, mut said) = (Rig::armed(&heater(), config), Vec::new());
    rig.run(100.0);
    let Simulation { station, device, .. } = &mut rig.sim;
    device.step(&mut said);
    station.outbox(0).reserve(64);
    assert_eq!(allocation_counter::measure(|| station.receive(0, device.plant.time_s(), &said)).count_total, 0);
    assert!(station.outbox(0).starts_with(b"OUT:"));
}
