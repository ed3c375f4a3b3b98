//! `loopbench design`

mod args;
mod problem;
mod words;

use anyhow::Result;
use serde_json::json;

pub use args::Args;

use super::answer::{Answer, Exit};
use super::export::{self, Written};
use super::given::GivenFlags;
use crate::analysis::diagnosis::RecoveredLaw;
use crate::control::{Filters, PidGains};
use crate::design::export::Target;
use crate::design::shaper::{ShaperDesign, shaper};
use crate::design::{Design, design};
use crate::run::ReasonCode;
use crate::text::number;
use problem::Prepared;

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Printed<'a> {
    #[serde(flatten)]
    design: &'a Design,
    /// Those of the plant file or the recording, which the gains need.
    #[serde(skip_serializing_if = "Filters::is_empty")]
    filters: Filters,
    /// For a resonance that a step leaves swinging.
    #[serde(skip_serializing_if = "Option::is_none")]
    shaper: Option<&'a ShaperDesign>,
    /// What `export --json` answers for these gains. Null without --to.
    export: Option<&'a Written>,
}

pub fn run(args: Args, given: &GivenFlags, as_json: bool) -> Result<Answer> {
    let spec = args.spec.spec(given)?;
    let Prepared { problem, notes, recovered } = problem::prepare(&args, &spec)?;
    let mut chosen = match design(&problem, &spec) {
        Ok(chosen) => chosen,
        Err(error) => {
            let lines = notes.iter().map(|note| format!("Note: {note}")).collect();
            return Ok(Answer::new(json!({ "reason_code": ReasonCode::of(&error), "warnings": notes }), lines)
                .failing(Exit::Untrusted, error));
        }
    };
    chosen.warnings.extend(notes);
    chosen.warnings.extend(recovered.and_then(|law| to_enter(&law, chosen.gains.pid()?)));
    let is_stable = chosen.margins.stable;
    let shaper = is_stable.then(|| shaper(&problem, chosen.gains)).flatten();
    chosen.warnings.extend(shaper.as_ref().map(ToString::to_string));
    let mut context = problem.context();
    if let Some(shaper) = shaper.as_ref().filter(|_| spec.to == Some(Target::C)) {
        context.extras.filters = shaper.filters;
    }
    let written = spec.to.filter(|_| is_stable).map(|to| Written::new(to, chosen.gains, &context)).transpose()?;
    let mut lines = Vec::new();
    // The comparison takes two more searches, which a script need not wait for.
    if !as_json {
        lines = words::describe(&problem, &spec, &chosen);
        lines.extend(words::compare(&problem, &spec, &chosen));
        lines.extend(chosen.warnings.iter().map(|warning| format!("Note: {warning}")));
        match &written {
            Some(written) => lines.extend(written.lines()),
            None if is_stable => lines.extend(export::next_steps(chosen.gains, &problem.law, &context)),
            None => {}
        }
    }
    let answer = Answer::new(
        json!(Printed { design: &chosen, filters: problem.filters, shaper: shaper.as_ref(), export: written.as_ref() }),
        lines,
    );
    Ok(match is_stable {
        true => answer,
        false => answer.failing(Exit::Untrusted, format!("{} is unstable on this plant; leave out --rule", spec.rule)),
    })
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
