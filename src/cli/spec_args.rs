//! The flags that say what is asked of a design, in sets by what they need.

use anyhow::Result;

use super::answer::misuse;
use super::given::GivenFlags;
use crate::design::export::Target;
use crate::design::{ControllerKind, DesignSpec, Goal, MS_HINT, MS_RANGE, Rule, USUAL_MS};

fn ms(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ms| MS_RANGE.contains(ms)).ok_or(MS_HINT)
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Design")]
pub struct SpecArgs {
    /// The kind of controller
    #[arg(long, value_name = "KIND", default_value = "pid")]
    controller: ControllerKind,
    #[command(flatten)]
    on_model: ModelDesignArgs,
    /// Design for the PID that this target runs, and write the gains for it
    #[arg(long, value_name = "TARGET", ignore_case = true)]
    to: Option<Target>,
}

#[derive(Clone, Copy, clap::Args)]
pub struct ModelDesignArgs {
    /// How to choose the gains; only `optimal` takes --goal and --ms
    #[arg(long, default_value = "optimal")]
    rule: Rule,
    #[command(flatten)]
    optimal: OptimalArgs,
    /// Keep the setpoint's weight b at 1, for firmware that has none
    #[arg(long)]
    no_weight: bool,
}

#[derive(Clone, Copy, clap::Args)]
struct OptimalArgs {
    /// What to make best
    #[arg(long, default_value = "balanced")]
    goal: Goal,
    /// The bound on the sensitivity peaks Ms and Mt: 1.2 is gentle and 2 is aggressive
    #[arg(long, value_name = "PEAK", default_value_t = USUAL_MS, value_parser = ms)]
    ms: f64,
}

impl SpecArgs {
    pub fn spec(self, given: &GivenFlags) -> Result<DesignSpec> {
        let ModelDesignArgs { rule, optimal: OptimalArgs { goal, ms }, no_weight } = self.on_model;
        if rule != Rule::Optimal {
            given.refuse::<OptimalArgs>(
                "is for --rule optimal, since a formula has no such choice; leave out one of them",
            )?;
        }
        let spec = DesignSpec { controller: self.controller, rule, goal, ms, no_weight, to: self.to };
        spec.conflict().map_or(Ok(spec), |why| Err(misuse(why)))
    }
}
