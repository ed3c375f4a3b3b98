//! Saying which column is which, for a device or a log.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use tui_input::Input;

use crate::engine::Command;
use crate::files::profile::Profile;
use crate::signal::channels::{self, AssignError, Choice, Role, TimeUnit, column_name};
use crate::text::{number, printable};
use crate::tui::page::{Dialog, Next};
use crate::tui::widgets::form::{Form, FormRow, turn, type_into};
use crate::tui::widgets::words;
use crate::tui::workspace::Workspace;

#[derive(Clone, Copy, PartialEq)]
enum ColumnRow {
    Role(Role),
    Unit,
    Text,
}

pub struct ChannelPicker {
    form: Form,
    labels: Vec<String>,
    /// The first values, by which unlabelled columns can be told apart.
    pub examples: Vec<String>,
    pub choice: Choice,
    /// For a log, its period; for a device, the name to save a profile under.
    text: Input,
    is_log: bool,
}

impl ChannelPicker {
    /// For the device on the screen.
    pub fn open(workspace: &mut Workspace) -> Option<Next> {
        let status = workspace.status()?;
        if status.is_armed() {
            workspace.warn("stop before changing the channels");
            return None;
        } else if status.capabilities.columns.is_empty() {
            workspace.warn("there are no channels to assign: none has been heard, or the dialect fixes them");
            return None;
        }
        let (labels, examples) =
            status.capabilities.columns.iter().map(|(label, value)| (label.clone(), number(*value))).unzip();
        let mut picker = Self { labels, examples, is_log: false, ..Self::for_log(Self::chosen(workspace), None) };
        status.unassigned.iter().for_each(|(labels, error)| picker.ask_for_role(labels, error));
        Next::show(picker)
    }

    pub fn chosen(workspace: &Workspace) -> Choice {
        workspace.profile().channels
    }

    /// Gives the engine `choice` and, unless `name` is empty, saves it in a new profile.
    pub fn assign(workspace: &mut Workspace, choice: &Choice, name: &str) -> Result<(), String> {
        if let Some(sessions) = workspace.sessions.clone() {
            let profile = Profile { channels: choice.clone(), ..workspace.profile() };
            if !name.is_empty() {
                profile.clone().save_as(name).map_err(|error| error.0)?;
                workspace.say(&format!("Saved. Next time, run: loopbench --profile {name}"));
            }
            *sessions.borrow_mut().profile(workspace.loop_index()) = profile;
        }
        workspace.send(Command::Channels(choice.clone()));
        Ok(())
    }

    pub fn for_log(choice: Choice, period_s: Option<f64>) -> Self {
        let text = Input::new(period_s.map_or_else(String::new, |period_s| period_s.to_string()));
        Self { form: Form::default(), labels: Vec::new(), examples: Vec::new(), choice, text, is_log: true }
    }

    pub fn text(&self) -> &str {
        self.text.value()
    }

    /// Turns to the role in doubt, and offers its likeliest column.
    pub fn ask_for_role(&mut self, labels: &[String], error: &AssignError) {
        self.labels = labels.to_vec();
        let Some(role) = error.role() else { return self.complain(&error.to_string()) };
        if let Some(&column) = error.candidates().first().filter(|_| !matches!(error, AssignError::Taken { .. })) {
            self.choice.set(role, channels::naming(&self.labels, column));
        }

        self.ask(ColumnRow::Role(role), &error.cause());
    }

    pub fn ask_for_unit(&mut self, why: &str) {
        self.ask(ColumnRow::Unit, why);
    }

    pub fn ask_for_period(&mut self, labels: &[String]) {
        self.labels = labels.to_vec();
        self.ask(
            ColumnRow::Text,
            "no column gives an advancing time; type the seconds between rows, or choose the time",
        );
    }

    pub fn complain(&mut self, why: &str) {
        self.form.error = Some(why.into());
    }

    fn ask(&mut self, place: ColumnRow, why: &str) {
        self.form.selected = self.places().iter().position(|other| *other == place).unwrap_or(0);
        self.complain(&words::sentence(why));
    }

    fn places(&self) -> Vec<ColumnRow> {
        let roles = Role::ALL.into_iter().filter(|_| !self.labels.is_empty());
        roles.map(ColumnRow::Role).chain([ColumnRow::Unit, ColumnRow::Text]).collect()
    }

    fn place(&self) -> ColumnRow {
        self.places()[self.form.selected]
    }

    fn shown(&self, role: Role) -> String {
        let name = |column: usize| match self.examples.get(column).filter(|example| !example.is_empty()) {
            Some(example) => format!("{} (read {example})", column_name(&self.labels, column)),
            None => column_name(&self.labels, column),
        };
        match self.choice.get(role) {
            Some(chosen) => (0..self.labels.len())
                .find(|&at| channels::naming(&self.labels, at) == chosen)
                .map_or(printable(chosen), name),
            // A log's reader goes by its values too, so the labels alone do not foretell its choice.
            None => match channels::assign(&self.labels, &self.choice).ok().filter(|_| !self.is_log) {
                Some(found) => format!("automatic: {}", found.column(role).map_or("none".into(), name)),
                None => "automatic".into(),
            },
        }
    }

    /// Takes any key but Enter and Esc.
    pub fn edit(&mut self, key: KeyEvent) {
        self.form.error = None;
        match self.place() {
            _ if self.form.moves(key, self.places().len()) => {}
            ColumnRow::Text => type_into(&mut self.text, key),
            ColumnRow::Unit => {
                let units: Vec<_> = [None].into_iter().chain(TimeUnit::ALL.map(Some)).collect();
                self.choice.time_unit = turn(&units, &self.choice.time_unit, key);
            }
            ColumnRow::Role(role) => {
                let columns = (0..self.labels.len()).map(|column| Some(channels::naming(&self.labels, column)));
                let none = (role != Role::Measurement).then(|| Some("none".to_owned()));
                let options: Vec<_> = [None].into_iter().chain(columns).chain(none).collect();
                let slot = self.choice.slot(role);
                *slot = turn(&options, slot, key);
            }
        }
    }

    pub fn show(&self, frame: &mut Frame) {
        let row = |place| match place {
            ColumnRow::Role(role) => FormRow::Choice(role.to_string(), self.shown(role)),
            ColumnRow::Unit => FormRow::Choice(
                "time unit".into(),
                self.choice.time_unit.map_or("automatic".into(), |unit| unit.to_string()),
            ),
            ColumnRow::Text if self.is_log => {
                FormRow::Text("period", &self.text, "seconds between rows, if there is no time")
            }
            ColumnRow::Text => FormRow::Text("save as", &self.text, "a name, to keep this as a profile"),
        };
        let rows: Vec<_> = self.places().into_iter().map(row).collect();
        let note = "The measurement is what the loop controls, and the output is what drives it.";
        self.form.draw(frame, "Which column is which?", &rows, note);
    }
}

impl Dialog for ChannelPicker {
    fn draw(&self, _: &Workspace, frame: &mut Frame) {
        self.show(frame);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("Enter", "apply"), ("Esc", "cancel"), ("↑↓", "select"), ("←→", "change")]
    }

    fn can_drive(&self) -> bool {
        false
    }

    fn is_typing(&self) -> bool {
        self.place() == ColumnRow::Text
    }

    fn key(&mut self, key: KeyEvent, workspace: &mut Workspace) -> Option<Next> {
        match (key.code, channels::assign(&self.labels, &self.choice)) {
            (KeyCode::Esc, _) => return Some(Next::Close),
            (KeyCode::Enter, Err(error)) => self.ask_for_role(&self.labels.clone(), &error),
            (KeyCode::Enter, Ok(_)) => match Self::assign(workspace, &self.choice, self.text()) {
                Ok(()) => return Some(Next::Close),
                Err(why) => self.complain(&why),
            },
            _ => self.edit(key),
        }
        None
    }
}
