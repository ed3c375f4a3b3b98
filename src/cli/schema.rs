//! `loopbench schema`

use anyhow::Result;
use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use super::answer::Answer;
use super::{analyze, identify, round, state, tune, validate};

/// Print the JSON Schema of an input or an output, or list them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  loopbench schema
  loopbench schema round > round.schema.json")]
pub struct Args {
    name: Option<Name>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// What `sim` and `hw` print
    Round,
    /// What --history takes
    History,
    /// What an advisor is given
    AdvisorInput,
    /// What an advisor prints
    Suggestion,
    /// What `validate` prints
    Validate,
    /// What `identify` prints
    Identify,
    /// What `analyze` prints
    Analyze,
    /// What `design` prints
    Design,
    /// What `tune` prints
    Tune,
}

/// A field that may be null is still required.
fn printed<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
}

fn taken<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_deserialize().into_generator().into_root_schema_for::<T>()
}

impl Name {
    /// Its spelling, and what it describes.
    fn label(self) -> (String, String) {
        let value = self.to_possible_value().unwrap_or_default();
        (value.get_name().into(), value.get_help().map(ToString::to_string).unwrap_or_default())
    }

    fn schema(self) -> Schema {
        let mut schema = match self {
            Self::Round => printed::<round::Printed>(),
            Self::History => taken::<Vec<state::PastRound>>(),
            Self::AdvisorInput => printed::<crate::design::staged::AdvisorInput>(),
            Self::Suggestion => taken::<crate::design::staged::Suggestion>(),
            Self::Validate => printed::<validate::Validated>(),
            Self::Identify => printed::<identify::Printed>(),
            Self::Analyze => printed::<analyze::Printed>(),
            Self::Design => printed::<super::design::Printed>(),
            Self::Tune => printed::<tune::Printed>(),
        };
        schema.insert("title".into(), self.label().1.into());
        schema
    }
}

pub fn run(Args { name }: Args) -> Result<Answer> {
    if let Some(schema) = name.map(|name| name.schema().to_value()) {
        let text = format!("{schema:#}");
        return Ok(Answer::new(schema, vec![text]));
    }
    let (names, lines): (Vec<_>, _) = (Name::value_variants().iter().map(|name| name.label()))
        .map(|(name, about)| (name.clone(), format!("{name:<15}{about}")))
        .unzip();
    Ok(Answer::new(json!({ "schemas": names }), lines))
}
