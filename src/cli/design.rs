//! `loopbench design`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use super::answer::{Failure, misuse};
use super::args::{dialects, finite, positive};
use super::log_args::LogArgs;
use super::round::flags;
use super::{Answer, Exit};
use crate::control::{Gains, Law, OutputLimits, PidGains};
use crate::design::{Design, DesignError, Form, Problem, Rule, Wish, design};
use crate::diagnosis::RecoveredLaw;
use crate::identify::{Data, Quality, identify};
use crate::plant::{PlantSpec, Units};
use crate::protocol::{self, Setup};
use crate::text::{duration, number, printable, significant};

/// Choose gains for a plant model, or for the plant in a log
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench design --plant heater --ms 1.4
  loopbench design run.csv --dialect marlin --setpoint 200")]
pub struct Args {
    /// A log to identify the plant from
    #[arg(conflicts_with = "plant")]
    file: Option<PathBuf>,
    /// A plant file, or heater, motor, servo, tclab, peltier or latency
    #[arg(long, value_name = "PLANT")]
    plant: Option<String>,
    #[command(flatten)]
    wish: Wish,
    /// The end of the step to design for [default: the plant's setpoint, else a small step]
    #[arg(long, value_name = "Y", value_parser = finite, help_heading = "Design")]
    setpoint: Option<f64>,
    /// Design for the PID that this firmware runs
    #[arg(long, value_parser = dialects(), help_heading = "Design")]
    dialect: Option<String>,
    /// The least output to drive
    #[arg(long, value_name = "U", value_parser = finite, help_heading = "Limits")]
    output_min: Option<f64>,
    /// The most output to drive
    #[arg(long, value_name = "U", value_parser = finite, help_heading = "Limits")]
    output_max: Option<f64>,
    /// The most that the output may move in a second
    #[arg(long, value_name = "U_PER_S", value_parser = positive, help_heading = "Limits")]
    output_rate: Option<f64>,
    #[command(flatten)]
    log: LogArgs,
}

/// A problem, and what to tell the user about where it came from.
struct Posed {
    problem: Problem,
    units: Units,
    notes: Vec<String>,
    /// The law found in a log, if the design is for it.
    recovered: Option<RecoveredLaw>,
}

pub fn run(args: Args, as_json: bool) -> Result<Answer> {
    let wish = args.wish;
    if wish.controller == Form::Adrc && wish.rule != Rule::Optimal {
        return Err(misuse(format!("{} gives a PI or a PID; leave out --rule for an ADRC", wish.rule)));
    }
    let Posed { problem, units, notes, recovered } = pose(&args)?;
    let mut chosen = match design(&problem, &wish) {
        Ok(chosen) => chosen,
        Err(error) => {
            let code = match error {
                DesignError::Saturated(_) => Some("saturated"),
                DesignError::IntegratorClamp(_) => Some("integrator_clamp"),
                DesignError::GainLimit(_) => Some("gain_limit"),
                DesignError::Impossible(_) => None,
            };
            let lines = notes.iter().map(|note| format!("Note: {note}")).collect();
            return Ok(
                Answer::new(json!({ "reason_code": code, "warnings": notes }), lines).failing(Exit::Untrusted, error)
            );
        }
    };
    chosen.warnings.extend(notes);
    chosen.warnings.extend(recovered.and_then(|law| to_enter(&law, chosen.gains.pid()?)));
    let mut lines = Vec::new();
    // The comparison takes two more searches, which a script need not wait for.
    if !as_json {
        lines = describe(&problem, &wish, &chosen, &units);
        lines.extend(compare(&problem, &wish, &chosen));
        lines.extend(chosen.warnings.iter().map(|warning| format!("Note: {warning}")));
        lines.extend(chosen.margins.stable.then(|| next_step(chosen.gains)));
    }
    let answer = Answer::new(json!(chosen), lines);
    Ok(match chosen.margins.stable {
        true => answer,
        false => answer.failing(Exit::Untrusted, format!("{} is unstable on this plant; leave out --rule", wish.rule)),
    })
}

fn pose(args: &Args) -> Result<Posed> {
    let (mut spec, mut posed) = match (&args.file, &args.plant) {
        (Some(path), _) => from_log(path, &args.log)?,
        (None, Some(name)) => {
            let spec = crate::profile::load_plant(name)?;
            let posed =
                Posed { problem: Problem::of(&spec), units: spec.units.clone(), notes: Vec::new(), recovered: None };
            (spec, posed)
        }
        (None, None) => return Err(misuse("give a log's file or --plant")),
    };
    let problem = &mut posed.problem;
    spec.setpoint = args.setpoint.or(spec.setpoint);
    problem.step = Problem::of(&spec).step;
    let dialect = args.dialect.as_deref().filter(|&name| name != protocol::DIALECTS[0].name);
    posed.recovered.take_if(|_| dialect.is_some() || args.wish.controller == Form::Adrc);
    if let Some(found) = &posed.recovered {
        problem.law = found.law();
        let OutputLimits { min, max, .. } = problem.limits;
        problem.limits = OutputLimits::new(found.output_min.unwrap_or(min), found.output_max.unwrap_or(max))?;
        posed.notes.push(
            "Designed for the PID law found in the log, which `loopbench analyze` shows; --dialect chooses another."
                .into(),
        );
    }
    if args.file.is_some() && posed.recovered.is_none() && dialect.is_none() && args.wish.controller != Form::Adrc {
        problem.law = Law::USUAL;
        posed
            .notes
            .push("Designed for a plain PID, with no setpoint weight or filter; --dialect chooses another.".into());
    }
    if let Some(name) = dialect {
        let traits = (protocol::find(name)?.host)(&Setup::default()).traits().clone();
        let law = traits.law.filter(|_| args.wish.controller != Form::Adrc);
        (problem.law, problem.period_s) = (law.unwrap_or(Law::OURS), problem.period_s.or(traits.period_s));
        // A log shows only the outputs that happened to be used.
        if traits.range.span().is_finite() && (args.file.is_some() || !problem.limits.span().is_finite()) {
            problem.limits = traits.range;
        }
        posed.notes.push(match law {
            Some(_) => format!("Designed for the PID law of the {name} dialect."),
            None => format!("Designed for a loop that loopbench closes: the {name} dialect has no such controller."),
        });
    }
    let (min, max) = (args.output_min.unwrap_or(problem.limits.min), args.output_max.unwrap_or(problem.limits.max));
    let limits = OutputLimits::new(min, max).map_err(|error| misuse(error.to_string()))?;
    problem.limits = args.output_rate.map_or(Ok(limits), |rate| limits.with_rates(rate, rate))?;
    if args.file.is_some() && args.output_max.is_none() && problem.limits.max == spec.limits().max {
        let [min, max] = [min, max].map(number);
        posed.notes.push(format!(
            "The output is taken to run from {min} to {max}; --output-min and --output-max correct that."
        ));
    }
    Ok(posed)
}

fn from_log(path: &Path, args: &LogArgs) -> Result<(PlantSpec, Posed)> {
    let (log, findings) = super::analyze::read(path, args)?;
    let units = log.units;
    let found = identify(
        Data { breaks: &log.breaks, output_before: log.output_before, ..Data::of(&log.samples) },
        None,
        &units,
    );
    let usable = found.plant.zip(found.fit).filter(|_| found.quality != Quality::Unusable);
    let Some((spec, fit)) = usable else {
        let why = found.warnings.first().map_or("", String::as_str);
        return Err(Failure(Exit::Untrusted, format!("no trustworthy model. {why}")).into());
    };
    let doubts = fit.doubts.iter().flatten().map(|model| model.transfer.clone());
    let variants = doubts.filter(|plant| *plant != fit.model.transfer).collect();
    let name = printable(&path.display().to_string());
    let mut notes = vec![format!(
        "The model from {name} is {} ({}), and fits {:.1} %.",
        found.quality, fit.model.kind, fit.percent
    )];
    notes.extend(found.warnings.into_iter().chain(log.warnings));
    let problem = Problem { variants, ..Problem::of(&spec) };
    Ok((spec, Posed { problem, units, notes, recovered: findings.controller }))
}

/// What to type into a firmware whose real gains are not those that it prints, such as one that leaves out dt.
fn to_enter(law: &RecoveredLaw, gains: PidGains) -> Option<String> {
    let (printed, real) = (law.printed?, law.gains());
    let scaled =
        [("P", gains.p, printed.p / real.p), ("I", gains.i, printed.i / real.i), ("D", gains.d, printed.d / real.d)];
    let differs = scaled.into_iter().filter(|(_, _, ratio)| ratio.is_normal() && !(0.75..1.33).contains(ratio));
    let values: Vec<_> = differs.map(|(name, gain, ratio)| format!("{name} as {}", number(gain * ratio))).collect();
    (!values.is_empty()).then(|| format!("This firmware scales its gains: enter {}.", values.join(" and ")))
}

fn short(value: f64) -> String {
    if value.is_finite() { significant(value, 3) } else { "–".into() }
}

fn overshoot(design: &Design) -> String {
    design.predicted.overshoot.map_or("–".into(), |percent| format!("{percent:.1} %"))
}

fn settling(design: &Design) -> String {
    duration(design.predicted.settling_time_s.unwrap_or(f64::NAN))
}

fn title(wish: &Wish) -> String {
    format!("{} {}", wish.rule, ["PI", "PID", "ADRC"][wish.controller as usize])
}

fn describe(problem: &Problem, wish: &Wish, design: &Design, units: &Units) -> Vec<String> {
    let [y, u] = units.or_symbols();
    let row = |name: &str, value: f64, unit: String| format!("  {name:<4}{:<11}{unit}", number(value));
    let goal = ["load rejection without overshoot", "load rejection", "setpoint tracking"][wish.goal as usize];
    let mut lines = vec![match wish.rule {
        Rule::Optimal => format!("{} for {goal}, with Ms and Mt at most {}", title(wish), number(wish.ms)),
        _ => title(wish),
    }];
    match design.gains {
        Gains::Pid(pid) => {
            lines.push(row("P", pid.p, format!("{u} per {y}")));
            lines.push(row("I", pid.i, format!("{u} per {y}·s   (Ti {})", duration(pid.p / pid.i))));
            if pid.d != 0.0 {
                lines.push(row("D", pid.d, format!("{u}·s per {y}   (Td {})", duration(pid.d / pid.p))));
                lines.push(row("tf", pid.tf, "s, the derivative's filter".into()));
            }
            lines.extend((pid.b != 1.0).then(|| row("b", pid.b, "the setpoint's weight in P".into())));
        }
        Gains::Adrc(adrc) => {
            let (order, per) = (u8::from(adrc.order), ["s", "s²"][adrc.order as usize]);
            lines.push(row("b0", adrc.b0, format!("{y}/{per} per {u}, order {order}")));
            lines.push(row("wc", adrc.wc, "rad/s".into()));
            lines.push(row("wo", adrc.wo, format!("rad/s, observer delay {}", duration(adrc.observer_delay_s))));
        }
    }
    lines.push(format!("Flags:     {}", flags(design.gains)));
    let margins = design.margins;
    if margins.stable {
        let [ms, mt, gain, phase] = [margins.ms, margins.mt, margins.gain_margin, margins.phase_margin_deg].map(short);
        let delay = duration(margins.delay_margin_s);
        lines.push(format!("Margins:   Ms {ms}, Mt {mt}, gain ×{gain}, phase {phase}°, delay {delay}"));
        let step = problem.step.filter(|(from, to)| from != to);
        let step = step.map_or("a small step".into(), |(from, to)| format!("{} to {} {y}", number(from), number(to)));
        lines.push(format!("Predicted: {step} overshoots {} and settles in {}", overshoot(design), settling(design)));
    }
    if problem.noise > 0.0 {
        lines.push(format!(
            "Noise:     moves the output by about {} {u}",
            significant(problem.noise * design.noise_gain, 2)
        ));
    }
    lines
}

/// The optimal controllers under the same bounds, and the named rules.
fn compare(problem: &Problem, wish: &Wish, chosen: &Design) -> Vec<String> {
    let form = if wish.controller == Form::Pi { Form::Pi } else { Form::Pid };
    let optimal = Form::value_variants().iter().map(|&controller| Wish { controller, rule: Rule::Optimal, ..*wish });
    let named = Rule::value_variants()[1..].iter().map(|&rule| Wish { controller: form, rule, ..*wish });
    let row = |mark: &str, [name, ms, load, overshoot, settling, noise]: [String; 6]| {
        format!("{mark} {name:<21}{ms:>9}{load:>11}{overshoot:>11}{settling:>10}{noise:>12}")
    };
    let mut lines =
        vec![String::new(), row(" ", ["", "Ms", "load IAE", "overshoot", "settles", "noise gain"].map(String::from))];
    for other in optimal.chain(named) {
        let found = if other == *wish { Ok(chosen.clone()) } else { design(problem, &other) };
        let mark = if other == *wish { ">" } else { " " };
        lines.push(match found {
            Ok(found) if found.margins.stable => {
                let [ms, load, noise] =
                    [found.margins.ms, found.load_iae.unwrap_or(f64::NAN), found.noise_gain].map(short);
                row(mark, [title(&other), ms, load, overshoot(&found), settling(&found), noise])
            }
            Ok(_) => format!("{mark} {:<21}{:>9}", title(&other), "unstable"),
            Err(_) => format!("{mark} {:<21}{:>9}", title(&other), "none"),
        });
    }
    lines.push(String::new());
    lines
}

fn next_step(gains: Gains) -> String {
    format!(
        "Next: `loopbench tune --port PORT` measures gains on the rig, and\n`loopbench export {} --to TARGET` writes these for a firmware.",
        flags(gains)
    )
}
