//! Flags that a command shares with others, but has no use for as it was called. Each is refused, so that
//! nobody believes in a limit or a setting that did nothing.

use anyhow::Result;
use clap::ArgMatches;
use clap::parser::ValueSource;

use super::answer::misuse;
use super::log_args::{ColumnArgs, FileArgs};

const PORT: &[&str] = &["baud", "framing", "wait"];
const SIMULATION: &[&str] = &["load", "seed"];
const ADRC: &[&str] = &["b0", "wc", "wo", "observer_delay", "tracking", "fal"];
/// What `identify` takes with a log, beside the flags that say how to read one.
const FOR_A_LOG: &[&str] = &["file", "model", "save", "json"];

/// The ids of a set of flags.
fn ids_of<Flags: clap::Args>() -> Vec<String> {
    Flags::augment_args(clap::Command::new("")).get_arguments().map(|arg| arg.get_id().to_string()).collect()
}

struct Call<'a> {
    /// Empty for the workstation.
    command: &'a str,
    grammar: &'a clap::Command,
    matches: &'a ArgMatches,
}

impl Call<'_> {
    fn has(&self, id: &str) -> bool {
        self.matches.try_contains_id(id).is_ok() && self.matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    fn is(&self, id: &str, value: &str) -> bool {
        self.has(id) && self.matches.get_raw(id).into_iter().flatten().any(|given| given == value)
    }

    /// Fails if `is_so` and any of `ids` was given.
    fn refuse(&self, is_so: bool, ids: &[impl AsRef<str>], why: &str) -> Result<()> {
        let mut flags = self.grammar.get_arguments().filter(|arg| ids.iter().any(|id| arg.get_id() == id.as_ref()));
        match flags.find(|arg| is_so && self.has(arg.get_id().as_str())).and_then(clap::Arg::get_long) {
            Some(flag) => Err(misuse(format!("--{flag} {why}"))),
            None => Ok(()),
        }
    }
}

pub fn refuse(grammar: &clap::Command, matches: &ArgMatches) -> Result<()> {
    let (command, matches) = matches.subcommand().unwrap_or(("", matches));
    let call = Call { command, grammar: grammar.find_subcommand(command).unwrap_or(grammar), matches };
    call.refuse(
        !call.has("adrc"),
        ADRC,
        "belongs to an ADRC; add --adrc 1 or 2 in place of a PID's gains, or leave it out",
    )?;
    let is_list = matches.try_get_raw("setpoint").is_ok_and(|given| given.is_some_and(|given| given.len() > 1));
    call.refuse(is_list && command != "tune", &["setpoint"], "takes one number here, with a point for its decimals")?;
    call.refuse(
        is_list && (call.is("strategy", "staged") || call.has("advisor")),
        &["setpoint"],
        "takes one number for tuning by rounds",
    )?;
    call.refuse(
        call.has("program"),
        &["duration", "history", "best_pid"],
        "is for a step, and a program was given; leave it out",
    )?;
    match command {
        "identify" if call.has("file") => {
            let all = call.grammar.get_arguments().map(|arg| arg.get_id().as_str());
            let reading = [ids_of::<ColumnArgs>(), ids_of::<FileArgs>()].concat();
            let others: Vec<_> =
                all.filter(|id| !FOR_A_LOG.contains(id) && !reading.iter().any(|it| it == id)).collect();
            call.refuse(true, &others, "is for a step test on --port or --plant, and a log was given; leave it out")
        }
        "design" => refuse_for_formula(&call),
        "tune" => {
            [refuse_for_tuning, refuse_for_formula, refuse_for_source].iter().try_for_each(|refuse| refuse(&call))
        }
        "identify" | "record" | "doctor" if call.has("disturbance_col") => {
            let why = "is for a log or a loop; a recording has every channel, so give it to `identify` with that file";
            call.refuse(true, &["disturbance_col"], why)
        }
        "" | "sim" | "identify" => refuse_for_source(&call),
        _ => Ok(()),
    }
}

fn refuse_for_source(call: &Call) -> Result<()> {
    let is_simulated = call.command == "sim" || call.has("plant") || !(call.has("port") || call.has("profile"));
    call.refuse(is_simulated, PORT, "is for a device, and this plant is simulated; leave it out, or give --port")?;
    let why = "is for a run in real time, and this plant is simulated; leave it out, or give --port";
    call.refuse(is_simulated && !call.command.is_empty(), &["metrics"], why)?;
    let why = "is for a device's own columns, and this plant is simulated; leave it out";
    call.refuse(is_simulated && !call.has("dialect"), &ids_of::<ColumnArgs>(), why)?;
    call.refuse(
        call.has("port"),
        if call.command.is_empty() { &["seed"][..] } else { SIMULATION },
        "is for a simulated plant; leave it out, or give --plant in place of --port",
    )?;
    call.refuse(call.command.is_empty(), &["wait"], "is not needed, since the screen waits for as long as it is open")?;
    call.refuse(true, &ids_of::<FileArgs>(), "is for a log; leave it out, or give the log's file")
}

fn refuse_for_tuning(call: &Call) -> Result<()> {
    let is_staged = call.is("strategy", "staged") || call.has("advisor");
    call.refuse(!call.has("advisor"), &["advisor_timeout"], "needs --advisor")?;
    let why = "belongs to tuning through a model, which rounds do not use; leave it out, or use --strategy model";
    call.refuse(is_staged, &["rule", "goal", "ms", "no_weight", "save"], why)?;
    call.refuse(is_staged && call.is("controller", "pi"), &["controller"], &format!("pi {why}"))?;
    let why = "is for a device's own PID, and this plant is simulated; leave it out";
    call.refuse(call.has("plant") && !call.has("dialect") && !call.is("location", "device"), &["leave_running"], why)
}

fn refuse_for_formula(call: &Call) -> Result<()> {
    let is_formula = call.has("rule") && !call.is("rule", "optimal");
    call.refuse(
        is_formula,
        &["goal", "ms"],
        "is for --rule optimal, since a formula has no such choice; leave out one of them",
    )
}
