//! `loopbench record`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::answer::tell;
use super::args::{LinkArgs, positive};
use super::{Answer, Exit};
use crate::engine::Link;
use crate::runtime::{self, Outputs, Session, Snapshot};

const LOOK_EVERY: Duration = Duration::from_millis(25);
/// After this long without a sample, the user is told why.
const HINT_AFTER: Duration = Duration::from_secs(10);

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
}

pub fn run(args: Args) -> Result<Answer> {
    let profile = args.link.profile()?;
    let outputs = Outputs { recording: Some(args.out.clone()), duration_s: args.duration, events: None };
    let session = Session::open(args.link.port(&profile, args.reconnect)?, args.link.config(&profile)?, outputs)?;
    tell(&format!("Recording to {}. Ctrl-C ends it.", args.out.display()));
    let (handle, began, mut hinted) = (session.handle(), Instant::now(), false);
    let cut_short = loop {
        std::thread::sleep(LOOK_EVERY);
        let status = handle.status();
        if let Some(signal) = runtime::interrupted() {
            break Some((Exit::Stopped, format!("stopped by {signal}")));
        }
        if let Some((_, why)) = &status.unassigned {
            break Some((Exit::Error, why.to_string()));
        }
        if is_over(&status, &args) {
            break None;
        }
        if status.counts.samples == 0 && began.elapsed() > HINT_AFTER {
            if args.duration.is_some() && !args.reconnect {
                break Some((Exit::Error, status.silence()));
            } else if !std::mem::replace(&mut hinted, true) {
                tell(&format!("Still waiting: {}.", status.silence()));
            }
        }
    };
    let last = session.close();
    let (rows, error) = last.recording.clone().map_or((0, None), |recording| (recording.rows, recording.error));
    let (bad_lines, dropped) = (last.counts.bad_lines, last.dropped);
    let json = json!({
        "rows": rows, "bad_lines": bad_lines, "dropped": dropped,
        "not_finite": last.counts.not_finite, "dialect": last.traits.name,
    });
    let mut lines = vec![format!("{rows} rows recorded; {bad_lines} lines skipped, {dropped} rows dropped.")];
    if last.counts.samples == 0 {
        // Empty files would only block the next try.
        [crate::record::trace_path(&args.out), args.out].iter().for_each(|path| drop(std::fs::remove_file(path)));
    } else {
        lines.push(format!("Next: loopbench replay {}", super::answer::typed(&args.out)));
    }
    let answer = Answer::new(json, lines);
    Ok(match error.map(|error| (Exit::Error, error)).or(cut_short) {
        Some((exit, why)) => answer.failing(exit, why),
        None => answer,
    })
}

fn is_over(status: &Snapshot, args: &Args) -> bool {
    // A device that falls silent must not hold a timed recording open.
    let elapsed_s = status.last.map(|last| last.sample.time_s + status.age_s.unwrap_or(0.0));
    let overdue = args.duration.zip(elapsed_s).is_some_and(|(duration_s, elapsed_s)| elapsed_s > duration_s + 1.0);
    let closed = matches!(status.link, Link::Lost(_)) && !args.reconnect;
    overdue || closed || status.recording.as_ref().is_some_and(|recording| !recording.active)
}
