//! `loopbench completions` and `loopbench man`

use anyhow::Result;
use clap_complete::Shell;
use serde_json::json;

use super::answer::Answer;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench completions bash > ~/.local/share/bash-completion/completions/loopbench")]
pub struct Completions {
    /// The shell to complete for
    shell: Shell,
}

/// Print the man page, or that of one command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench man | man -l -
  loopbench man tune > ~/.local/share/man/man1/loopbench-tune.1")]
pub struct Man {
    /// A command, such as tune
    command: Option<String>,
}

fn printed(bytes: Vec<u8>) -> Result<Answer> {
    let text = String::from_utf8(bytes)?;
    Ok(Answer::new(json!({ "text": text }), vec![text.trim_end().into()]))
}

pub fn completions(Completions { shell }: Completions, mut grammar: clap::Command) -> Result<Answer> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "loopbench", &mut script);
    printed(script)
}

pub fn man(Man { command }: Man, grammar: clap::Command) -> Result<Answer> {
    let (mut whole, mut page) = (grammar.disable_help_subcommand(true), Vec::new());
    whole.build();
    let part = command.map(|name| {
        let unknown = || {
            super::answer::misuse(format!(
                "`{}` is no command; `loopbench --help` lists them",
                crate::text::printable(&name)
            ))
        };
        whole.find_subcommand(&name).cloned().ok_or_else(unknown)
    });
    clap_mangen::Man::new(part.transpose()?.unwrap_or(whole)).render(&mut page)?;
    printed(page)
}
