//! Two loops on one device: a TCLab whose heaters warm each other, and a printer's hot end and bed.

use super::tests::pid;
use super::*;
use crate::control::Gains;
use crate::device::{self, Setup};
use crate::supervisor::{AskedLimits, State, Trip};

const TICK_S: f64 = 0.025;
const AMBIENT_C: f64 = 21.0;

/// A board with two heaters, which answers each line at once.
trait TwoHeaters {
    fn reply(&mut self, line: &str) -> String;
    fn advance(&mut self);
    fn outputs(&self) -> [f64; 2];
}

/// Each heater gives 0.6 °C per % after 40 s, of which a quarter reaches the other.
#[derive(Default)]
struct Lab {
    outputs: [f64; 2],
    rises: [f64; 2],
    /// It ignores this heater's commands.
    deaf: Option<usize>,
    ticks: u32,
}

impl TwoHeaters for Lab {
    fn reply(&mut self, line: &str) -> String {
        let heater = usize::from(line.get(1..2) == Some("2"));
        let ripple = 0.02 * f64::from(self.ticks * 7919 % 11);
        match &line[..1] {
            "V" => "TCLab Firmware 2.0.1 Arduino Uno\r\n".into(),
            "T" => format!("{:.2}\r\n", AMBIENT_C + self.rises[heater] + ripple),
            "Q" if self.deaf == Some(heater) => String::new(),
            word => {
                if word == "Q" {
                    self.outputs[heater] = line[3..].parse().unwrap();
                }
                format!("{:.2}\r\n", self.outputs[heater])
            }
        }
    }

    fn advance(&mut self) {
        self.ticks += 1;
        for heater in 0..2 {
            let drive = self.outputs[heater] + 0.25 * self.outputs[1 - heater];
            self.rises[heater] += TICK_S * (0.6 * drive - self.rises[heater]) / 40.0;
        }
    }

    fn outputs(&self) -> [f64; 2] {
        self.outputs
    }
}

/// Its heaters run a P and an I, and its listing of their gains does not say whose they are.
#[derive(Default)]
struct Printer {
    targets: [f64; 2],
    gains: [[f64; 3]; 2],
    integrals: [f64; 2],
    outputs: [f64; 2],
    rises: [f64; 2],
}

impl TwoHeaters for Printer {
    fn reply(&mut self, line: &str) -> String {
        let mut words = line.split(' ');
        let code = words.next().unwrap();
        let numbers: Vec<f64> = words.map(|word| word[1..].parse().unwrap()).collect();
        let heater = usize::from(code == "M140" || code == "M304");
        match code {
            "M105" => {
                let [hotend, bed] = [0, 1].map(|k| format!("{:.2} /{:.2}", AMBIENT_C + self.rises[k], self.targets[k]));
                let [power, bed_power] = self.outputs.map(|output| (output / 2.0).floor());
                return format!("ok T:{hotend} B:{bed} @:{power} B@:{bed_power}\n");
            }
            "M104" | "M140" => {
                self.targets[heater] = numbers[0];
                return "ok\n".into();
            }
            _ => self.gains[heater] = numbers.try_into().unwrap_or(self.gains[heater]),
        }
        let [p, i, d] = self.gains[heater];
        format!("echo: p:{p:.2} i:{i:.2} d:{d:.2}\nok\n")
    }

    fn advance(&mut self) {
        for (heater, gain) in [1.2, 0.4].into_iter().enumerate() {
            let error = self.targets[heater] - AMBIENT_C - self.rises[heater];
            let [p, i, _] = self.gains[heater];
            let output = p * error + self.integrals[heater];
            if (0.0..255.0).contains(&output) {
                self.integrals[heater] += TICK_S * i * error;
            }
            self.outputs[heater] = if self.targets[heater] > 0.0 { output.clamp(0.0, 255.0) } else { 0.0 };
            self.rises[heater] += TICK_S * (gain * self.outputs[heater] - self.rises[heater]) / 40.0;
        }
    }

    fn outputs(&self) -> [f64; 2] {
        self.outputs
    }
}

struct Pair<B> {
    station: Station,
    board: B,
    now_s: f64,
}

fn config(dialect: &str, target: &str, gains: Gains, setpoint: f64) -> Config {
    Config {
        dialect: device::find(dialect).unwrap(),
        setup: Setup { targets: vec![target.into()], ..Setup::default() },
        setpoint: Some(setpoint),
        ..Config::default()
    }
    .with_limits(AskedLimits { trip_above: Some(setpoint + 15.0), ..AskedLimits::default() })
    .with_gains(Some(gains))
}

fn lab() -> Pair<Lab> {
    Pair::new(
        config("tclab", "1", pid(8.0, 0.3, 0.0), 50.0),
        config("tclab", "2", pid(6.0, 0.2, 0.0), 40.0),
        Lab::default(),
    )
}

impl<B: TwoHeaters> Pair<B> {
    fn new(first: Config, second: Config, board: B) -> Self {
        let mut pair = Self { station: Station::new(first, vec![second]), board, now_s: 0.0 };
        pair.run(10.0);
        pair
    }

    fn run(&mut self, duration_s: f64) {
        for _ in 0..(duration_s / TICK_S) as usize {
            self.now_s += TICK_S;
            self.board.advance();
            self.station.tick(self.now_s);
            while !self.station.outbox(0).is_empty() {
                let sent = String::from_utf8(std::mem::take(self.station.outbox(0))).unwrap();
                for line in sent.lines().filter(|line| !line.is_empty()) {
                    self.station.receive(0, self.now_s, self.board.reply(line).as_bytes());
                }
            }
            (0..2).for_each(|index| drop(self.station.updates(index)));
        }
    }

    fn command(&mut self, index: usize, command: Command) {
        self.station.command(index, self.now_s, command).unwrap();
    }

    fn arm_both(&mut self) {
        self.command(0, Command::Arm);
        self.command(1, Command::Arm);
        self.run(300.0);
    }

    fn statuses(&self) -> [Status; 2] {
        [0, 1].map(|index| self.station.status(index))
    }

    #[track_caller]
    fn assert_holds(&self, setpoints: [f64; 2]) {
        for (status, setpoint) in self.statuses().into_iter().zip(setpoints) {
            let level = status.last.unwrap().sample.measurement;
            assert!(status.is_in_sync && (level - setpoint).abs() < 0.5, "{level} {:?}", status.state);
        }
    }

    #[track_caller]
    fn assert_stopped(&mut self) {
        self.run(2.0);
        assert_eq!(self.board.outputs(), [0.0; 2]);
        assert_eq!(self.statuses().map(|status| status.stop), [StopState::Confirmed; 2]);
        assert!(!self.station.is_driving());
    }
}

#[test]
fn both_heaters_of_a_tclab_hold_their_own_setpoints_and_one_stop_ends_both() {
    let mut pair = lab();
    pair.command(1, Command::Arm);
    pair.run(5.0);
    assert!(pair.board.outputs[0] == 0.0 && pair.board.outputs[1] > 0.0);
    pair.arm_both();
    pair.assert_holds([50.0, 40.0]);
    assert_eq!(pair.station.stop_frame(0), b"\nQ1 0\nQ2 0\n");
    pair.command(1, Command::Stop);
    pair.assert_stopped();
}

fn printer() -> Pair<Printer> {
    let hotend = config("marlin", "hotend", pid(12.0, 0.5, 0.0), 200.0);
    let bed = config("marlin", "bed", pid(30.0, 1.0, 0.0), 60.0);
    Pair::new(hotend, bed, Printer { gains: [[22.0, 1.0, 5.0], [10.0, 0.1, 7.0]], ..Printer::default() })
}

#[test]
fn a_hot_end_and_a_bed_run_their_own_gains() {
    let mut pair = printer();
    assert_eq!(pair.statuses().map(|status| status.device_gains), [pid(22.0, 1.0, 5.0), pid(10.0, 0.1, 7.0)].map(Some));
    pair.arm_both();
    pair.assert_holds([200.0, 60.0]);
    assert_eq!(pair.board.gains, [[12.0, 0.5, 0.0], [30.0, 1.0, 0.0]]);
    assert!(pair.station.command(1, pair.now_s, Command::Setpoint(200.0)).is_err());
    pair.station.stop();
    pair.assert_stopped();
}

#[test]
fn one_loops_trip_stops_the_other_and_says_whose_it_was() {
    let mut pair = lab();
    pair.arm_both();
    pair.board.rises[1] = 45.0;
    pair.run(3.0);
    pair.assert_stopped();
    let [first, second] = pair.statuses().map(|status| status.state);
    assert!(matches!(first, State::Tripped(Trip::OtherLoop { name, .. }) if name == "2"));
    assert!(matches!(second, State::Tripped(Trip::Above { .. } | Trip::ImpossibleReading { .. })), "{second:?}");
}

#[test]
fn a_stop_that_one_heater_ignores_is_confirmed_for_neither_and_its_tries_end() {
    let mut pair = lab();
    pair.arm_both();
    pair.board.deaf = Some(0);
    pair.station.stop();
    pair.run(10.0);
    assert_eq!(pair.statuses().map(|status| status.stop), [StopState::Unconfirmed; 2]);
    assert!(!pair.station.is_driving());
}

#[test]
fn a_test_of_one_loop_says_how_far_it_moved_the_other() {
    let mut pair = lab();
    pair.command(0, Command::Manual(Some(40.0)));
    pair.command(0, Command::Arm);
    pair.run(300.0);
    assert_eq!(
        pair.station.status(0).interactions(),
        ["Since this loop's test began, loop 2's measurement rose by 6 °C."]
    );

    // A loop that is on its way to its own setpoint is no witness.
    pair.command(1, Command::Arm);
    pair.run(10.0);
    pair.command(0, Command::Manual(Some(50.0)));
    pair.run(100.0);
    assert_eq!(pair.station.status(0).interactions(), [""; 0]);
}

#[test]
fn a_reboot_trips_whichever_loop_is_armed() {
    let mut pair = printer();
    pair.arm_both();
    pair.station.stop();
    pair.assert_stopped();
    pair.command(1, Command::Arm);
    pair.run(5.0);
    pair.station.receive(0, pair.now_s, b"start\n");
    assert_eq!(pair.station.status(1).state, State::Tripped(Trip::Reboot));
}

#[test]
fn a_line_typed_on_one_loop_is_held_to_the_limits_of_both() {
    let mut pair = printer();
    pair.command(0, Command::Type("M140 S100\n".into()));
    pair.run(100.0);
    pair.assert_stopped();
    assert!(matches!(pair.station.status(1).state, State::Tripped(Trip::Above { .. })));
}

#[test]
fn a_stop_does_not_switch_on_a_heater_that_was_never_armed() {
    let mut second = config("tclab", "2", pid(6.0, 0.2, 0.0), 40.0);
    second.settings.limits.output_safe = Some(30.0);
    let mut pair = Pair::new(config("tclab", "1", pid(8.0, 0.3, 0.0), 50.0), second, Lab::default());
    pair.command(0, Command::Arm);
    pair.run(5.0);
    pair.station.stop();
    pair.assert_stopped();
}

#[test]
fn a_late_listing_of_gains_is_not_taken_for_the_other_heaters() {
    let mut pair = printer();
    let before = pair.statuses().map(|status| status.device_gains);
    // Every reply comes 0.6 s late, which is after its time-out.
    let mut replies = std::collections::VecDeque::new();
    for _ in 0..800 {
        pair.now_s += TICK_S;
        pair.station.tick(pair.now_s);
        for line in String::from_utf8(std::mem::take(pair.station.outbox(0))).unwrap().lines() {
            replies.push_back((pair.now_s + 0.6, pair.board.reply(line)));
        }
        while let Some((_, reply)) = replies.pop_front_if(|(due_s, _)| *due_s <= pair.now_s) {
            pair.station.receive(0, pair.now_s, reply.as_bytes());
        }
        assert_eq!(pair.statuses().map(|status| status.device_gains), before, "{}", pair.now_s);
    }
}
