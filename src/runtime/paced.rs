//! Drives a simulation against the wall clock.

use std::time::{Duration, Instant};

use super::Pace;
use super::handle::SessionRequest;
use super::hub::Hub;
use crate::engine::Simulation;

const TICK: Duration = Duration::from_millis(20);
/// Time that a fast pace could not make up is dropped, not owed.
const MAX_ARREARS: Duration = Duration::from_millis(200);

pub async fn run(mut simulation: Simulation, mut pace: Pace, mut hub: Hub) {
    let brake = std::sync::Arc::clone(&hub.brake);
    let period_s = simulation.device.plant.period_s();
    // In lockstep, whether the experiment waits for a frame.
    let mut credit: Option<bool> = None;
    let (mut owed_s, mut last, mut published) = (0.0, Instant::now(), Instant::now());
    let mut load_end_s = None;
    while !hub.closing {
        let request = tokio::select! {
            biased;
            () = brake.wake.notified() => None,
            request = hub.requests.recv() => hub.handle(&mut simulation.station, simulation.device.plant.time_s(), request),
            () = tokio::time::sleep(TICK) => None,
        };
        match request {
            Some(SessionRequest::Pace(new)) => pace = new,
            Some(SessionRequest::Load { size, for_s }) if size.is_finite() => {
                simulation.device.plant.load = size;
                load_end_s = for_s.map(|for_s| simulation.time_s() + for_s);
            }
            Some(SessionRequest::Lockstep(on)) => credit = on.then_some(false),
            Some(SessionRequest::Credit) => credit = credit.map(|_| true),
            _ => {}
        }
        hub.apply_brake(&mut simulation.station);
        simulation.exchange();

        let now = Instant::now();
        owed_s += if pace.paused { -owed_s } else { (now - last).as_secs_f64() * pace.speed };
        (owed_s, last) = (owed_s.min(MAX_ARREARS.as_secs_f64() * pace.speed + period_s), now);
        while owed_s >= period_s && credit != Some(false) && now.elapsed() < TICK {
            if load_end_s.take_if(|end_s| simulation.time_s() >= *end_s).is_some() {
                simulation.device.plant.load = 0.0;
            }
            simulation.step();
            owed_s -= period_s;
            credit = credit.map(|_| !simulation.station.has_frames(0));
        }
        (hub.pace, hub.load) = (Some(pace), simulation.device.plant.load);
        brake.heartbeat(now, simulation.station.is_driving(), Vec::new);
        if credit.is_some() || now - published >= TICK / 2 {
            published = now;
            hub.publish(&mut simulation.station, credit.is_some());
        }
        hub.distribute(&mut simulation.station);
    }
    hub.finish(&mut simulation.station);
}
