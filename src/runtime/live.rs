//! Drives the engine from a serial port. A sample is read, answered and written on this one thread.

use std::io::ErrorKind;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::MissedTickBehavior;
use tokio_serial::SerialStream;

use super::brake::Brake;
use super::hub::Hub;
use super::mutex::lock;
use super::{PortSettings, ports};
use crate::engine::Engine;

const TICK: Duration = Duration::from_millis(25);
const RECONNECT_EVERY: Duration = Duration::from_millis(500);
/// Bytes that come sooner after opening were already on their way, and may start inside a line.
pub(super) const MID_LINE: Duration = Duration::from_millis(50);
/// More unwritten bytes than this mean that the device has stopped reading.
const MAX_BACKLOG_BYTES: usize = 2048;

async fn read(brake: &Brake, buffer: &mut [u8]) -> Result<usize, String> {
    std::future::poll_fn(|context| {
        let (mut port, mut buffer) = (lock(&brake.port), ReadBuf::new(buffer));
        let Some(port) = &mut *port else { return Poll::Pending };
        Pin::new(port).poll_read(context, &mut buffer).map(|outcome| match outcome {
            Ok(()) if buffer.filled().is_empty() => Err("the port closed".into()),
            Ok(()) => Ok(buffer.filled().len()),
            Err(error) => Err(error.to_string()),
        })
    })
    .await
}

fn write(brake: &Brake, outbox: &mut Vec<u8>) -> Result<(), String> {
    if outbox.is_empty() {
        return Ok(());
    }
    match brake.write(outbox) {
        Ok(count) => drop(outbox.drain(..count)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error.to_string()),
    }
    if outbox.len() > MAX_BACKLOG_BYTES {
        brake.pull(Some(crate::supervisor::Trip::LinkLost("the device has stopped reading".into())));
        outbox.clear();
    }
    Ok(())
}

pub async fn run(mut engine: Engine, port: SerialStream, mut settings: PortSettings, mut hub: Hub) {
    let (brake, began) = (std::sync::Arc::clone(&hub.brake), Instant::now());
    *lock(&brake.port) = Some(port);
    let identity = settings.reconnect.then(|| ports::identity(&settings.path)).flatten();
    // When the port was opened, until the first byte passes either way; and when it was last missed.
    let (mut opened, mut missed) = (Some(began), None);
    let mut buffer = vec![0; 1 << 16];
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut ticked = began;

    while !hub.closing || engine.is_driving() || !engine.outbox().is_empty() {
        let mut outcome = Ok(());
        tokio::select! {
            biased;
            count = read(&brake, &mut buffer) => outcome = count.map(|count| {
                if opened.take().is_some_and(|opened| opened.elapsed() < MID_LINE) {
                    engine.expect_torn_line();
                }
                hub.apply_brake(&mut engine);
                engine.receive(began.elapsed().as_secs_f64(), &buffer[..count]);
            }),
            () = brake.wake.notified() => {}
            request = hub.requests.recv(), if !hub.closing => drop(hub.handle(&mut engine, began.elapsed().as_secs_f64(), request)),
            _ = ticks.tick() => {}
        }
        let now = Instant::now();
        hub.apply_brake(&mut engine);
        brake.heartbeat(now, engine.is_driving(), || engine.stop_frame());
        opened = opened.filter(|_| engine.outbox().is_empty());
        outcome = outcome.and_then(|()| write(&brake, engine.outbox()));

        // A flood keeps the port ready, so the timer and the requests cannot count on being chosen above.
        if now - ticked >= TICK / 2 {
            ticked = now;
            let now_s = (now - began).as_secs_f64();
            while let Ok(request) = hub.requests.try_recv() {
                hub.handle(&mut engine, now_s, Some(request));
            }
            engine.tick(now_s);
            hub.publish(&mut engine, false);
            outcome = outcome.and_then(|()| write(&brake, engine.outbox()));
            if hub.closing && !engine.is_driving() {
                engine.outbox().clear();
            }
        }
        if let Err(why) = outcome {
            *lock(&brake.port) = None;
            engine.link_lost(&why);
            missed = Some(now);
        }
        if settings.reconnect && missed.is_some_and(|missed| now - missed >= RECONNECT_EVERY) {
            missed = Some(now);
            if let Some(port) = ports::reopen(&mut settings, identity.as_ref()) {
                (*lock(&brake.port), opened, missed) = (Some(port), Some(Instant::now()), None);
                engine.reconnected();
            }
        }
        hub.distribute(&mut engine);
    }
    hub.finish(&mut engine);
}
