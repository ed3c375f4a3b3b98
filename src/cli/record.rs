//! `loopbench record`

use super::args::MetricsArgs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::answer::{Answer, Exit, tell};
use super::args::positive;
use super::configure;
use super::link_args::LinkArgs;
use crate::engine::{Link, Station, Status};
use crate::runtime::{self, Handle, Outputs, Session};
use crate::supervisor::{MIN_CLOCK_SHARE, Trip};
use crate::text::duration;

const LOOK_EVERY: Duration = Duration::from_millis(25);
/// After this long without a first sample, the user is told what to check. Any board has booted by then.
const HINT_AFTER_S: f64 = 10.0;
/// The longest time between a device's lines that is waited for, as a kiln's controller may take.
const SLOWEST_PERIOD_S: f64 = 30.0;
/// A first sample can take a torn line, a header, and the rows that show the dialect and the columns.
const LINES_TO_MEET: f64 = 7.0;
/// This many bytes are many more lines than that, so waiting for more will not help.
const BYTES_TO_MEET: u64 = 4096;
/// Telemetry has stopped once this many samples are missed, and this long has passed, which outlasts a USB stall.
const STOPPED_AFTER: (f64, f64) = (3.0, 2.0);

/// Listen to a device and record it, without ever driving it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench record --port /dev/ttyACM0 --out run.csv --duration 600")]
pub struct Args {
    /// The new file to record to
    #[arg(long, value_name = "FILE.csv")]
    out: PathBuf,
    /// Seconds from the first sample [default: until the port closes, or Ctrl-C]
    #[arg(long, value_name = "S", value_parser = positive)]
    duration: Option<f64>,
    /// After an unplug, wait for the device and go on
    #[arg(long)]
    reconnect: bool,
    #[command(flatten)]
    link: LinkArgs,
    #[command(flatten)]
    serving: MetricsArgs,
}

pub fn run(args: Args) -> Result<Answer> {
    args.serving.serve()?;
    let profile = args.link.profile()?;
    let outputs = Outputs { recording: Some(args.out.clone()), duration_s: args.duration, ..Outputs::default() };
    let station = Station::new(configure::listening(&profile)?, Vec::new());
    let session = Session::open(configure::ports(&profile, args.reconnect)?, station, vec![outputs])?;
    tell(&format!("Recording to {}. Ctrl-C ends it.", args.out.display()));
    let failure = listen(&session.handle(), &args).err();
    let last = session.close();
    let (rows, error) = last.recording.clone().map_or((0, None), |recording| (recording.rows, recording.error));
    let (bad_lines, dropped) = (last.counts.bad_lines, last.dropped);
    let json = json!({
        "rows": rows, "bad_lines": bad_lines, "dropped": dropped,
        "not_finite": last.counts.not_finite, "dialect": last.capabilities.name,
    });
    let mut lines = vec![format!("{rows} rows recorded; {bad_lines} lines skipped, {dropped} rows dropped.")];
    if rows > 0 && error.is_none() {
        lines.push(format!("Next: loopbench replay {}", super::answer::typed(&args.out)));
    }
    let answer = Answer::new(json, lines);
    let nothing = (rows == 0).then(|| (Exit::Error, format!("nothing was recorded: {}", last.silence())));
    Ok(match error.map(|error| (Exit::Error, error)).or(failure).or(nothing) {
        Some((exit, why)) => answer.failing(exit, why),
        None => answer,
    })
}

/// Waits until the recording is over.
fn listen(handle: &Handle, args: &Args) -> Result<(), (Exit, String)> {
    let (began, mut has_told, mut first_s) = (Instant::now(), false, None);
    let may_give_up = args.link.port.wait.seconds.is_some() || args.duration.is_some() && !args.reconnect;
    loop {
        std::thread::sleep(LOOK_EVERY);
        let (status, waited_s) = (handle.status(), began.elapsed().as_secs_f64());
        if let Some(signal) = runtime::interrupted() {
            return Err((Exit::Stopped, format!("stopped by {signal}")));
        }
        if let Some((_, why)) = &status.unassigned {
            return Err((Exit::Error, why.to_string()));
        }
        let is_closed = matches!(status.link, Link::Lost(_)) && !args.reconnect;
        if is_closed || status.recording.as_ref().is_some_and(|recording| !recording.active) {
            return Ok(());
        }
        let trouble = match status.last.map(|last| last.sample.time_s).zip(status.age_s) {
            None if may_give_up && waited_s > meeting_s(status.counts.bytes, args.link.port.wait.seconds) => {
                return Err((Exit::Error, status.silence()));
            }
            None if waited_s <= HINT_AFTER_S => None,
            None if status.counts.bytes >= BYTES_TO_MEET => Some(status.silence()),
            None => Some(format!(
                "a slow device takes several lines to be understood. If it is not slow: {}",
                status.silence()
            )),
            Some((last_s, age_s)) if has_stopped(&status, age_s) => {
                let why = format!("the telemetry stopped after {}; check the device and its cable", duration(last_s));
                // It may come back, so the recording stays open for all of its time.
                match args.duration.filter(|&duration_s| last_s + age_s > duration_s) {
                    Some(duration_s) if last_s + status.period_s.unwrap_or(0.0) >= duration_s => return Ok(()),
                    Some(_) => return Err((Exit::Stopped, why)),
                    None => Some(why),
                }
            }
            Some((device_s, age_s)) => {
                let host_s = waited_s - *first_s.get_or_insert(waited_s);
                if args.duration.is_some_and(|duration_s| host_s > duration_s) && is_behind(device_s, age_s, host_s) {
                    return Err((Exit::Stopped, Trip::Clock { device_s, host_s }.to_string()));
                }
                None
            }
        };
        if !std::mem::replace(&mut has_told, trouble.is_some()) {
            trouble.inspect(|why| tell(&format!("Still waiting: {why}.")));
        }
    }
}

/// How long a first sample is waited for, when `bytes` have come and a line may take `wait_s`.
fn meeting_s(bytes: u64, wait_s: Option<f64>) -> f64 {
    match bytes {
        0 => wait_s.unwrap_or(HINT_AFTER_S + SLOWEST_PERIOD_S),
        1..BYTES_TO_MEET => LINES_TO_MEET * wait_s.unwrap_or(SLOWEST_PERIOD_S),
        _ => wait_s.unwrap_or(HINT_AFTER_S),
    }
}

/// Whether a device's clock is so far behind the host's that it would never end the recording in time.
fn is_behind(device_s: f64, age_s: f64, host_s: f64) -> bool {
    host_s > STOPPED_AFTER.1 && device_s + age_s < MIN_CLOCK_SHARE * host_s
}

fn has_stopped(status: &Status, age_s: f64) -> bool {
    let (samples, least_s) = STOPPED_AFTER;
    age_s > (samples * status.period_s.unwrap_or(SLOWEST_PERIOD_S)).max(least_s)
}
