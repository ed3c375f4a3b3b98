//! `loopbench validate`

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answer::{Answer, Exit, misuse};
use super::args::dialects;
use super::state;
use crate::control::{ControlLaw, Gains, PidGains};
use crate::design::staged::{GuardrailLimits, Rules, guardrails, stability};
use crate::design::{Margins, Model, Problem, Rig, margins};
use crate::device::{self, Setup};
use crate::files::profile::{self, Profile};
use crate::present::gains::flags;

/// Clip proposed gains to the guardrails
#[derive(clap::Args)]
#[command(after_help = r#"JSON may be @FILE. Maxima that neither the dialect nor the profile gives are 100, 30 and 20.

Examples:
  loopbench validate --current-pid '{"p":2,"i":0.1,"d":0}' --suggested-pid '{"p":20,"i":0.2,"d":0}'"#)]
pub struct Args {
    /// The gains in force
    #[arg(long, value_name = "JSON")]
    current_pid: String,
    /// The proposal
    #[arg(long, value_name = "JSON")]
    suggested_pid: String,
    /// The last round under the current gains, which sizes a gain that leaves zero; if it was unstable, no gain rises
    #[arg(long, value_name = "JSON")]
    metrics: Option<String>,
    /// Take the maxima and the PID law of this firmware
    #[arg(long, value_parser = dialects())]
    dialect: Option<String>,
    /// Take the rules, the dialect and the model of this profile
    #[arg(long, value_name = "FILE.toml")]
    profile: Option<String>,
    /// Refuse gains that are unstable on this plant: a file, or a built-in name
    #[arg(long, value_name = "PLANT")]
    plant: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Validated {
    /// The proposal within the guardrails. Null if it is refused.
    safe_pid: Option<PidGains>,
    /// One for each clip: the value asked, the value given and the rule.
    guardrail_notes: Vec<String>,
    guardrail_limits: GuardrailLimits,
    /// Of the clipped gains. Null without a plant.
    margins: Option<Margins>,
}

/// A whole `suggestion` will do, but the zeros in an ADRC's are no PID.
fn proposal(text: &str) -> Result<PidGains, String> {
    let pid = state::json(text)?;
    match state::json::<serde_json::Value>(text)?["adrc"].is_null() {
        true => Ok(pid),
        false => Err("adrc: `validate` takes only a PID; try an ADRC with `loopbench sim`".into()),
    }
}

pub fn run(args: Args) -> Result<Answer> {
    let current: PidGains = state::read("--current-pid", &args.current_pid, state::json)?;
    current.validate().map_err(|error| misuse(format!("--current-pid: {error}")))?;
    let asked = state::read("--suggested-pid", &args.suggested_pid, proposal)?;
    let measured = args.metrics.map(|given| state::read("--metrics", &given, state::metrics)).transpose()?;
    let profile = args.profile.as_deref().map(Profile::load).transpose()?.unwrap_or_default();
    let dialect = args.dialect.or(profile.link.dialect).map(|name| device::find(&name)).transpose()?;
    let capabilities = dialect.map(|dialect| (dialect.host)(&Setup::default()).capabilities(0).clone());
    let law = capabilities.as_ref().and_then(|capabilities| capabilities.law).unwrap_or(ControlLaw::OURS);

    let GuardrailLimits { p, i, d } = GuardrailLimits::new(&profile.rules, &law);
    let limits = GuardrailLimits::for_validate(&Rules { max_p: p.max, max_i: i.max, max_d: d.max, ..profile.rules });
    let mut clipped = guardrails::clip(current, asked, &limits, measured.as_ref());
    if let Some(measured) = &measured {
        let (held, notes) = stability::hold_down(Gains::Pid(current), Gains::Pid(clipped.pid), measured);
        clipped.pid = held.pid().unwrap_or(current);
        clipped.notes.extend(notes);
    }
    let gains = Gains::Pid(clipped.pid);
    let margins = args.plant.or(profile.model).as_deref().map(profile::load_plant).transpose()?.map(|plant| {
        let period_s = plant.sample_s.or(capabilities.and_then(|capabilities| capabilities.period_s));
        margins(
            &Problem::new(&Model::given(&plant), &Rig { period_s: period_s.unwrap_or(0.0), ..Rig::under(law) }),
            gains,
        )
    });

    let refusal = margins
        .filter(|margins| !margins.stable)
        .map(|_| format!("{gains} is unstable on this plant; keep the current gains, or ask for less"));
    let mut lines = clipped.notes.clone();
    lines.extend(refusal.is_none().then(|| format!("Within the guardrails: {}", flags(gains))));
    let validated = Validated {
        safe_pid: refusal.is_none().then_some(clipped.pid),
        guardrail_notes: clipped.notes.into_iter().chain(refusal.iter().map(|why| format!("{why}."))).collect(),
        guardrail_limits: limits,
        margins,
    };
    let answer = Answer::new(json!(validated), lines);
    Ok(match refusal {
        Some(why) => answer.failing(Exit::Untrusted, why),
        None => answer,
    })
}
