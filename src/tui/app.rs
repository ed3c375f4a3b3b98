//! The screen's state, and where each key goes.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;

use super::designing::Draft;
use super::dialogs::{Dialog, Edit, Help};
use super::fitting::Study;
use super::guiding::{Guide, Task};
use super::jobs::Jobs;
use super::keys::{self, Action, Context, Page};
use super::live::Live;
use super::looking::View;
use super::recall::Recall;
use super::replay::Replay;
use super::review::Reviews;
use super::rounds::Rounds;
use super::rounds_view::Picks;
use super::sources::Attachment;
use super::steps::Steps;
use super::trial::Origin;
use super::tuning::Tuning;
use super::words;
use crate::control::Gains;
use crate::design::DesignSpec;
use crate::design::staged::{Rig, Rules};
use crate::engine::{Event, EventKind, LoopLocation, Status};
use crate::model::Plant;
use crate::present::picture::axis::round_up;
use crate::signal::Units;
use crate::signal::store::Store;

const MOST_NOTES: usize = 64;
const MESSAGE_LASTS: Duration = Duration::from_secs(6);

/// Something to do to the screen later: a job's result, or a dialog's yes.
pub type Change = Box<dyn FnOnce(&mut App) + Send>;

pub enum Source {
    Live(Box<Live>),
    Replay(Box<Replay>),
}

pub struct Message {
    pub text: String,
    pub is_warning: bool,
    since: Instant,
}

pub struct App {
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) attachment: Attachment,
    pub(super) rules: Rules,
    pub(super) store: Store,
    pub(super) steps: Steps,
    pub(super) reviews: Reviews,
    pub(super) rounds: Rounds,
    pub(super) guide: Guide,
    /// Set while the page of rounds is shown.
    pub(super) picks: Option<Picks>,
    pub(super) view: View,
    /// Oldest first.
    pub(super) notes: VecDeque<Event>,
    pub(super) message: Option<Message>,
    pub(super) dialog: Option<Box<dyn Dialog>>,
    pub(super) jobs: Jobs,
    /// The fit that is shown in place of the charts.
    pub(super) study: Option<Study>,
    /// The last usable model. It outlives a change of source.
    pub(super) model: Option<Plant>,
    /// How it was got, unless that was from another source.
    pub(super) model_source: Option<&'static str>,
    /// A tuning or its result, and over that the design screen.
    pub(super) tuning: Option<Tuning>,
    pub(super) draft: Option<Draft>,
    /// What the last tuning asked for.
    pub(super) spec: DesignSpec,
    pub(super) recall: Recall,
    /// While a fitted model is simulated, where its data came from.
    pub(super) origin: Option<Origin>,
    /// Where the selected value was last drawn, so that it can be typed over.
    pub(super) selected_area: Cell<Rect>,
    /// Seconds of plant time to the second, for a simulation or a replay.
    pub(super) speed: f64,
    pub(super) paused: bool,
    pub(super) quitting: bool,
}

impl App {
    pub(super) fn new(name: &str, source: Source, store: Store, rules: Rules) -> Self {
        Self {
            name: crate::text::printable(name),
            source,
            attachment: Attachment::default(),
            rules,
            store,
            steps: Steps::default(),
            reviews: Reviews::default(),
            rounds: Rounds::default(),
            guide: Guide::default(),
            picks: None,
            view: View::default(),
            notes: VecDeque::new(),
            message: None,
            dialog: None,
            jobs: Jobs::default(),
            study: None,
            model: None,
            model_source: None,
            tuning: None,
            draft: None,
            spec: DesignSpec::default(),
            recall: Recall::default(),
            origin: None,
            selected_area: Cell::default(),
            speed: 1.0,
            paused: false,
            quitting: false,
        }
    }

    pub(super) fn live(&self) -> Option<&Live> {
        match &self.source {
            Source::Live(live) => Some(live),
            Source::Replay(_) => None,
        }
    }

    pub(super) fn status(&self) -> Option<&Status> {
        self.live().map(|live| &live.status.engine)
    }

    pub(super) fn units(&self) -> &Units {
        match &self.source {
            Source::Live(live) => &live.status.capabilities.units,
            Source::Replay(replay) => &replay.units,
        }
    }

    /// Those asked for, or in a replay those at the cursor.
    pub(super) fn gains(&self) -> Option<Gains> {
        match &self.source {
            Source::Live(live) => live.status.gains,
            Source::Replay(replay) => replay.gains_at(self.now_s()),
        }
    }

    pub(super) fn rig(&self) -> Rig {
        match &self.source {
            Source::Live(live) => live.status.rig(),
            Source::Replay(replay) => replay.rig,
        }
    }

    pub(super) fn context(&self) -> Context {
        let live = self.live();
        Context {
            replay: live.is_none(),
            simulated: live.is_some_and(|live| live.plant.is_some()),
            frozen: live.is_some() && self.view.held.is_some(),
            armed: live.is_some_and(|live| live.status.is_armed()),
            page: match (&self.draft, &self.tuning, &self.study) {
                (Some(_), ..) => Page::Design,
                _ if self.is_tuning() => Page::Tuning,
                (_, Some(_), _) => Page::Tuned,
                (.., Some(_)) => Page::Fit,
                _ if self.picks.is_some() => Page::Rounds,
                _ => Page::Charts,
            },
            usable: self.verified_gains().is_some() || self.study.as_ref().is_some_and(|study| study.plant().is_some()),
            releasable: live.is_some_and(|live| {
                live.plant.is_none() && live.status.location == LoopLocation::Device && !live.status.released
            }),
            remembers: self.recall.entry.is_some(),
            traced: live.is_none() && !self.notes.is_empty(),
            read_only: live.is_some_and(|live| live.status.is_read_only()),
            trial: self.origin.is_some(),
        }
    }

    pub(super) fn say(&mut self, text: &str) {
        self.message = Some(Message { text: text.into(), is_warning: false, since: Instant::now() });
    }

    pub(super) fn warn(&mut self, text: &str) {
        self.message = Some(Message { text: words::sentence(text), is_warning: true, since: Instant::now() });
    }

    pub(super) fn note(&mut self, note: Event) {
        match note.kind {
            EventKind::Refusal => {
                self.guide.task.take_if(|task| !matches!(task, Task::Holding { .. }));
                self.warn(&note.text);
            }
            // A round's own notes were in view before the key that filed them.
            EventKind::Guardrail
                if self.rounds.last().is_some_and(|last| last.verdict.guardrail_notes.contains(&note.text)) => {}
            EventKind::Guardrail => self.warn(&note.text),
            EventKind::Round => self.adopt_round(&note),
            EventKind::Confirmation => self.reviews.disturbed_row = self.store.rows().end,
            _ => {}
        }
        self.notes.drain(..self.notes.len().saturating_sub(MOST_NOTES));
        self.notes.push_back(note);
    }

    /// Takes in what has happened in `elapsed`, and says whether the screen has changed.
    pub(super) fn advance(&mut self, elapsed: Duration) -> bool {
        let mut changed = self.message.take_if(|message| message.since.elapsed() > MESSAGE_LASTS).is_some();
        changed |= self.listen() | self.play(elapsed) | self.offer_channels() | self.is_fitting();
        changed |= self.keep_tuning(elapsed) | self.keep_recalling();
        if self.is_tuning() {
            self.rounds.first_row = self.store.rows().end;
        }
        for change in self.jobs.finished() {
            change(self);
            changed = true;
        }
        self.keep_reviewing();
        changed | self.keep_guiding() | self.keep_designing()
    }

    /// Whether this key is a letter for a dialog's text. Even there, the key thread stops the output on `q`.
    fn types(&self, key: KeyEvent) -> bool {
        let is_letter = matches!(key.code, KeyCode::Char(letter) if letter != ' ');
        is_letter
            && !key.modifiers.contains(KeyModifiers::CONTROL)
            && self.dialog.as_ref().is_some_and(|dialog| dialog.is_typing())
    }

    pub(super) fn key(&mut self, key: KeyEvent) {
        self.message = None;
        if let Some(action) = keys::urgent(key).filter(|_| !self.types(key)) {
            // Text with a space in it must not go on as keys, one of which arms.
            self.dialog.take_if(|dialog| !dialog.is_typing());
            self.act(action);
        } else if let Some(mut dialog) = self.dialog.take() {
            if dialog.key(key, self) {
                self.dialog = Some(dialog);
            }
        } else if let Some(action) = keys::action(key, self.context()) {
            self.act(action);
        } else if self.is_tuning() {
            self.warn("the tuner has the loop; wait for it, or press Space to stop it");
        } else if Edit::begins(key) && self.live().is_some() && self.context().page == Page::Charts {
            self.act(Action::Type);
            self.key(key);
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Stop => self.stop(),
            Action::Quit => self.quitting = true,
            Action::Help => self.dialog = Some(Box::new(Help)),
            Action::Open => self.pick_source(),
            Action::Channels => self.pick_channels(),
            Action::Arm => self.arm(),
            Action::Manual => self.toggle_manual(),
            Action::Step => self.step(),
            Action::SwitchController => self.switch_controller(),
            Action::Select(rows) => self.select(rows),
            Action::Nudge(direction) => self.nudge(direction),
            Action::Type => self.begin_typing(),
            Action::Load => self.toggle_load(),
            Action::Pause => self.set_pace(self.speed, !self.paused),
            Action::Speed(direction) => {
                let speed = round_up(self.speed * if direction > 0 { 1.5 } else { 0.35 });
                self.set_pace(speed.clamp(0.01, 1000.0), self.paused);
            }
            Action::Record => self.toggle_recording(),
            Action::Save(extension) => self.save(extension),
            Action::Freeze => self.toggle_freeze(),
            Action::Cursor(hundredths) => self.move_cursor(hundredths),
            Action::Jump(direction) => self.jump(direction),
            Action::Zoom(factor) => self.zoom(factor),
            Action::Fit => self.fit(),
            Action::Mark => self.mark(),
            Action::Model => self.fit_selection(),
            Action::ModelOfAll => self.fit_between(f64::MIN..f64::MAX),
            Action::NextKind => self.next_kind(),
            Action::Scroll(lines) => self.scroll_verdict(lines),
            Action::CloseFit => self.close_fit(),
            Action::SavePlant => self.save_plant(),
            Action::SaveFit(extension) => self.save_fit(extension),
            Action::TryModel => self.try_model(),
            Action::Back => self.go_back(),
            Action::Diagnose => self.diagnose(),
            Action::Tune => self.plan_tuning(),
            Action::ScrollResult(lines) => {
                self.tuning
                    .iter()
                    .for_each(|tuning| tuning.scroll.set(tuning.scroll.get().saturating_add_signed(lines)));
            }
            Action::CloseResult => self.tuning = None,
            Action::SaveResult(extension) => self.save_tuning(extension),
            Action::Release => self.ask_to_release(),
            Action::Design => self.open_design(),
            Action::Slide(notches) => self.slide(notches),
            Action::Column(step) => self.choose_column(step),
            Action::NextGoal => self.next_goal(),
            Action::NextTarget(step) => self.next_target(step),
            Action::Derivative => self.toggle_derivative(),
            Action::Apply => self.apply_design(),
            Action::SaveDesign(extension) => self.save_design(extension),
            Action::CloseDesign => self.draft = None,
            Action::Export => self.open_export(),
            Action::Recall => self.load_remembered(),
            Action::NextRound => self.next_round(),
            Action::RollBack => self.roll_back(),
            Action::StartOver => self.ask_to_start_over(),
            Action::Rounds => self.open_rounds(),
            Action::ChooseRound(rows) => self.choose_round(rows),
            Action::PinRound => self.pin_round(),
            Action::TakeRound => self.take_round(),
            Action::SaveRounds(extension) => self.save_rounds(extension),
            Action::CloseRounds => self.picks = None,
            Action::Event(direction) => self.jump_to_event(direction),
            Action::Ghost => self.toggle_ghost(),
            Action::NextPlot => self.view.first_plot += 1,
        }
    }
}

/// A name in the working folder that nothing has yet, such as `loopbench-20260105-143000.csv`.
pub fn fresh_path(extension: &str) -> std::path::PathBuf {
    let stamp = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    let suffixes = std::iter::once(String::new()).chain((2..).map(|count| format!("-{count}")));
    let mut paths = suffixes.map(|suffix| std::path::PathBuf::from(format!("loopbench-{stamp}{suffix}.{extension}")));
    paths.find(|path| !path.exists()).unwrap_or_default()
}
