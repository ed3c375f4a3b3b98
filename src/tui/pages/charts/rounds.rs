//! The keys that tune by rounds. The sequencer runs each round on a thread, as it does for `tune`.

use crate::control::{Gains, PidGains};
use crate::design::staged::{DecisionRecord, Progress};
use crate::engine::Command;
use crate::experiment::{FIRST_P_SHARE, Halt, RoundPlan, Sequencer};
use crate::runtime::LiveBench;
use crate::signal::Channel;
use crate::text::round_to;
use crate::tui::dialogs::Ask;
use crate::tui::page::{Next, stay};
use crate::tui::workspace::fields::counterpart;
use crate::tui::workspace::{Hurry, JudgedStep, Workspace, editing};

fn is_closed(workspace: &Workspace) -> bool {
    workspace.is_armed() && !workspace.is_manual()
}

/// The round whose advice the key would follow.
pub fn open_advice(workspace: &Workspace) -> Option<&JudgedStep> {
    workspace.round_in_view().filter(|entry| !entry.is_done() && entry.verdict.stop.is_none())
}

/// Whether the next round holds the setpoint, to confirm a good step.
pub fn holds_next(workspace: &Workspace) -> bool {
    open_advice(workspace).is_some_and(|entry| workspace.rounds.progress.may_hold(entry.verdict.suggestion.gains()))
}

fn hurry(workspace: &mut Workspace) {
    let (speed, began_s) = (workspace.pace.speed, workspace.data_s().end);
    let own = workspace.hurry.map_or(speed, |hurry| hurry.own);
    workspace.hurry = Some(Hurry { began_s, own, speed });
    workspace.set_pace(speed, false);
}

/// Runs a round between the setpoint and one step from it. `prepare` puts its gains in force, and gives them.
fn start(
    workspace: &mut Workspace,
    plan: impl FnOnce(&Sequencer, f64, f64) -> RoundPlan,
    prepare: impl FnOnce(&Sequencer, &mut LiveBench) -> Result<Gains, Halt> + Send + 'static,
) {
    let (size, rules) = (editing::step_size(workspace, false), workspace.rules.clone());
    let mut sequencer = Sequencer::new(workspace.rounds.progress.clone());
    let Some((live, here)) = workspace.live_mut().and_then(|live| live.status.setpoint.map(|here| (live, here))) else {
        return;
    };
    let there = live.status.nearest_setpoint(round_to(here + size, 12));
    if there == live.status.nearest_setpoint(here) {
        return workspace.warn("the setpoint would not move; choose a larger step");
    }
    let plan = plan(&sequencer, here, there);
    live.step_sizes[0] = Some(if plan.ends_at(there) { -size } else { size });
    let started = live.start_round(plan, move |bench| {
        let gains = prepare(&sequencer, bench)?;
        sequencer.round(bench, gains, plan, &rules)
    });
    match started {
        Ok(()) => hurry(workspace),
        Err(halt) => workspace.warn(&halt.to_string()),
    }
}

pub fn next_round(workspace: &mut Workspace) {
    let Some(gains) = workspace.gains().filter(|_| is_closed(workspace)) else {
        return workspace.warn("a round needs the loop closed; press m to close it");
    };
    let is_sequenced = workspace.live().is_some_and(|live| live.round.is_some());
    if !is_sequenced && workspace.is_watching() && workspace.simulated().is_some() {
        return hurry(workspace);
    } else if is_sequenced || workspace.is_watching() {
        return workspace.say("This round is not over yet.");
    }
    match open_advice(workspace) {
        Some(JudgedStep { round, verdict, .. }) => {
            let (record, verdict) = (DecisionRecord::built_in(round, verdict, &workspace.rig()), verdict.clone());
            let next = record.decision.next;
            let plan = |rounds: &Sequencer, here, there| rounds.plan(next, here, there);
            start(workspace, plan, move |rounds, bench| rounds.apply(bench, &record, &verdict));
        }
        None => {
            start(workspace, |_, _, there| RoundPlan::Step { rest_at: None, to: Some(there) }, move |_, _| Ok(gains))
        }
    }
}

pub fn roll_back(workspace: &mut Workspace) {
    match workspace.rounds.best() {
        Some(best) => editing::return_to(workspace, best.id),
        None => workspace.warn("no round has been stable yet, so there is no best; press S to start over from a low P"),
    }
}

/// A P that asks for a small share of the output over the range that the loop has seen. It is never a rise.
fn low_p(workspace: &Workspace) -> Option<Gains> {
    let gains = workspace.gains()?;
    let p = gains.pid().or_else(|| counterpart(gains)?.pid())?.p;
    let (seen, setpoint) = (workspace.store.range_of(Channel::Measurement)?, workspace.status()?.setpoint?);
    let by_range = FIRST_P_SHARE * workspace.rig().limits.span() / (seen.end.max(setpoint) - seen.start.min(setpoint));
    let size = by_range.min(p.abs() / 4.0);
    size.is_normal().then(|| Gains::Pid(PidGains::new(round_to(size.copysign(p), 2), 0.0, 0.0)))
}

pub fn ask_to_start_over(workspace: &mut Workspace) -> Option<Next> {
    let Some(gains) = low_p(workspace) else {
        return stay(
            workspace
                .warn("a first P takes its sign from the present one; set a setpoint and P (negative for a cooler)"),
        );
    };
    if workspace.simulated().is_some() || !is_closed(workspace) {
        return stay(start_over(workspace, gains));
    }
    let points = vec![
        format!("The gains become {gains}."),
        "Without I, the measurement may fall well short of the setpoint.".into(),
        "The setpoint then moves by one step, and may move back, resting in between.".into(),
    ];
    Ask::show("Start over?".into(), points, "start over", move |workspace| stay(start_over(workspace, gains)))
}

fn start_over(workspace: &mut Workspace, gains: Gains) {
    (workspace.rounds.progress, workspace.rounds.first_row) = (Progress::default(), workspace.store.rows().end);
    workspace.say(&format!("Starting over from {gains}."));
    if !is_closed(workspace) {
        return workspace.send(Command::Gains(gains, None));
    }
    // P alone gives today's output only at this offset.
    let offset = workspace.store.last().zip(gains.pid()).map_or(0.0, |(last, pid)| last.sample.output / pid.p);
    let plan = |_: &Sequencer, here, there| RoundPlan::from_rest(offset, here, there);
    start(workspace, plan, move |rounds, bench| rounds.put_in_force(bench, gains));
}
