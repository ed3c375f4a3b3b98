//! Tuning rounds, from JSON to a table.

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::analysis::Metrics;
use crate::guidance::Round;
use crate::text::printable;

const PID: [&str; 5] = ["p", "i", "d", "tf", "b"];
const ADRC: [&str; 6] = ["order", "b0", "wc", "wo", "observer_delay_s", "tracking_per_s2"];
const FAL: [&str; 2] = ["alpha", "delta"];
/// What `tune` adds to its rounds.
const REMARKS: [&str; 2] = ["tuning_stage", "tuning_action"];

/// The count of rounds and their CSV. `argument` is JSON or `@FILE`: a list, or an object with `rounds`.
pub fn convert(argument: &str) -> Result<(usize, String)> {
    let text = super::state::text_of("--history", argument)?;
    let given: Value = serde_json::from_str(&text).context("--history is neither JSON nor @FILE with JSON in it")?;
    let entries = given.get("rounds").unwrap_or(&given).as_array();
    let entries = entries.context(r#"--history must be a list, such as [{"round": 1, "pid": {…}, "metrics": {…}}]"#)?;

    let blank = json!(Metrics::default());
    let metrics: Vec<_> = blank.as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str).collect();
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record([&["round"][..], &PID, &ADRC, &["fal_alpha", "fal_delta"], &metrics, &REMARKS].concat())?;
    for (index, entry) in entries.iter().enumerate() {
        let round = json!(parse(entry, index + 1).with_context(|| format!("--history, entry {}", index + 1))?);
        let groups: [(&Value, &[&str]); 6] = [
            (&round, &["round"]),
            (&round["pid"], &PID),
            (&round["adrc"], &ADRC),
            (&round["adrc"]["fal"], &FAL),
            (&round["metrics"], &metrics),
            (entry, &REMARKS),
        ];
        table.write_record(groups.iter().flat_map(|(group, keys)| keys.iter().map(|&key| cell(&group[key]))))?;
    }
    Ok((entries.len(), String::from_utf8(table.into_inner()?)?))
}

/// A round with no number takes its `position`.
fn parse(entry: &Value, position: usize) -> Result<Round> {
    let mut fields = entry.as_object().context("it must be an object with `round`, `pid` and `metrics`")?.clone();
    fields.entry("round").or_insert(position.into());
    fields.retain(|_, value| !value.is_null());
    if fields.contains_key("pid") == fields.contains_key("adrc") {
        bail!("it needs either `pid` or `adrc`");
    }
    let entry = Value::Object(fields);
    Round::deserialize(&entry).map_err(|error| {
        let (field, error) = blame(&entry).unwrap_or(("the round".into(), error));
        anyhow!("{}: {}", printable(&field), printable(&error.to_string()))
    })
}

/// serde's errors name no field, so each is tried alone in a round that is otherwise sound.
fn blame(entry: &Value) -> Option<(String, serde_json::Error)> {
    let mut sound = json!({ "round": 1, "metrics": Metrics::default() });
    match entry.get("pid") {
        Some(_) => sound["pid"] = json!({ "p": 1, "i": 0, "d": 0 }),
        None => sound["adrc"] = json!({ "order": 1, "b0": 1, "wc": 1, "wo": 1 }),
    }
    entry.as_object()?.iter().find_map(|(group, given)| {
        let mut trial = sound.clone();
        trial[group] = given.clone();
        let whole = Round::deserialize(&trial).err()?;
        let part =
            given.as_object().filter(|_| sound[group].is_object()).into_iter().flatten().find_map(|(key, value)| {
                let mut trial = sound.clone();
                trial[group][key] = value.clone();
                Some((format!("{group}.{key}"), Round::deserialize(&trial).err()?))
            });
        part.or(Some((group.clone(), whole)))
    })
}

fn cell(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        Value::String(text) => {
            let text = printable(text);
            // A spreadsheet would run it as a formula.
            if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
        }
        _ => String::new(),
    }
}
