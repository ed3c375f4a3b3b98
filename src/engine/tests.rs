//! The engine against virtual devices, through the real codecs.

use super::*;
use crate::control::{AdrcGains, AdrcOrder, Filters, Gains, PidGains};
use crate::device;
use crate::engine::{GainState, Link, StopState, Update};
use crate::model::Plant;
use crate::run::{Event, EventKind};
use crate::signal::Frame;
use crate::supervisor::{AskedLimits, State, Trip};

/// A simulation that the engine takes for a real device.
pub struct Rig {
    pub sim: Simulation,
    pub frames: Vec<Frame>,
    pub events: Vec<Event>,
}

pub fn pid(p: f64, i: f64, d: f64) -> Gains {
    Gains::Pid(PidGains::new(p, i, d))
}

pub fn heater() -> Plant {
    Plant::built_in("heater").unwrap()
}

/// Holding 60 on the heater with a sound PI.
pub fn holding(dialect: &str, location: LoopLocation) -> Config {
    let dialect = device::find(dialect).unwrap();
    Config { dialect, setpoint: Some(60.0), ..Config::default() }
        .with_location(Some(location))
        .with_gains(Some(pid(2.4, 0.06, 0.0)))
}

/// `config` with an upper limit that is far from any test's levels.
pub fn with_room(config: Config) -> Config {
    config.with_settings(|settings| settings.limits.trip_above = Some(1000.0))
}

impl Rig {
    pub fn new(plant: &Plant, config: Config) -> Self {
        let mut rig = Self { sim: Simulation::new(plant, config, 1).unwrap(), frames: Vec::new(), events: Vec::new() };
        rig.run(30.0 * plant.period_s());
        assert_eq!(rig.sim.status().link, Link::Ready);
        rig
    }

    pub fn armed(plant: &Plant, config: Config) -> Self {
        let mut rig = Self::new(plant, config);
        rig.sim.command(Command::Arm).unwrap();
        rig
    }

    pub fn run(&mut self, duration_s: f64) -> Frame {
        let end_s = self.sim.time_s() + duration_s;
        while self.sim.time_s() < end_s {
            self.sim.step();
            for event in self.sim.updates() {
                match event {
                    Update::Frame(frame) => self.frames.push(frame),
                    Update::Event(event) => self.events.push(*event),
                    Update::Labels(_) | Update::Channels(_) => {}
                }
            }
        }
        *self.frames.last().unwrap()
    }

    /// The command that adds a low-pass filter to its settings.
    pub fn low_pass(&self, hz: f64) -> Command {
        let filters = Filters { low_pass_hz: Some(hz), ..Filters::default() };
        Command::Settings(Box::new(Settings { filters, ..self.sim.status().settings }))
    }

    pub fn trip(&self) -> Option<Trip> {
        match self.sim.status().state {
            State::Tripped(trip) => Some(trip),
            _ => None,
        }
    }

    pub fn texts_of(&self, kind: EventKind) -> Vec<&str> {
        self.events.iter().filter(|event| event.kind == kind).map(|event| event.text.as_str()).collect()
    }

    /// The largest change of output from one frame to the next, over the next `duration_s`.
    pub fn bump(&mut self, duration_s: f64) -> f64 {
        let from = self.frames.len() - 1;
        self.run(duration_s);
        self.frames[from..]
            .windows(2)
            .map(|pair| (pair[1].sample.output - pair[0].sample.output).abs())
            .fold(0.0, f64::max)
    }
}

#[test]
fn nothing_moves_before_arming_and_a_stop_is_confirmed() {
    for (dialect, location) in
        [("loopbench", LoopLocation::Host), ("loopbench", LoopLocation::Device), ("tuner", LoopLocation::Device)]
    {
        let mut rig = Rig::new(&heater(), with_room(holding(dialect, location)));
        rig.sim.command(Command::Gains(pid(2.4, 0.4, 0.0), None)).unwrap();
        assert_eq!((rig.run(5.0).sample.output, rig.sim.status().gain_state), (0.0, GainState::Pending));
        rig.sim.command(Command::Arm).unwrap();
        assert!((rig.run(600.0).sample.measurement - 60.0).abs() < 0.2, "{dialect} {location:?} {:?}", rig.trip());
        assert_eq!(rig.sim.status().gain_state, GainState::InForce);
        rig.sim.command(Command::Stop).unwrap();
        assert_eq!((rig.run(1.0).sample.output, rig.sim.status().stop), (0.0, StopState::Confirmed));
    }
}

#[test]
fn host_and_device_run_the_same_law() {
    let [host, device] = [LoopLocation::Host, LoopLocation::Device].map(|location| {
        let mut rig = Rig::armed(
            &Plant { noise: 0.0, ..heater() },
            holding("loopbench", location).with_gains(Some(pid(2.0, 0.05, 4.0))),
        );
        rig.run(40.0)
    });
    assert!((host.sample.measurement - device.sample.measurement).abs() < 1e-3, "{host:?} {device:?}");
    assert!(
        host.terms.iter().zip(device.terms).all(|(host, device)| (host - device).abs() < 0.01),
        "{host:?} {device:?}"
    );
}

#[test]
fn a_round_starts_with_the_setpoint_at_the_measurement() {
    let mut rig = Rig::armed(&Plant { initial_output: 20.0, ..heater() }, holding("loopbench", LoopLocation::Host));
    let from = rig.frames.len();
    rig.run(1.0);
    let [first, second] = [rig.frames[from].sample, rig.frames[from + 1].sample];
    assert!(first.error().abs() < 0.2 && (first.output - 20.0).abs() < 0.01 && second.setpoint == 60.0, "{first:?}");
}

#[test]
fn takeovers_and_new_controllers_are_bumpless() {
    let adrc = Gains::Adrc(AdrcGains::new(AdrcOrder::First, 0.03, 0.05, 0.2));
    for location in [LoopLocation::Host, LoopLocation::Device] {
        let mut rig = Rig::armed(&Plant { noise: 0.0, ..heater() }, holding("loopbench", location));
        rig.run(60.0);
        let gains = |gains| Command::Gains(gains, None);
        for command in
            [Command::Manual(None), Command::Auto, gains(pid(5.0, 0.1, 0.0)), gains(adrc), gains(pid(2.0, 0.05, 0.0))]
        {
            rig.sim.command(command.clone()).unwrap();
            assert!(rig.bump(2.0) < 0.2 && rig.sim.status().is_in_sync, "{location:?} {command:?}");
        }
    }
}

#[test]
fn guardrails_bind_a_running_loop_but_not_a_rollback() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Device));
    rig.run(5.0);
    let mut ask = |gains| {
        rig.sim.command(Command::Gains(gains, None)).unwrap();
        rig.run(1.0);
        rig.sim.status().device_gains.unwrap().pid().unwrap().p
    };
    assert_eq!(ask(pid(0.1, 0.06, 0.0)), 0.1);
    assert!((ask(pid(50.0, 0.06, 0.0)) - 0.3).abs() < 1e-9);
    assert_eq!(ask(pid(2.4, 0.06, 0.0)), 2.4);
    assert_eq!(rig.texts_of(EventKind::Guardrail).len(), 1);
}

#[test]
fn the_observer_watches_a_pid_and_the_model_finds_the_load() {
    let mut rig = Rig::armed(&heater(), Config { model: Some(heater()), ..holding("loopbench", LoopLocation::Device) });
    rig.sim.device.plant.load = -8.0;
    let (last, b0) = (rig.run(600.0), rig.sim.status().observer.unwrap().b0);
    assert!((last.fhat / (-b0 * 40.5) - 1.0).abs() < 0.02, "{last:?}");
    let mean_load = (0..100).map(|_| rig.run(1.0).load).sum::<f64>() / 100.0;
    assert!((mean_load + 8.0).abs() < 0.3, "{mean_load}");
}

#[test]
fn the_output_that_holds_a_tank_is_no_load() {
    let tank = Plant { num: vec![0.02], den: vec![1.0, 0.0], holding_output: 40.0, offset: 50.0, ..heater() };
    let config = holding("loopbench", LoopLocation::Host).with_gains(Some(pid(8.0, 0.2, 0.0)));
    let mut rig = Rig::armed(&Plant { noise: 0.0, ..tank.clone() }, Config { model: Some(tank.clone()), ..config });
    rig.sim.device.plant.load = -8.0;
    let last = rig.run(600.0);
    assert!((last.load + 8.0).abs() < 0.1, "{last:?} {:?}", rig.texts_of(EventKind::Trip));
}

#[test]
fn what_a_device_cannot_do_is_refused_with_the_reason() {
    let safe = |output_safe| AskedLimits { output_safe: Some(output_safe), ..AskedLimits::default() };
    for (config, words) in [
        (holding("tuner", LoopLocation::Host), "takes no output"),
        (holding("tuner", LoopLocation::Device).with_limits(safe(5.0)), "--output-safe is 5"),
        (holding("loopbench", LoopLocation::Host).with_limits(safe(150.0)), "0 to 100"),
        (holding("tuner", LoopLocation::Device).with_gains(Some(pid(200.0, 0.0, 0.0))), "at most 100"),
        (Config { setpoint: Some(900.0), ..holding("tuner", LoopLocation::Device) }, "0.01 to 500"),
        (holding("lines", LoopLocation::Host), "only be heard"),
    ] {
        let why = Rig::new(&heater(), config).sim.command(Command::Arm).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
}

#[test]
fn a_released_device_runs_on_until_it_is_taken_back() {
    let mut rig = Rig::armed(&heater(), holding("loopbench", LoopLocation::Device));
    rig.run(5.0);
    rig.sim.command(Command::Release).unwrap();
    assert!((rig.run(400.0).sample.measurement - 60.0).abs() < 0.2 && !rig.sim.status().is_armed());
    rig.sim.command(Command::Stop).unwrap();
    assert_eq!(rig.sim.device.output(), 0.0);
}

#[test]
fn a_control_step_does_not_allocate() {
    let plant = heater();
    for gains in [Gains::Pid(plant.pid.unwrap()), Gains::Adrc(plant.adrc.unwrap())] {
        let config = super::informed(Config::default().with_gains(Some(gains)), &plant);
        let mut simulation = Simulation::new(&plant, config, 0).unwrap();
        (0..20).for_each(|_| simulation.step());
        simulation.command(Command::Arm).unwrap();
        (0..200).for_each(|_| simulation.step());
        let (Simulation { station, device, .. }, mut said) = (&mut simulation, Vec::new());
        for _ in 0..2000 {
            station.updates(0).for_each(drop);
            device.step(&mut said);
            let counted = allocation_counter::measure(|| station.receive(0, device.plant.time_s(), &said));
            assert_eq!((counted.count_total, station.outbox(0).starts_with(b"OUT:")), (0, true));
            said.clear();
            device.receive(station.outbox(0), &mut said);
            station.outbox(0).clear();
        }
    }
}
