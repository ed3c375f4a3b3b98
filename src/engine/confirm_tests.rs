//! A sketch whose own PID runs, and which holds its settings to so many decimals.

use super::tests::pid;
use super::*;
use crate::device::{Setup, Templates};
use crate::supervisor::{AskedLimits, State, Trip};

struct Sketch {
    station: Station,
    now_s: f64,
    decimals: i32,
    obeys: bool,
    setpoint: f64,
    gains: [f64; 3],
}

impl Sketch {
    /// It reads 295.15, and was holding that.
    fn armed(decimals: i32) -> Self {
        let commands = Templates {
            setpoint: Some("sp {value}\n".into()),
            gains: Some("pid {p} {i} {d}\n".into()),
            stop: Some("off\n".into()),
            ..Templates::default()
        };
        let config = Config { setup: Setup { commands, ..Setup::default() }, ..Config::default() }
            .with_limits(AskedLimits { trip_above: Some(350.0), trip_below: Some(250.0), ..AskedLimits::default() });
        let station = Station::new(config, Vec::new());
        let mut sketch = Self { station, now_s: 0.0, decimals, obeys: true, setpoint: 295.15, gains: [2.0, 0.1, 0.0] };
        sketch.run(2.0);
        sketch.ask(Command::Arm);
        sketch
    }

    fn run(&mut self, duration_s: f64) {
        for _ in 0..(10.0 * duration_s) as usize {
            self.now_s += 0.1;
            let sent = String::from_utf8(std::mem::take(self.station.outbox(0))).unwrap();
            for line in sent.lines().filter(|_| self.obeys) {
                let scale = 10f64.powi(self.decimals);
                let held = |word: &str| (word.parse::<f64>().unwrap() * scale).round() / scale;
                match line.split(' ').collect::<Vec<_>>()[..] {
                    ["sp", value] => self.setpoint = held(value),
                    ["pid", p, i, d] => self.gains = [p, i, d].map(held),
                    _ => {}
                }
            }
            let [p, i, d] = self.gains;
            let line = format!("setpoint:{:.3},temp:295.15,pwm:30,kp:{p:.3},ki:{i:.3},kd:{d:.3}\n", self.setpoint);
            self.station.receive(0, self.now_s, line.as_bytes());
            self.station.tick(self.now_s);
        }
    }

    fn ask(&mut self, command: Command) {
        self.station.command(0, self.now_s, command).unwrap();
        self.run(6.0);
    }

    #[track_caller]
    fn assert_in_sync(&self) {
        assert!(self.station.status(0).is_in_sync, "{:?}", self.station.status(0).state);
    }
}

#[test]
fn a_setpoint_that_is_near_the_last_is_confirmed_by_its_echo() {
    let mut sketch = Sketch::armed(3);
    sketch.ask(Command::Setpoint(295.153));
    sketch.assert_in_sync();
    assert_eq!(sketch.setpoint, 295.153);
}

#[test]
fn a_device_may_round_its_settings() {
    let mut sketch = Sketch::armed(1);
    // Of each kind, the first rounds to what it has, and the others move it.
    for setpoint in [295.17, 296.03, 296.44] {
        sketch.ask(Command::Setpoint(setpoint));
        sketch.assert_in_sync();
    }
    for gains in [pid(2.04, 0.12, 0.0), pid(2.748, 0.17, 0.0), pid(2.72, 0.23, 0.0)] {
        sketch.ask(Command::Gains(gains, None));
        sketch.assert_in_sync();
        assert_eq!(sketch.station.status(0).gains, Some(gains));
    }
    assert_eq!((sketch.setpoint, sketch.gains), (296.4, [2.7, 0.2, 0.0]));
}

#[test]
fn a_device_that_keeps_round_settings_is_not_taken_to_have_rounded_new_ones() {
    for command in [Command::Gains(pid(2.4, 0.1, 0.0), None), Command::Setpoint(296.0)] {
        let mut sketch = Sketch::armed(3);
        sketch.obeys = false;
        sketch.ask(command);
        assert!(matches!(sketch.station.status(0).state, State::Tripped(Trip::Unconfirmed(_))));
    }
}
