//! Drives the engine from a port. A sample is read, answered and written on this one thread.

use std::io::ErrorKind;

use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::time::{Interval, MissedTickBehavior};

use super::baud::BaudSearch;
use super::brake::Brake;
use super::hub::Hub;
use super::link::{Port, PortSettings};
use super::mutex::lock;
use super::reconnect::Reconnector;
use super::traffic::Direction;
use crate::engine::{Link, Station, Status, StopState, stale_after_s};
use crate::run::{Event, EventKind};

const TICK: Duration = Duration::from_millis(25);

/// Bytes that come sooner after opening were already on their way, and may start inside a line.
pub(super) const MID_LINE: Duration = Duration::from_millis(50);
/// More unwritten bytes than this mean that the device has stopped reading.
const MAX_BACKLOG_BYTES: usize = 2048;
/// On closing with a stop that the link swallowed: how long it is tried again, and how long a device then has to
/// make sense, in seconds and in its periods.
const REOPENING_S: f64 = 2.0;
const GREETING_S: f64 = 5.0;
const GREETING_PERIODS: f64 = 5.0;

/// The longest that closing waits for a device with this period to come back for its stop.
pub(super) fn reopening_limit_s(period_s: f64) -> f64 {
    REOPENING_S + GREETING_S + GREETING_PERIODS * period_s
}

async fn read(brake: &Brake, buffer: &mut [u8]) -> Result<usize, String> {
    std::future::poll_fn(|context| {
        let Some(port) = &mut *lock(&brake.port) else { return Poll::Pending };
        port.poll_read(context, buffer).map(|outcome| match outcome {
            Ok(0) => Err("the port closed".into()),
            Ok(count) => Ok(count),
            Err(error) => Err(error.to_string()),
        })
    })
    .await
}

fn write(hub: &Hub, now_s: f64, outbox: &mut Vec<u8>) -> Result<(), String> {
    let brake = &hub.brake;
    if outbox.is_empty() {
        return Ok(());
    }
    match brake.write(outbox) {
        Ok(count) => hub.note_traffic(now_s, Direction::Sent, outbox.drain(..count).as_slice()),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error.to_string()),
    }
    if outbox.len() > MAX_BACKLOG_BYTES {
        brake.pull(Some(crate::supervisor::Trip::LinkLost("the device has stopped reading".into())));
        outbox.clear();
    }
    Ok(())
}

/// The engine with its port, and all that lasts from one turn of its loop to the next.
struct PortDriver {
    station: Station,
    hub: Hub,
    began: Instant,
    ticks: Interval,
    ticked: Instant,
    search: Option<BaudSearch>,
    reconnector: Reconnector,
    /// When the port was opened, until the first byte passes either way.
    opened: Option<Instant>,
    buffer: Vec<u8>,
    /// The stop and the period of the device on the link that was last lost. The engine meets a device anew.
    lost_stop: Vec<u8>,
    lost_period_s: f64,
}

pub async fn run(station: Station, port: Box<dyn Port>, settings: PortSettings, hub: Hub) {
    let mut driver = PortDriver::new(station, port, settings, hub);
    driver.until_closed().await;
    if driver.has_lost_stop() {
        driver.reopen_for_stop().await;
    }
    driver.hub.finish(&mut driver.station);
}

impl PortDriver {
    fn new(station: Station, port: Box<dyn Port>, settings: PortSettings, hub: Hub) -> Self {
        *lock(&hub.brake.port) = Some(port);
        let began = Instant::now();
        let may_search = settings.baud.is_none() && settings.address().is_serial() && station.speaks_text_unasked();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            station,
            hub,
            began,
            ticks,
            ticked: began,
            search: may_search.then(BaudSearch::default),
            reconnector: Reconnector::new(settings),
            opened: Some(began),
            buffer: vec![0; 1 << 16],
            lost_stop: Vec::new(),
            lost_period_s: 0.0,
        }
    }

    async fn until_closed(&mut self) {
        while !self.hub.closing || self.station.is_driving() || !self.station.outbox().is_empty() {
            self.turn().await;
        }
    }

    /// Whether the stop is in doubt because of the link. A connection may fail without closing; a serial port does not.
    fn has_lost_stop(&self) -> bool {
        let is_lost = |status: Status| {
            let is_silent = status.age_s.is_some_and(|age_s| age_s > stale_after_s(status.period_s.unwrap_or(0.0)));
            let has_failed =
                status.link != Link::Ready || is_silent && !self.reconnector.settings.address().is_serial();
            has_failed && status.stop.is_in_doubt() && status.stop != StopState::NoCommand
        };
        self.reconnector.knows_device()
            && (0..self.station.loop_count()).any(|index| is_lost(self.station.status(index)))
    }

    /// The engine sends the stop that it owes as soon as the device makes sense again.
    async fn reopen_for_stop(&mut self) {
        if self.station.status(0).link == Link::Ready {
            self.lose_link("it fell silent");
        }
        if matches!(self.station.status(0).link, Link::Lost(_)) {
            self.reconnector.try_again();
        }
        let began = Instant::now();
        loop {
            let patience_s = match self.station.status(0).link {
                Link::Ready => return self.until_closed().await,
                Link::Lost(_) if !self.reconnector.is_opening() => REOPENING_S,
                _ => reopening_limit_s(self.lost_period_s),
            };
            if began.elapsed().as_secs_f64() > patience_s {
                break;
            }
            self.turn().await;
        }
        // A device that has gone mute may still listen. Nothing says that it did, so the stop stays in doubt.
        let _ = self.hub.brake.write(&self.lost_stop);
    }

    fn lose_link(&mut self, why: &str) {
        let status = self.station.status(0);
        if status.link == Link::Ready {
            self.lost_stop = self.station.stop_frame();
            self.lost_period_s = status.period_s.unwrap_or(0.0);
        }
        let port = lock(&self.hub.brake.port).take();
        self.reconnector.lost(port, status.link == Link::Ready);
        self.station.link_lost(why);
    }

    /// Waits for bytes, a request or the timer, and acts on it.
    async fn turn(&mut self) {
        let Self { station, hub, began, search, opened, buffer, .. } = self;
        let mut outcome = Ok(());
        tokio::select! {
            biased;
            count = read(&hub.brake, buffer) => outcome = count.map(|count| {
                if opened.take().is_some_and(|opened| opened.elapsed() < MID_LINE) {
                    station.expect_torn_line();
                }
                hub.apply_brake(station);
                let (now_s, bytes) = (began.elapsed().as_secs_f64(), &buffer[..count]);
                station.receive(now_s, bytes);
                hub.note_traffic(now_s, Direction::Received, bytes);
                search.iter_mut().for_each(|search| search.hear(bytes));
            }),
            () = hub.brake.wake.notified() => {}
            request = hub.requests.recv(), if !hub.closing => drop(hub.handle(station, began.elapsed().as_secs_f64(), request)),
            _ = self.ticks.tick() => {}
        }
        let now = Instant::now();
        let now_s = (now - *began).as_secs_f64();
        hub.apply_brake(station);
        hub.brake.heartbeat(now, station.is_driving(), || station.stop_frame());
        *opened = opened.filter(|_| station.outbox().is_empty());
        outcome = outcome.and_then(|()| write(hub, now_s, station.outbox()));

        // A flood keeps the port ready, so the timer and the requests cannot count on being chosen above.
        if now - self.ticked >= TICK / 2 {
            self.ticked = now;
            while let Ok(request) = hub.requests.try_recv() {
                hub.handle(station, now_s, Some(request));
            }
            station.tick(now_s);
            hub.publish(station, false);
            outcome = outcome.and_then(|()| write(hub, now_s, station.outbox()));
            if hub.closing && !station.is_driving() {
                station.outbox().clear();
            }
            self.search_baud(now_s);
            if let Some(port) = self.reconnector.poll().await {
                *lock(&self.hub.brake.port) = Some(port);
                self.opened = Some(Instant::now());
                self.station.reconnected();
            }
        }
        if let Err(why) = outcome {
            self.lose_link(&why);
        }
        self.hub.distribute(&mut self.station);
    }

    fn search_baud(&mut self, now_s: f64) {
        self.search.take_if(|_| self.station.has_made_sense() || self.station.is_driving());
        if let Some(baud) = self.search.as_mut().and_then(|search| search.next(now_s))
            && lock(&self.hub.brake.port).as_mut().is_some_and(|port| port.set_baud(baud).is_ok())
        {
            self.reconnector.settings.baud = Some(baud);
            self.hub.found_baud = Some(baud);
            self.station.expect_torn_line();
            let text = format!("Only noise came, so it listens at {baud} baud.");
            for index in 0..self.station.loop_count() {
                self.station.emit(index, Event::new(EventKind::Link(None), &text));
            }
        }
    }
}
