//! What is remembered of the device on the screen.

use super::app::App;
use crate::engine::{Command, Event, EventKind, Link, Model, Status};
use crate::files::memory::{self, Entry, Key};

#[derive(Default)]
pub struct Recall {
    /// Known once a device has made sense.
    pub key: Option<Key>,
    /// On offer until it is loaded, or a tuning replaces it.
    pub entry: Option<Entry>,
}

impl App {
    /// Looks the device up once it is known, and says whether it did.
    pub(super) fn keep_recalling(&mut self) -> bool {
        let is_due = |status: &&Status| status.limits.real && status.link == Link::Ready;
        let Some(status) = self.status().filter(is_due).filter(|_| self.recall.key.is_none()) else { return false };
        let key = Key::of(&self.name, status.capabilities.name, self.chosen_target().as_deref());
        match memory::recall(&key) {
            Ok(Some(entry)) => {
                self.note(Event::new(EventKind::Model, entry.offer(self.units())));
                self.recall.entry = Some(entry);
            }
            Ok(None) => {}
            Err(error) => self.warn(&format!("no gains can be recalled: {error}")),
        }
        self.recall.key = Some(key);
        true
    }

    /// For the line under the charts, until the device is armed.
    pub(super) fn offer(&self) -> Option<String> {
        let entry = self.recall.entry.as_ref().filter(|_| !self.context().armed)?;
        Some(format!("Press R to load what is remembered. {}", entry.offer(self.units())))
    }

    pub(super) fn load_remembered(&mut self) {
        if self.context().armed {
            return self.warn("stop before loading the remembered gains");
        }
        let Some(entry) = self.recall.entry.take() else { return };
        self.send(Command::Gains(entry.gains, None));
        if self.status().is_some_and(|status| status.setpoint.is_none_or(|setpoint| setpoint == 0.0)) {
            self.send(Command::Setpoint(entry.setpoint));
        }
        if let Some(plant) = entry.plant {
            self.send(Command::Model(Some(Model::of(&plant))));
            (self.model, self.model_source) = (Some(plant), Some("remembered"));
        }
        self.say("The remembered gains are pending. Press a to run with them, or t to tune afresh.");
    }
}
