//! From `design`'s flags to a problem.

use std::path::Path;

use anyhow::Result;

use super::Args;
use crate::analysis::diagnosis::RecoveredLaw;
use crate::cli::answer::{Exit, Failure, misuse};
use crate::cli::recording;
use crate::control::{ControlLaw, OutputLimits};
use crate::design::{ControllerKind, Problem};
use crate::device;
use crate::device::{Capabilities, Setup};
use crate::model::Plant;
use crate::run::{self, Asked, Evidence, LawSource, Model};
use crate::signal::Units;
use crate::text::{number, printable};

/// A problem, and what to tell the user about where it came from.
pub struct Posed {
    pub problem: Problem,
    pub units: Units,
    pub notes: Vec<String>,
    /// The law found in a log, if the gains are for the firmware that made it.
    pub recovered: Option<RecoveredLaw>,
}

pub fn pose(args: &Args) -> Result<Posed> {
    let device = device(args)?;
    let mut posed = match (&args.file, &args.plant) {
        (Some(path), _) => from_log(path, args, device.as_ref())?,
        (None, Some(name)) => from_plant(name, args, device.as_ref())?,
        (None, None) => return Err(misuse("give a log's file or --plant")),
    };
    posed.notes.extend(device.map(|Capabilities { name, law, .. }| match law {
        Some(_) if args.spec.controller != ControllerKind::Adrc => {
            format!("Designed for the PID law of the {name} dialect.")
        }
        _ => format!("Designed for a loop that loopbench closes: the {name} dialect has no such controller."),
    }));
    Ok(posed)
}

/// What `--dialect` says of the device.
fn device(args: &Args) -> Result<Option<Capabilities>> {
    let Some(name) = args.dialect.as_deref().filter(|&name| name != device::DIALECTS[0].name) else {
        return Ok(None);
    };
    let capabilities = (device::find(name)?.host)(&Setup::default()).capabilities().clone();
    if args.spec.controller == ControllerKind::Adrc && capabilities.law.is_some() && !capabilities.manual {
        return Err(misuse(format!("a {name} device takes no output from loopbench, so it cannot run an ADRC")));
    }
    Ok(Some(capabilities))
}

/// `problem` within the flags' limits, and on their target.
fn finish(mut problem: Problem, args: &Args, is_range_known: bool) -> Result<Problem> {
    let whole = if is_range_known { problem.limits } else { OutputLimits::NONE };
    let (min, max) = (args.output_min.unwrap_or(problem.limits.min), args.output_max.unwrap_or(problem.limits.max));
    let limits = OutputLimits::new(min, max).map_err(|error| misuse(error.to_string()))?;
    problem.limits = args.output_rate.map_or(Ok(limits), |rate| limits.with_rates(rate, rate))?;
    if let Some(target) = args.spec.to {
        let there = target.check_cap(limits, whole).and_then(|()| problem.on_target(target));
        problem = there.map_err(|error| misuse(error.to_string()))?;
    }
    // Limits and wind-up show only on a real step.
    if args.spec.to.is_some() || args.output_min.or(args.output_max).or(args.output_rate).is_some() {
        problem = problem.with_some_step();
        if problem.step.is_none() && (problem.limits != OutputLimits::NONE) {
            return Err(misuse("the output's limits act only on a real step; give its end with --setpoint"));
        }
    }
    Ok(problem)
}

fn from_plant(name: &str, args: &Args, device: Option<&Capabilities>) -> Result<Posed> {
    let options = args.log.options();
    if options.columns != Default::default() || options.output_before.or(options.output_value).is_some() {
        return Err(misuse("a plant has no columns; leave out the flags that say how to read a log"));
    }
    let mut model = crate::files::profile::load_plant(name)?;
    let sample_s = options.period_s.or(model.sample_s).or(device.and_then(|device| device.period_s));
    model = Plant { setpoint: args.setpoint.or(model.setpoint), sample_s, ..model };
    model.validate().map_err(|error| misuse(error.to_string()))?;
    let mut problem = Problem::of(&model).under(device.and_then(|device| device.law).unwrap_or(ControlLaw::OURS));
    if !problem.limits.span().is_finite() {
        problem.limits = device.map(|device| device.range).filter(is_closed).unwrap_or(problem.limits);
    }
    let problem = finish(problem, args, true)?;
    if let Some((asked_s, own_s)) = options.period_s.zip(problem.period_s)
        && (own_s / asked_s - 1.0).abs() > 1e-6
    {
        return Err(misuse(format!("this firmware would run every {} s; leave out --period", number(own_s))));
    }
    Ok(Posed { problem, units: model.units, notes: Vec::new(), recovered: None })
}

fn is_closed(limits: &OutputLimits) -> bool {
    limits.span().is_finite()
}

fn from_log(path: &Path, args: &Args, device: Option<&Capabilities>) -> Result<Posed> {
    let (log, trace) = recording::open(path, &args.log)?;
    let (model, mut notes) = match Model::traced(&trace.notes) {
        Some(model) => (model, vec!["Designed on the model that the recorded tuning ended with.".into()]),
        None => fit(path, &log)?,
    };
    notes.extend(trace.warning.iter().chain(&log.warnings).cloned());
    let recovered = run::examine(&log, &run::confirmed(&trace.notes)).controller;
    let evidence = Evidence { samples: &log.samples, notes: &trace.notes, recovered: recovered.as_ref() };
    let is_adrc = args.spec.controller == ControllerKind::Adrc;
    let law = device.and_then(|device| device.law).filter(|_| !is_adrc);
    let law = law.or((device.is_some() || is_adrc).then_some(ControlLaw::OURS));
    // A firmware starts from cold, which is when it winds up.
    let asked = Asked { law, setpoint: args.setpoint, from_rest: args.spec.to.is_some() };
    let run::Posed { mut problem, law_source, is_range_known } = evidence.pose(&model, asked);
    let range = device.map(|device| device.range).filter(|range| is_closed(range) && !is_range_known);
    problem.limits = range.unwrap_or(problem.limits);
    if !is_range_known && range.is_none() && args.output_max.is_none() {
        let [min, max] = [args.output_min.unwrap_or(problem.limits.min), problem.limits.max].map(number);
        if args.spec.to.is_some() {
            return Err(misuse(format!(
                "the log uses outputs up to {max}, but does not say what full power is; give --output-max"
            )));
        }
        notes.push(format!(
            "The output is taken to run from {min} to {max}; --output-min and --output-max correct that."
        ));
    }
    let is_for_same_firmware = args.spec.to.is_none() && law_source != LawSource::Asked;
    let law = match law_source {
        LawSource::Recovered => "the PID law found in the log, which `loopbench analyze` shows",
        LawSource::Assumed => "a plain PID, with no setpoint weight or filter, since the log does not show its law",
        _ => "the PID law that the recording ran under",
    };
    notes.extend(is_for_same_firmware.then(|| format!("Designed for {law}; --to chooses another.")));
    let problem = finish(problem, args, is_range_known || range.is_some())?;
    notes.splice(..0, run::beyond_data(&problem, &log.samples));
    Ok(Posed { problem, units: log.units, notes, recovered: recovered.filter(|_| is_for_same_firmware) })
}

/// The model, and what to know of it.
fn fit(path: &Path, log: &crate::files::logs::Log) -> Result<(Model, Vec<String>)> {
    let found = run::fit(log);
    let Some((model, fit)) = Model::fitted(&found).zip(found.fit.as_ref()) else {
        let why = found.warnings.first().map_or("", String::as_str);
        return Err(Failure(Exit::Untrusted, format!("no trustworthy model. {why}")).into());
    };
    let (name, quality) = (printable(&path.display().to_string()), found.quality);
    let lead = format!("The model from {name} is {quality} ({}), and fits {:.1} %.", fit.model.kind, fit.percent);
    Ok((model, [lead].into_iter().chain(found.warnings).collect()))
}
