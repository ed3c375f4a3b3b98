//! Keeps the manual true to the grammar.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::grammar;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs", "docs/guides", "docs/reference"].map(|name| std::fs::read_dir(root().join(name)).unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages =
        paths.filter(|path| path.extension().is_some_and(|found| found == "md")).chain([root().join("README.md")]);
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn commands() -> Vec<clap::Command> {
    let mut whole = grammar().disable_help_subcommand(true);
    whole.build();
    [whole.clone()].into_iter().chain(whole.get_subcommands().cloned()).collect()
}

#[test]
fn every_command_in_the_manual_and_the_help_parses() {
    let helps = commands().into_iter().map(|command| {
        let examples = command.get_after_help().unwrap_or_else(|| panic!("{} has no examples", command.get_name()));
        (PathBuf::from(command.get_name()), examples.to_string())
    });
    let mut count = 0;
    for (path, text) in pages().into_iter().chain(helps) {
        let (mut fenced, is_help) = (false, path.extension().is_none());
        for line in text.replace("\\\n", "").lines() {
            fenced ^= line.starts_with("```");
            let Some(words) =
                line.trim().trim_start_matches("$ ").strip_prefix("loopbench ").filter(|_| fenced || is_help)
            else {
                continue;
            };
            // What follows a comment, a pipe or a wide gap is not the command's.
            let words =
                [" #", " | ", " > ", "   "].into_iter().fold(words, |words, end| words.split(end).next().unwrap());
            let words = ["loopbench".into()].into_iter().chain(shlex::split(words).unwrap());
            grammar().try_get_matches_from(words).unwrap_or_else(|error| panic!("{}: {line}\n{error}", path.display()));
            count += 1;
        }
    }
    assert!(count > 40, "{count}");
}

#[test]
fn every_flag_and_link_in_the_manual_exists() {
    let flags: Vec<String> = commands()
        .iter()
        .flat_map(|command| command.get_arguments().filter_map(|arg| Some(arg.get_long()?.to_owned())))
        .collect();
    for (path, text) in pages() {
        for flag in
            text.split("`--").skip(1).map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '-').next().unwrap())
        {
            assert!(flags.iter().any(|known| known == flag), "{}: --{flag}", path.display());
        }
        for link in text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            // Pictures are left out of the packaged crate.
            let exists =
                link.starts_with("http") || link.ends_with(".png") || path.with_file_name("").join(link).exists();
            assert!(exists, "{}: {link}", path.display());
        }
    }
}

/// `UPDATE_REFERENCE=1 cargo test reference` rewrites the page.
#[test]
fn the_reference_is_the_grammar() {
    let cell =
        |text: Option<&clap::builder::StyledStr>| text.map(ToString::to_string).unwrap_or_default().replace('|', "\\|");
    let mut page = String::from(
        "# Commands and flags\n\nMade from the program's own grammar. `loopbench COMMAND --help` adds examples.\n\n| Command | Job |\n|---|---|\n",
    );
    let mut flags: Vec<(String, String, Vec<String>)> = Vec::new();
    for command in commands() {
        let name = if command.has_subcommands() { "the screen" } else { command.get_name() };
        let operands: String = command.get_positionals().map(|arg| format!(" {arg}")).collect();
        let spelt = if command.has_subcommands() { String::new() } else { format!(" {name}{operands}") };
        writeln!(page, "| `loopbench{spelt}` | {} |", cell(command.get_about())).unwrap();
        let is_own = |arg: &&clap::Arg| {
            !arg.is_hide_set() && arg.get_long().is_some_and(|long| !["help", "version", "json"].contains(&long))
        };
        for arg in command.get_arguments().filter(is_own) {
            let values = arg
                .get_possible_values()
                .iter()
                .map(|value| format!("`{}`", value.get_name()))
                .collect::<Vec<_>>()
                .join(", ");
            let values = if values.is_empty() || !arg.get_action().takes_values() {
                String::new()
            } else {
                format!(": {values}")
            };
            let (spelling, help) = (arg.to_string().replace('|', "\\|"), cell(arg.get_help()) + &values);
            match flags.iter_mut().find(|flag| (&flag.0, &flag.1) == (&spelling, &help)) {
                Some(flag) => flag.2.push(name.into()),
                None => flags.push((spelling, help, vec![name.into()])),
            }
        }
    }
    flags.sort();
    page.push_str("\nEvery command takes `--json`; [Scripting](scripting.md) has the fields and the exit codes.\n\n| Flag | Meaning | Of |\n|---|---|---|\n");
    flags
        .iter()
        .for_each(|(spelling, help, of)| writeln!(page, "| `{spelling}` | {help} | {} |", of.join(", ")).unwrap());
    let path = root().join("docs/reference/commands.md");
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), page);
}
