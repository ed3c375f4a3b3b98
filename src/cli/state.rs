//! What a script carries from one round to the next, and JSON given on the command line.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::answer::misuse;
use crate::analysis::{Metrics, StepStatus};
use crate::control::{AdrcGains, Gains, PidGains};
use crate::design::Rig;
use crate::design::staged::{GuardrailLimits, Progress, Round, Rules, alike, guardrails, judge};
use crate::text::from_json;

const MAX_BYTES: u64 = 16 << 20;
/// What a round is compared with the best by.
const COMPARED: [&str; 3] = ["overshoot", "avg_error", "steady_state_error"];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Tuning from a script (JSON may be @FILE)")]
pub struct StateArgs {
    /// This round's number [default: the one after the history's last, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    round: Option<u32>,
    /// The last round's convergence.stable_rounds
    #[arg(long, value_name = "N", default_value_t = 0)]
    stable_rounds: u32,
    /// The pid or adrc of the last round that had best_updated
    #[arg(long, alias = "best-adrc", value_name = "JSON", requires = "best_metrics", conflicts_with = "program")]
    best_pid: Option<String>,
    /// That round's metrics
    #[arg(long, value_name = "JSON", requires = "best_pid")]
    best_metrics: Option<String>,
    /// That round's number
    #[arg(long, value_name = "N", requires = "best_pid")]
    best_round: Option<u32>,
    /// The earlier rounds, oldest first: a list of {"round", "pid", "metrics"}
    #[arg(long, value_name = "JSON", conflicts_with = "program")]
    history: Option<String>,
}

/// An earlier round, with either `pid` or `adrc`. The whole JSON of `sim` or `hw` will do.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object with round, pid and metrics")]
pub struct PastRound {
    /// If left out, the one after the entry before.
    round: Option<u32>,
    pid: Option<PidGains>,
    adrc: Option<AdrcGains>,
    metrics: Metrics,
}

impl StateArgs {
    /// `gains` are this round's; with none, a device runs its own PID.
    pub fn progress(&self, gains: Option<Gains>) -> Result<Progress> {
        let history = self.history.as_deref().map_or(Ok(Vec::new()), |given| read("--history", given, history))?;
        let round = self.round.unwrap_or_else(|| next_number(&history));
        let mut best = None;
        if let Some((given_gains, given_metrics)) = self.best_pid.as_ref().zip(self.best_metrics.as_ref()) {
            let gains = read("--best-pid", given_gains, either_gains)?;
            let metrics = read("--best-metrics", given_metrics, best_metrics)?;
            let found = history.iter().rfind(|past| past.gains == gains).map(|past| past.round);
            best = Some(Round { round: self.best_round.or(found).unwrap_or(round - 1), gains, metrics });
        }
        let progress = Progress { round, stable_rounds: self.stable_rounds, best, history };
        self.contradiction(&progress, gains).map_or(Ok(progress), |why| Err(misuse(why)))
    }

    /// Why these flags cannot all be true, so that one of them would have to be ignored.
    fn contradiction(&self, progress: &Progress, gains: Option<Gains>) -> Option<String> {
        let Progress { round, stable_rounds, best, history } = progress;
        let is_adrc = |gains: Option<Gains>| gains.is_some_and(|gains| gains.adrc().is_some());
        // With neither flag, the round's number is only a default.
        let is_numbered = self.round.is_some() || !history.is_empty();
        let is_bad = |past: &&Round| past.metrics.status == StepStatus::Oscillating;
        Some(if let Some(last) = history.last().filter(|last| last.round > *round) {
            format!("--round: {round} is before round {} of --history; give the one after it", last.round)
        } else if is_numbered && stable_rounds >= round {
            format!("--stable-rounds: {stable_rounds} good rounds cannot have come before round {round}")
        } else if let Some(bad) = history.iter().rev().take(*stable_rounds as usize).find(is_bad) {
            format!("--stable-rounds: round {} of --history was not good; give the last round's count", bad.round)
        } else if let Some(number) = self.best_round.filter(|number| is_numbered && number >= round) {
            format!("--best-round: {number} is not before this round, which is {round}")
        } else if best.as_ref().is_some_and(|best| is_adrc(Some(best.gains)) != is_adrc(gains)) {
            "--best-pid: a PID and an ADRC are not ranked together; leave out the --best flags".into()
        } else {
            return None;
        })
    }
}

/// A flag's value or, if that is `@FILE`, the file's text.
pub fn text_of(flag: &str, given: &str) -> Result<String> {
    let Some(path) = given.strip_prefix('@') else { return Ok(given.to_owned()) };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{flag}: cannot read {path}"))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "{flag}: {path} is over the limit of 16 MiB");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Parses a flag's JSON. An error names the flag.
pub fn read<T>(flag: &str, given: &str, parse: fn(&str) -> Result<T, String>) -> Result<T> {
    parse(&text_of(flag, given)?).map_err(|why| misuse(format!("{flag}: {why}")))
}

/// [`from_json`], with a hint for the NaN and Infinity that some encoders write.
pub fn json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    from_json(text).map_err(|why| match text.contains("NaN") || text.contains("Infinity") {
        true => format!("{why}; every number must be finite"),
        false => why,
    })
}

pub fn metrics(text: &str) -> Result<Metrics, String> {
    sound(json(text)?)
}

fn sound(metrics: Metrics) -> Result<Metrics, String> {
    let sizes = [
        ("overshoot", metrics.overshoot),
        ("avg_error", metrics.avg_error),
        ("steady_state_error", metrics.steady_state_error),
        ("iae", metrics.iae),
        ("duration_s", metrics.duration_s),
        ("response_time_s", metrics.response_time_s),
        ("period_s", metrics.period_s),
        ("stability_margin", metrics.stability_margin),
        ("saturated_s", metrics.saturated_s),
    ];
    let negative = sizes.into_iter().find(|(_, size)| size.is_some_and(|size| size < 0.0));
    negative.map_or(Ok(metrics), |(name, _)| Err(format!("{name}: it cannot be negative")))
}

fn best_metrics(text: &str) -> Result<Metrics, String> {
    let mut fields: Map<String, Value> = json(text)?;
    if let Some(name) = COMPARED.iter().find(|&&name| fields.get(name).is_some_and(Value::is_null)) {
        return Err(format!("{name}: it is null, and the best round has a number there"));
    }
    fields.entry("status").or_insert("STABLE".into());
    let is_comparable = COMPARED.iter().any(|&name| fields.contains_key(name));
    let best: Metrics = serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| crate::text::printable(&error.to_string()))?;
    match best.status {
        StepStatus::Stable if is_comparable => sound(best),
        StepStatus::Stable => Err("it has none of overshoot, avg_error and steady_state_error".into()),
        other => Err(format!("status: only a STABLE round can be the best, and this is {other}")),
    }
}

fn either_gains(text: &str) -> Result<Gains, String> {
    let keys: std::collections::BTreeMap<String, IgnoredAny> = json(text)?;
    let is_adrc = ["order", "b0", "wc", "wo"].iter().any(|&key| keys.contains_key(key));
    let gains = if is_adrc { Gains::Adrc(json(text)?) } else { Gains::Pid(json(text)?) };
    gains.validate().map(|()| gains).map_err(|error| error.to_string())
}

fn next_number(history: &[Round]) -> u32 {
    history.last().map_or(1, |last| last.round.saturating_add(1))
}

pub fn history(text: &str) -> Result<Vec<Round>, String> {
    let mut rounds: Vec<Round> = Vec::new();
    for (index, past) in json::<Vec<PastRound>>(text)?.into_iter().enumerate() {
        let (key, gains) = match (past.pid, past.adrc) {
            (Some(pid), None) => ("pid", Gains::Pid(pid)),
            (None, Some(adrc)) => ("adrc", Gains::Adrc(adrc)),
            _ => return Err(format!("[{index}]: it needs either `pid` or `adrc`")),
        };
        gains.validate().map_err(|error| format!("[{index}].{key}: {error}"))?;
        let metrics = sound(past.metrics).map_err(|why| format!("[{index}].metrics.{why}"))?;
        let round = past.round.unwrap_or_else(|| next_number(&rounds));
        if let Some(last) = rounds.last().filter(|last| round < last.round) {
            return Err(format!("[{index}].round: {round} follows {}; list the oldest first", last.round));
        }
        rounds.push(Round { round, gains, metrics });
    }
    Ok(rounds)
}

/// The limits are shares of the step, so rounds passed back without theirs are taken to have made this one.
pub fn with_steps(progress: &Progress, now: &Metrics) -> Progress {
    let mut progress = progress.clone();
    for past in progress.history.iter_mut().chain(&mut progress.best) {
        past.metrics.step = past.metrics.step.or(now.step);
    }
    progress
}

/// Where `gains` go further from the last round's than the guardrails let a change on a device go.
pub fn oversteps(gains: Option<Gains>, progress: &Progress, rig: &Rig, rules: &Rules) -> Vec<String> {
    let Some((gains, (last, before))) = gains.filter(|_| rig.is_device).zip(progress.history.split_last()) else {
        return Vec::new();
    };
    // The rules may know a response time from older rounds, and so allow a larger first gain.
    let then = Progress { round: last.round, history: before.to_vec(), ..Progress::default() };
    let suggested = judge(last.gains, &last.metrics, None, &then, rig, rules).suggestion.gains();
    let tried = progress.history.iter().chain(&progress.best).map(|past| past.gains);
    let notes = match (last.gains, gains) {
        _ if tried.chain([suggested]).any(|known| alike(known, gains)) => Vec::new(),
        (Gains::Pid(last_pid), Gains::Pid(pid)) => {
            guardrails::clip(last_pid, pid, &GuardrailLimits::new(rules, &rig.law), Some(&last.metrics)).notes
        }
        (Gains::Adrc(last), Gains::Adrc(adrc)) => guardrails::clip_adrc(last, adrc).1,
        _ => Vec::new(),
    };
    let lead =
        format!("These gains run as they are. After round {} the guardrails would have clipped them:", last.round);
    notes.iter().map(|note| format!("{lead} {note}")).collect()
}
