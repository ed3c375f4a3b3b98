//! Sessions on a pseudo-terminal whose far end the test plays.

use std::io::{Read, Write};
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use serialport::{SerialPort, TTYPort};

use super::handle::SessionRequest;
use super::recorder::QUEUE_UPDATES;
use super::*;
use crate::engine::{Command, Config, Link, Station, StopState, Update};
use crate::supervisor::{State, Trip};

struct PortFixture {
    session: Session,
    device: TTYPort,
    received: String,
    rows: u32,
    _held: TTYPort,
}

impl PortFixture {
    fn open(outputs: Outputs) -> Self {
        let (mut device, held) = TTYPort::pair().unwrap();
        device.set_timeout(Duration::from_millis(5)).unwrap();
        let port = PortSettings { path: held.name().unwrap(), ..PortSettings::default() };
        let config =
            Config { dialect: crate::device::find("tuner").unwrap(), setpoint: Some(60.0), ..Config::default() };
        Self {
            session: Session::open(vec![port], Station::new(config, Vec::new()), vec![outputs]).unwrap(),
            device,
            received: String::new(),
            rows: 0,
            _held: held,
        }
    }

    /// Plays a tuner sketch that reports the last setpoint it was sent, until `done`.
    fn play(&mut self, done: impl Fn(&Snapshot, &str) -> bool) {
        let began = Instant::now();
        while !done(&self.session.handle().status(), &self.received) {
            assert!(began.elapsed() < Duration::from_secs(60), "heard {:?}", self.received);
            let mut bytes = [0; 256];
            let count = self.device.read(&mut bytes).unwrap_or(0);
            self.received.push_str(&String::from_utf8_lossy(&bytes[..count]));
            let setpoint = self.received.rsplit_once("SETPOINT:").map_or("1", |(_, rest)| rest.trim());
            self.rows += 1;
            let _ = self.device.write_all(format!("{},{setpoint},20,0,0,1,0,0\n", 5 * self.rows).as_bytes());
        }
    }

    fn arm(&mut self) {
        self.play(|status, _| status.link == Link::Ready);
        self.session.handle().send(Command::Arm);
        self.play(|status, _| status.is_in_sync);
    }
}

#[test]
fn a_board_that_resets_on_opening_is_sent_nothing_until_it_makes_sense() {
    let mut fixture = PortFixture::open(Outputs::default());
    fixture.device.write_all(b"\x00\xfcboot v1.2\r\nheap 31000,ok\r\n").unwrap();
    fixture.session.handle().send(Command::Arm);
    fixture.play(|status, _| status.link == Link::Ready && status.counts.samples > 10);
    assert_eq!((fixture.received.as_str(), fixture.session.handle().status().is_armed()), ("", false));
}

#[test]
fn an_arming_that_was_asked_for_before_a_stop_does_not_outlive_it() {
    let mut fixture = PortFixture::open(Outputs::default());
    fixture.play(|status, _| status.link == Link::Ready);
    let handle = fixture.session.handle();
    let (pulls, (reply, outcome)) = (handle.brake.pulls(), sync_channel(1));
    handle.stop();
    handle.request(SessionRequest::Command(Command::Arm, pulls, Some(reply)));
    assert!(outcome.recv().unwrap().is_err() && !handle.status().is_armed());
}

#[test]
fn a_reader_that_is_stuck_neither_holds_up_the_engine_nor_builds_a_backlog() {
    let (outputs, updates) = Outputs::default().subscribed();
    let mut fixture = PortFixture::open(outputs);
    fixture.device.set_timeout(Duration::from_secs(60)).unwrap();
    let flood: String = (0..3 * QUEUE_UPDATES).map(|k| format!("{k},1,20,0,0,1,0,0\n")).collect();
    fixture.device.write_all(flood.as_bytes()).unwrap();
    let handle = fixture.session.handle();
    while handle.status().counts.samples < 3 * QUEUE_UPDATES as u64 - 1 || handle.status().age_s < Some(0.1) {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(updates.try_iter().count(), QUEUE_UPDATES);
    fixture.device.write_all(format!("{},1,20,0,0,1,0,0\n", 3 * QUEUE_UPDATES).as_bytes()).unwrap();
    assert!(matches!(updates.recv(), Ok(Update::Frame(gap)) if gap.sample.measurement.is_nan()));
}

/// A panic stops every session in its process, so this runs in one of its own.
#[test]
fn a_panic_on_any_thread_stops_the_output() {
    const ALONE: &str = "LOOPBENCH_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        let output = test.arg("a_panic_on_any_thread_stops_the_output").env(ALONE, "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    let mut fixture = PortFixture::open(Outputs::default());
    fixture.arm();
    std::thread::spawn(|| panic!("on purpose")).join().unwrap_err();
    fixture.play(|status, received| received.ends_with("SETPOINT:0.01\n") && status.stop == StopState::Confirmed);
    assert_eq!(fixture.session.close().state, State::Tripped(Trip::Internal("a panic")));
}
