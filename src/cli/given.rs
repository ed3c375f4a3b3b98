//! Which flags were typed. A command refuses a set of them, by its type, when it has no use for it as it was called, so
//! that nobody believes in a limit or a setting that did nothing.

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches};

use super::answer::misuse;

#[derive(Clone)]
pub struct GivenFlags(Vec<Arg>);

fn has<Set: clap::Args>(flag: &Arg) -> bool {
    Set::augment_args(clap::Command::new("")).get_arguments().any(|arg| arg.get_id() == flag.get_id())
}

/// Keeps `flag` out of the help if it is of a `Set` that the command always refuses.
pub fn hide<Set: clap::Args>(flag: Arg) -> Arg {
    if has::<Set>(&flag) { flag.hide(true) } else { flag }
}

impl GivenFlags {
    pub fn new(grammar: &clap::Command, matches: &ArgMatches) -> Self {
        let (name, matches) = matches.subcommand().unwrap_or(("", matches));
        let flags = grammar.find_subcommand(name).unwrap_or(grammar).get_arguments();
        let is_typed = |flag: &&Arg| {
            let id = flag.get_id().as_str();
            matches.try_contains_id(id).is_ok() && matches.value_source(id) == Some(ValueSource::CommandLine)
        };
        Self(flags.filter(is_typed).cloned().collect())
    }

    pub fn without<Set: clap::Args>(&self) -> Self {
        Self(self.0.iter().filter(|flag| !has::<Set>(flag)).cloned().collect())
    }

    /// Fails if a flag of the `Set` was given. `why` follows its name.
    pub fn refuse<Set: clap::Args>(&self, why: &str) -> Result<()> {
        match self.0.iter().find(|flag| has::<Set>(flag)).and_then(Arg::get_long) {
            Some(name) => Err(misuse(format!("--{name} {why}"))),
            None => Ok(()),
        }
    }
}
