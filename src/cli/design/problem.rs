//! From `design`'s flags to a problem.

use std::path::Path;

use anyhow::Result;

use super::args::Args;
use crate::analysis::diagnosis::RecoveredLaw;
use crate::cli::answer::{Exit, Failure, misuse, while_fitting};
use crate::control::{ControlLaw, OutputLimits};
use crate::design::export::{Target, full_power};
use crate::design::{ControllerKind, DesignSpec, Model, ModelSource, Problem, Rig};
use crate::device::{self, Capabilities, Setup};
use crate::model::Plant;
use crate::run::{LawSource, Overrides, Run, beyond_data};
use crate::signal::channels::{Label, Sensed, sensed};
use crate::text::{number, printable};

const ANY_ANTI_WINDUP: &str = "The log does not show the firmware's anti-windup. The gains work whether it clamps the \
    I term or pauses it at a limit; with neither, a large step will overshoot.";

/// A problem, and what to tell the user about where it came from.
pub struct Prepared {
    pub problem: Problem,

    pub notes: Vec<String>,
    /// The law found in a log, if the gains are for the firmware that made it.
    pub recovered: Option<RecoveredLaw>,
}

pub fn prepare(args: &Args, spec: &DesignSpec) -> Result<Prepared> {
    let device = device(args, spec)?;
    let mut prepared = match (&args.file, &args.plant) {
        (Some(path), _) => from_log(path, args, spec, device.as_ref())?,
        (None, Some(name)) => from_plant(name, args, spec, device.as_ref())?,
        (None, None) => return Err(misuse("give a log's file or --plant")),
    };
    prepared.notes.extend(device.map(|Capabilities { name, law, .. }| match law {
        Some(_) if spec.controller != ControllerKind::Adrc => {
            format!("Designed for the PID law of the {name} dialect.")
        }
        _ => format!("Designed for a loop that loopbench closes: the {name} dialect has no such controller."),
    }));
    Ok(prepared)
}

/// What `--dialect` says of the device.
fn device(args: &Args, spec: &DesignSpec) -> Result<Option<Capabilities>> {
    let Some(name) = args.dialect.as_deref().filter(|&name| name != device::DIALECTS[0].name) else {
        return Ok(None);
    };
    let capabilities = (device::find(name)?.host)(&Setup::default()).capabilities(0).clone();
    if spec.controller == ControllerKind::Adrc && capabilities.law.is_some() && !capabilities.manual {
        return Err(misuse(format!("a {name} device takes no output from loopbench, so it cannot run an ADRC")));
    }
    Ok(Some(capabilities))
}

/// `problem` within the flags' limits, and on their target.
fn finish(mut problem: Problem, args: &Args, spec: &DesignSpec, is_range_known: bool) -> Result<Problem> {
    let whole = if is_range_known { problem.limits } else { OutputLimits::NONE };
    let (min, max) = (args.output_min.unwrap_or(problem.limits.min), args.output_max.unwrap_or(problem.limits.max));
    let limits = OutputLimits::new(min, max).map_err(|error| misuse(error.to_string()))?;
    problem.limits = args.output_rate.map_or(Ok(limits), |rate| limits.with_rates(rate, rate))?;
    if let Some(target) = spec.to {
        let there = target.check_cap(limits, whole).and_then(|()| problem.on_target(target));
        problem = there.map_err(|error| misuse(error.to_string()))?;
    }
    // Limits and wind-up show only on a real step.
    if spec.to.is_some() || args.output_min.or(args.output_max).or(args.output_rate).is_some() {
        problem = problem.with_some_step();
        if problem.step.is_none() && (problem.limits != OutputLimits::NONE) {
            return Err(misuse("the output's limits act only on a real step; give its end with --setpoint"));
        }
    }
    Ok(problem)
}

fn from_plant(name: &str, args: &Args, spec: &DesignSpec, device: Option<&Capabilities>) -> Result<Prepared> {
    let options = args.log.options();
    if options != (crate::files::logs::Options { period_s: options.period_s, ..Default::default() }) {
        return Err(misuse("a plant has no columns; leave out the flags that say how to read a log"));
    }
    let mut plant = crate::files::profile::load_plant(name)?;
    let sample_s = options.period_s.or(plant.sample_s).or(device.and_then(|device| device.period_s));
    plant = Plant { setpoint: args.setpoint.or(plant.setpoint), sample_s, ..plant };
    plant.validate().map_err(|error| misuse(error.to_string()))?;
    let limits = device.map(|device| device.range).filter(|range| is_closed(range) && !is_closed(&plant.limits()));
    let rig = Rig {
        limits: limits.unwrap_or(OutputLimits::NONE),
        ..Rig::under(device.and_then(|device| device.law).unwrap_or(ControlLaw::OURS))
    };
    let problem = finish(Problem::new(&Model::given(&plant), &rig), args, spec, true)?;
    if let Some((asked_s, own_s)) = options.period_s.zip(problem.period_s)
        && (own_s / asked_s - 1.0).abs() > 1e-6
    {
        return Err(misuse(format!("this firmware would run every {} s; leave out --period", number(own_s))));
    }
    Ok(Prepared { problem, notes: Vec::new(), recovered: None })
}

fn is_closed(limits: &OutputLimits) -> bool {
    limits.span().is_finite()
}

fn from_log(path: &Path, args: &Args, spec: &DesignSpec, device: Option<&Capabilities>) -> Result<Prepared> {
    let run = crate::files::open(path, &args.log.options())?;
    let model = while_fitting(|| run.model()).map_err(|why| Failure(Exit::Untrusted, why))?;
    let mut notes = [origin(path, &run, &model), run.all_warnings()].concat();
    let (is_adrc, mut rig) = (spec.controller == ControllerKind::Adrc, run.rig_for(&model));
    let law = device.and_then(|device| device.law).filter(|_| !is_adrc);
    let law = law.or((device.is_some() || is_adrc).then_some(ControlLaw::OURS));
    let is_range_known = rig.limits.max.is_finite();
    let range = device.map(|device| device.range).filter(|range| is_closed(range) && !is_range_known);
    (rig.law, rig.limits) = (law.unwrap_or(rig.law), range.unwrap_or(rig.limits));
    // A firmware starts from cold, which is when it winds up.
    let overrides = Overrides { rig: Some(rig), setpoint: args.setpoint, filters: None, from_rest: spec.to.is_some() };
    let problem = run.problem(&model, overrides);
    let (problem, is_range_known) = match spec.to {
        Some(target) if range.is_none() => for_firmware(problem, target, &run, args)?,
        _ => (problem, is_range_known),
    };
    if !is_range_known && range.is_none() && args.output_max.is_none() {
        let [min, max] = [args.output_min.unwrap_or(problem.limits.min), problem.limits.max].map(number);
        notes.push(format!(
            "The output is taken to run from {min} to {max}; --output-min and --output-max correct that."
        ));
    }
    let is_for_same_firmware = spec.to.is_none() && law.is_none();
    let law = match run.law().1 {
        LawSource::Recovered => "the PID law found in the log, which `loopbench analyze` shows",
        LawSource::Assumed => "a plain PID, with no setpoint weight or filter, since the log does not show its law",
        _ => "the PID law that the recording ran under",
    };
    notes.extend(is_for_same_firmware.then(|| format!("Designed for {law}; --to chooses another.")));
    let problem = finish(problem, args, spec, is_range_known || range.is_some())?;
    if !problem.other_clamps.is_empty() {
        notes.push(ANY_ANTI_WINDUP.into());
    }
    notes.splice(..0, beyond_data(&problem, &run.samples));
    Ok(Prepared { problem, notes, recovered: run.findings().controller.clone().filter(|_| is_for_same_firmware) })
}

/// Makes sure that a log gives what `target` needs to know of the loop. Also says whether the output's range is known.
fn for_firmware(mut problem: Problem, target: Target, run: &Run, args: &Args) -> Result<(Problem, bool)> {
    let measurement = &run.columns.measurement;
    if target.for_units(&run.units) == Target::Simplefoc && sensed(&Label::parse(measurement)) == Some(Sensed::Position)
    {
        return Err(misuse(format!("`{measurement}` is a position; if it is in rad, use --to simplefoc-angle")));
    }
    let (most, is_limit) = (problem.limits.max, run.rig().limits.max.is_finite());
    if run.traced_rig().limits.max.is_finite() {
        return Ok((problem, true));
    }
    if target.is_scaled() {
        problem.limits.min = problem.limits.min.min(0.0);
    }
    // A limit that only the data shows may be a cap, such as Klipper's max_power, and these gains scale with full power.
    let is_usual_top =
        |top: f64| top == 100.0 || (8..=16).any(|bits| (0.0..=2.0).contains(&(f64::from(1 << bits) - top)));
    match full_power(&run.units, most).filter(|_| target.is_scaled()) {
        _ if args.output_max.is_some() => Ok((problem, is_limit)),
        Some(full) if !is_limit => {
            Ok((Problem { limits: OutputLimits { max: full, ..problem.limits }, ..problem }, true))
        }
        Some(_) => Ok((problem, true)),
        None if is_limit && (!target.is_scaled() || is_usual_top(most)) => Ok((problem, true)),
        None => Err(misuse(format!(
            "the log uses outputs up to {}, but does not say what full power is; give --output-max",
            number(most)
        ))),
    }
}

/// What to know of the model.
fn origin(path: &Path, run: &Run, model: &Model) -> Vec<String> {
    let ModelSource::Fitted(quality) = model.source else {
        return vec![format!("Designed on {}.", model.source.names()[1])];
    };
    let (name, found) = (printable(&path.display().to_string()), run.identified());
    let lead = found
        .fit
        .iter()
        .map(|fit| format!("The model from {name} is {quality} ({}), and {}.", fit.kind, fit.agreement()));
    lead.chain(found.warnings.iter().cloned()).collect()
}
