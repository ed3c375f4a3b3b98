//! Tuning by rounds: what a step's figures mean, and which gains to try next. See docs/guides/rounds.md.

mod adrc;
mod advice;
mod decide;
mod designed;
mod evidence;
pub mod guardrails;
mod inconclusive;
mod judge;
mod margin;
mod observations;
mod pid;
mod progress;
mod proportional;
mod record;
mod rules;
pub mod stability;
mod stage;
mod stop;
mod verdict;

#[cfg(test)]
pub mod tests;

pub use decide::{AdvisorReply, Proposer, decide, margins_on};
pub use designed::{DESIGNED_SHARE, Designed};
pub use guardrails::GuardrailLimits;
pub use judge::judge;
pub use margin::{Modelled, RoundData, modelled};
pub use observations::{Observation, observations};
pub use progress::{Progress, Round, WAY_BACK, alike, patience_s};
pub use record::{AdvisorInput, DecisionRecord, JudgedRound, RoundRecord};
pub use rules::Rules;
pub use stage::{Stage, stage_of};
pub use verdict::{Action, Convergence, Stop, StopCode, Suggestion, TuningStatus, Verdict};
