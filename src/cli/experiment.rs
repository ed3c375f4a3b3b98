//! What commands that drive an unknown plant share: their flags, the question, and the progress bar.

use super::args::MetricsArgs;
use crate::experiment::Swept;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::args::{PlantArgs, positive};
use super::configure;
use super::connect::{self, Ended};
use super::given::GivenFlags;
use super::loop_args::LoopArgs;
use crate::control::Gains;
use crate::engine::{Command, Config, LoopLocation, Settings, Status};
use crate::experiment::{self, Activity, Bench, Experiment, Halt};
use crate::run::ReasonCode;
use crate::signal::Sample;
use crate::text::{duration, round_to};

const REDRAW_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, clap::Args)]
pub struct ExperimentArgs {
    /// Consent to drive the device without being asked
    #[arg(long, short, help_heading = "Experiment")]
    pub yes: bool,
    /// Give up after this much of the plant's time
    #[arg(long, value_name = "S", value_parser = positive, help_heading = "Experiment")]
    pub max_time: Option<f64>,
    /// Record to this new file
    #[arg(long, value_name = "FILE.csv", help_heading = "Experiment")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub setup: LoopArgs,
    #[command(flatten)]
    pub serving: MetricsArgs,
}

impl ExperimentArgs {
    /// Fails with `no_source` unless there is a plant or a port, and refuses the flags of the one that there is not.
    pub fn check_source(&self, plant: &PlantArgs, given: &GivenFlags, no_source: &str) -> Result<()> {
        if plant.plant.is_some() {
            given.refuse::<MetricsArgs>("is for a run in real time, and this plant is simulated; leave it out")?;
            self.setup.link.check_simulated(given)
        } else if self.setup.link.profile()?.link.port.is_some() {
            given.refuse::<PlantArgs>("is for a simulated plant; leave it out, or give --plant in place of --port")
        } else {
            Err(super::answer::misuse(no_source))
        }
    }

    /// Runs `experiment` on the simulated plant, which it is told nothing about, or on the device.
    /// There the user is first shown the `plan` and asked.
    pub fn run<T>(
        &self,
        plant: &PlantArgs,
        plan: impl FnOnce(&Status, &Config) -> Result<Vec<String>>,
        conduct: impl FnOnce(&mut Experiment, &Config) -> Result<T>,
    ) -> Result<Ended<T>> {
        let (profile, out) = (self.setup.profile(None)?, self.out.as_deref());
        if plant.plant.is_some() {
            let mut model = plant.model()?;
            let config = crate::engine::blind(self.setup.config(&profile, None)?, &model);
            // The plant's own gains would give away its sign; only firmware with no manual mode needs them.
            let holding_up = model.pid.filter(|_| model.transfer().unstable_poles() > 0).map(Gains::Pid);
            model.pid = model.pid.filter(|_| config.settings.location != Some(LoopLocation::Host));
            return connect::simulated((plant, &model), config.clone(), out, |bench| {
                // A plant that falls over by itself is found as it would be on a bench: held up by its gains.
                if let Some(gains) = holding_up.map(|own| config.settings.gains.unwrap_or(own)) {
                    let settings =
                        Settings { filters: config.settings.filters.or(model.filters), ..bench.status().settings };
                    bench.send(Command::Settings(Box::new(settings.with_gains(gains))))?;
                    bench.send(Command::Arm)?;
                    bench.until_in_sync()?;
                }
                self.watched(bench, |experiment| conduct(experiment, &config))
            });
        }
        let config = self.setup.config(&profile, None)?;
        self.serving.serve()?;
        connect::live(configure::ports(&profile, false)?, self.setup.link.port.wait, config.clone(), out, |bench| {
            // The limits shown are those of the test itself: bound for its aim, and in open loop unless one is running.
            let status = bench.status();
            let aim = experiment::aim(&status, config.setpoint);
            if aim.is_none() && !status.is_read_only() {
                return Err(super::answer::misuse(
                    "nothing was driven, since nothing bounds the test; give --setpoint, or --trip-above or --trip-below",
                ));
            }
            // Each is asked for in turn, so that one which cannot be had is refused now.
            let aims: Vec<f64> = self.setup.setpoint.iter().skip(1).copied().chain(aim).collect();
            aims.iter()
                .copied()
                .map(Command::Setpoint)
                .chain([Command::FixLimits(status.test_limits(&aims))])
                .chain((!experiment::stays_closed(&status)).then_some(Command::Manual(None)))
                .try_for_each(|command| bench.send(command))?;
            let status = bench.status();
            status.obstacle_to_test().map_or(Ok(()), |why| Err(Halt::Refused(why)))?;
            connect::consent(&[plan(&status, &config)?, status.terms()].concat(), self.yes)?;
            self.watched(bench, |experiment| conduct(experiment, &config))
        })
    }

    fn watched<T>(&self, bench: &mut dyn Bench, conduct: impl FnOnce(&mut Experiment) -> Result<T>) -> Result<T> {
        let bar = ProgressBar::new(1000).with_style(ProgressStyle::with_template("{bar:20} {wide_msg}")?);
        let (is_real, mut drawn, mut doing) = (bench.status().limits.real, Instant::now(), String::new());
        let mut show = |activity: &Activity| {
            if bar.is_hidden() && is_real && activity.doing != doing {
                doing.clone_from(&activity.doing);
                super::answer::tell(&format!("{:>7}  {doing}", duration(round_to(activity.elapsed_s, 3))));
            } else if !bar.is_hidden() && drawn.elapsed() >= REDRAW_EVERY {
                drawn = Instant::now();
                let left = activity
                    .left_s
                    .map_or(String::new(), |left_s| format!(", about {} left", duration(round_to(left_s, 2))));
                bar.set_position(
                    activity.left_s.map_or(0.0, |left_s| 1e3 * activity.elapsed_s / (activity.elapsed_s + left_s))
                        as u64,
                );
                bar.set_message(format!("{}{left}", activity.doing));
            }
        };
        let outcome = conduct(&mut Experiment::new(bench, self.max_time, &mut show));
        bar.finish_and_clear();
        outcome
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum TestKind {
    /// Pulses of the output, or steps of a running loop's setpoint
    Step,
    /// That, and then a multisine, which measures the frequency response
    Sweep,
}

/// The samples of a test, what its sweep measured, and the loop's state after it.
pub fn test(kind: TestKind, plant: &PlantArgs, args: &ExperimentArgs) -> Result<(Vec<Sample>, Option<Swept>, Status)> {
    let plan = |status: &Status, config: &Config| {
        let aim = experiment::aim(status, config.setpoint);
        match kind {
            TestKind::Step => Ok(vec![experiment::plan(status, aim)]),
            TestKind::Sweep => experiment::sweep_objection(status)
                .map_or(Ok(experiment::sweep_plan(status, aim, false)), |why| Err(super::answer::misuse(why))),
        }
    };
    let ended = args.run(plant, plan, |experiment, config| {
        let start = experiment.status();
        let outcome = match kind {
            TestKind::Step => experiment::step_test(experiment, config.setpoint).map(|()| None),
            TestKind::Sweep => experiment::sweep_test(experiment, config.setpoint, None).map(Some),
        };
        experiment::put_back(experiment, &start);
        match outcome {
            Ok(swept) => Ok((std::mem::take(&mut experiment.samples), swept)),
            // What was measured in the time allowed is still worth a verdict.
            Err(Halt::GaveUp(ReasonCode::Budget, _)) if kind == TestKind::Step => {
                Ok((std::mem::take(&mut experiment.samples), None))
            }
            Err(halt) => Err(halt.into()),
        }
    })?;
    ended
        .recording_error
        .map_or(Ok((ended.result.0, ended.result.1, ended.status)), |error| Err(anyhow::anyhow!(error)))
}
