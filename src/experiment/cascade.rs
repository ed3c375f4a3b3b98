//! A cascade is tuned from the inside out: the inner loop first, and then the outer one through it.

use super::history::{TuneResult, TuningHistory};
use super::put_back::put_back;
use super::request::{Afterwards, TuneRequest};
use super::{Bench, Experiment, Halt};
use crate::design::staged::Rules;
use crate::engine::{Command, INNER_LOOP, OUTER_LOOP};
use crate::model::Plant;
use crate::run::{Event, EventKind, TuneStatus};
use crate::signal::Sample;

/// Tunes each loop with `tune_one`.
pub(super) fn tune(
    experiment: &mut Experiment,
    request: &TuneRequest,
    tune_one: impl Fn(&mut Experiment, &TuneRequest) -> TuneResult,
) -> TuneResult {
    let start = experiment.status();
    let of_inner = TuneRequest {
        rules: Rules::default(),
        setpoint: request.inner_setpoint(&start),
        levels: Vec::new(),
        afterwards: Afterwards::Hold,
        ..request.clone()
    };
    // The outer loop's limits also watch over the inner loop's test.
    let aims: Vec<f64> = request.levels.iter().copied().chain(request.setpoint).collect();
    let opened = if start.is_armed() { experiment.send(Command::Stop) } else { Ok(()) };
    if let Err(halt) = opened.and_then(|()| experiment.fix_limits(&aims)) {
        return TuningHistory::new(request.max_rounds).close(experiment, Err(halt));
    }
    experiment.begin("Tuning the inner loop", None);
    experiment.turn_to(INNER_LOOP);
    let inner = tune_one(experiment, &of_inner);
    let turned = match inner.gains.zip(inner.model.as_ref()).filter(|_| inner.status == TuneStatus::Done) {
        Some((gains, model)) => {
            experiment.inner = Some(Plant { pid: gains.pid(), adrc: gains.adrc(), ..model.plant.clone() });
            turn_outwards(experiment).map(|()| gains)
        }
        None => {
            experiment.turn_to(OUTER_LOOP);
            Err(halt_of(&inner, experiment))
        }
    };
    let outer = match turned {
        Ok(gains) => {
            experiment.emit(Event::new(EventKind::Mode, format!("The inner loop is verified, with {gains}.")));
            tune_one(experiment, request)
        }
        Err(halt) => TuningHistory::new(request.max_rounds).close(experiment, Err(halt)),
    };
    if let Some(inner_start) = start.inner.as_deref().filter(|_| outer.status != TuneStatus::Done) {
        experiment.turn_to(INNER_LOOP);
        put_back(experiment, inner_start);
        experiment.turn_to(OUTER_LOOP);
    }
    TuneResult { inner: Some(Box::new(inner)), ..outer }
}

/// Goes on to the outer loop, whose plant the inner loop's test has been moving from the start.
fn turn_outwards(experiment: &mut Experiment) -> Result<(), Halt> {
    let caught_up = experiment.catch_up();
    let of_inner = std::mem::take(&mut experiment.samples);
    let of_outer = std::mem::take(&mut experiment.other_loop);
    experiment.turn_to(OUTER_LOOP);
    let mut before = [f32::NAN; 2];
    for (inner, [measurement, output]) in of_inner.iter().zip(of_outer) {
        experiment.samples.push(Sample {
            measurement: measurement.into(),
            output: output.into(),
            ..Sample::gap(inner.time_s)
        });
        experiment.other_loop.push(before);
        before = [inner.measurement as f32, inner.output as f32];
    }
    caught_up.map(drop)
}

/// What an inner loop's failure means for the whole.
fn halt_of(inner: &TuneResult, experiment: &Experiment) -> Halt {
    let why = format!("the inner loop was not tuned: {}", inner.reason);
    match inner.reason_code {
        _ if inner.status == TuneStatus::Tripped => Halt::of(&experiment.status()),
        Some(code) => Halt::GaveUp(code, why),
        None => Halt::Refused(why),
    }
}
