//! The workstation's screen. It shows what the engine publishes and sends it commands; it controls nothing itself.
//!
//! `app` holds the state and routes `keys`; `live`, `editing`, `looking` and `replay` act on them;
//! `layout` places `bars`, `chart`, `panes` and `dialogs`; `jobs` keeps slow work off this thread.
//! `sources` changes what it is attached to, and `columns` asks what a log does not say.
//! `fitting` finds a model, `fit_view` shows it, and `trial` runs it in the simulator.
//! `tuning` runs the tuner and `designing` explores gains, each with its view; `recall` keeps what was verified.
//! `rounds` keeps the judged steps, `guiding` runs them, `rounds_view` shows them, and `retracing` finds a replay's.

mod app;
mod bars;
mod chart;
mod columns;
mod design_view;
mod designing;
mod dialogs;
mod editing;
mod fields;
mod fit_view;
mod fitting;
mod guiding;
mod jobs;
mod keys;
mod layout;
mod live;
mod looking;
mod panes;
mod recall;
mod replay;
mod retracing;
mod review;
mod rounds;
mod rounds_view;
mod sources;
mod steps;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod trial;
mod tune_view;
mod tuning;
mod window;
mod words;

use std::io::{self, IsTerminal};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

pub use app::App;
pub use columns::read_log;
pub use live::{Opening, starting_pace};
pub use replay::Recorded;
pub use sources::{Pick, Sources, Switched};

use crate::runtime;
use terminal::{Input, Screen};

/// The time between frames follows the data's pace, within these bounds.
const FRAME_S: (f64, f64) = (0.05, 0.125);
/// The newest sample's age is redrawn this often when nothing arrives.
const AGE_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Quit,
    /// By a signal, a panic or the terminal's going away.
    Interrupted,
}

/// Whether there is a terminal to run on.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Runs the screen until it is left. By then the output has been told to stop and the terminal is restored.
pub fn run(mut app: App) -> io::Result<Ending> {
    runtime::guard()?;
    let stopper = app.attachment.stopper.clone();
    stopper.aim(app.live().map(|live| live.handle.clone()));
    let mut screen = Screen::take()?;
    runtime::stop_on_panic();
    let ending = show(&mut app, &mut screen, stopper.clone());
    stopper.leave();
    drop(screen);
    app.close_fit();
    app.jobs.wait();
    // A terminal that has gone fails the write before the next look at it.
    if has_terminal() { ending } else { Ok(Ending::Interrupted) }
}

/// How long frames took to draw and write, which is logged when the screen closes.
#[derive(Default)]
struct FrameCosts {
    count: u32,
    total: Duration,
    worst: Duration,
}

impl FrameCosts {
    fn add(&mut self, cost: Duration) {
        (self.count, self.total, self.worst) = (self.count + 1, self.total + cost, self.worst.max(cost));
    }
}

impl Drop for FrameCosts {
    fn drop(&mut self) {
        let (count, mean, worst) = (self.count, self.total / self.count.max(1), self.worst);
        tracing::info!("The screen closed. {count} frames took {mean:.2?} each, at worst {worst:.2?}");
    }
}

fn show(app: &mut App, screen: &mut Screen, stopper: sources::Stopper) -> io::Result<Ending> {
    let (sender, inputs) = channel();
    terminal::read_keys(sender, stopper)?;
    let no_colour = theme::wants_no_colour();
    let (mut advanced, mut drawn, mut changed) = (Instant::now(), Instant::now(), true);
    let mut costs = FrameCosts::default();
    while !app.quitting {
        if runtime::interrupted().is_some() || !screen.is_taken() || !has_terminal() {
            return Ok(Ending::Interrupted);
        }
        changed |= app.advance(std::mem::replace(&mut advanced, Instant::now()).elapsed());
        if changed || (app.live().is_some() && !app.paused && drawn.elapsed() >= AGE_EVERY) {
            let began = Instant::now();
            screen.draw(|frame| {
                layout::draw(app, frame);
                if no_colour {
                    theme::remove_colour(frame.buffer_mut());
                }
            })?;
            drawn = Instant::now();
            costs.add(drawn - began);
        }
        let frame_s = (2.5 * app.rig().period_s / app.speed).clamp(FRAME_S.0, FRAME_S.1);
        let first = inputs.recv_timeout(Duration::from_secs_f64(frame_s));
        let waiting: Vec<Input> = first.into_iter().chain(inputs.try_iter()).collect();
        changed = !waiting.is_empty();
        // Keys that waited behind a stuck screen must not drive the output after a stop that followed them.
        let last_stop =
            waiting.iter().rposition(|input| matches!(input, Input::Key(key) if keys::urgent(*key).is_some()));
        for (index, input) in waiting.into_iter().enumerate() {
            match input {
                Input::Key(key) if Some(index) >= last_stop || keys::urgent(key).is_some() => app.key(key),
                Input::Key(key) if app.dialog.as_ref().is_some_and(|dialog| !dialog.can_drive()) => app.key(key),
                Input::Closed => return Ok(Ending::Interrupted),
                _ => {}
            }
        }
    }
    Ok(Ending::Quit)
}
