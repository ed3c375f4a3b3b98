//! Changing what the screen is attached to: its source, and the roles of a device's columns.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use super::app::App;
use super::dialogs::{ChannelPicker, SourcePicker};
use super::live::Opening;
use crate::design::export::Exported;
use crate::engine::{Command, Event, EventKind};
use crate::files::profile::Profile;
use crate::model::Plant;
use crate::runtime::Handle;
use crate::signal::channels::{AssignError, Choice};

#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Plant(String),
    /// A plant that is in no file, and what to call it.
    Model(String, Box<Plant>),
    Device {
        port: Option<String>,
        baud: Option<u32>,
        dialect: Option<String>,
        profile: Option<String>,
    },
}

/// What came of a pick. With an error, there is an opening only if the old session had to go.
#[derive(Default)]
pub struct Switched {
    pub opening: Option<Opening>,
    /// How the device before was left, and whether that is in doubt.
    pub stop_report: Option<(String, bool)>,
    pub error: Option<String>,
}

/// Whoever owns the session.
pub trait Sources {
    /// Stops and closes the present session before it opens another.
    fn switch(&mut self, pick: &Pick) -> Switched;

    /// Stops and closes the present session, and opens none.
    fn leave(&mut self);

    /// A profile that would open the present source again.
    fn profile(&mut self) -> &mut Profile;

    /// Keeps an export, to print once the screen has gone.
    fn keep_export(&mut self, exported: Exported);
}

/// The session that a stop goes to. The key thread shares it, so that it follows a switch at once.
#[derive(Clone, Default)]
pub struct Stopper(Arc<Mutex<Option<Handle>>>);

impl Stopper {
    pub fn aim(&self, handle: Option<Handle>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = handle;
    }

    fn handle(&self) -> Option<Handle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn stop(&self) {
        self.handle().iter().for_each(Handle::stop);
    }

    /// Stops, unless the device was left running on purpose.
    pub fn leave(&self) {
        self.handle().iter().filter(|handle| !handle.status().released).for_each(Handle::stop);
    }
}

#[derive(Default)]
pub struct Attachment {
    pub stopper: Stopper,
    sources: Option<Rc<RefCell<dyn Sources>>>,
    /// The doubt that the channel picker last opened for, so that Esc puts it away for good.
    asked: Option<(Vec<String>, AssignError)>,
}

impl App {
    pub fn with_sources(mut self, sources: Rc<RefCell<dyn Sources>>) -> Self {
        self.attachment.sources = Some(sources);
        self
    }

    pub(super) fn pick_source(&mut self) {
        self.dialog = Some(Box::new(SourcePicker::new()));
    }

    pub(super) fn switch(&mut self, pick: &Pick) -> Result<(), String> {
        self.exchange(pick).1
    }

    /// Closes the session, for a screen that goes back to a log.
    pub(super) fn detach(&mut self) {
        self.attachment.sources.iter().for_each(|sources| sources.borrow_mut().leave());
        self.attachment.stopper.aim(None);
        self.jobs.wait();
    }

    pub(super) fn keep_export(&mut self, exported: Exported) {
        if let Some(sources) = &self.attachment.sources {
            sources.borrow_mut().keep_export(exported);
        }
    }

    /// Which of the device's loops was asked for.
    pub(super) fn chosen_target(&self) -> Option<String> {
        self.attachment.sources.as_ref()?.borrow_mut().profile().link.target.clone()
    }

    pub(super) fn chosen_channels(&self) -> Choice {
        let sources = self.attachment.sources.as_ref();
        sources.map(|sources| sources.borrow_mut().profile().channels.clone()).unwrap_or_default()
    }

    /// Switches, and gives the screen that was left, if one was.
    pub(super) fn exchange(&mut self, pick: &Pick) -> (Option<Self>, Result<(), String>) {
        let Some(sources) = self.attachment.sources.clone() else {
            return (None, Err("this screen cannot change its source".into()));
        };
        let mut left = None;
        let Switched { opening, stop_report, mut error } = sources.borrow_mut().switch(pick);
        if let Some(opening) = opening {
            let stopper = self.attachment.stopper.clone();
            stopper.aim(Some(opening.handle.clone()));
            // A picture being saved is finished; what the jobs found belongs to the old source.
            self.jobs.wait();
            let model = self.model.take();
            left = Some(std::mem::replace(self, Self { model, ..Self::on_session(opening) }));
            self.attachment = Attachment { stopper, sources: Some(sources), asked: None };
        }
        if let Some((stop_report, in_doubt)) = stop_report {
            self.note(Event::new(EventKind::Link, stop_report.clone()));
            // The dialog stays open on an error, and may cover the message.
            error = error.map(|error| if in_doubt { format!("{stop_report} Also, {error}") } else { error });
            if in_doubt { self.warn(&stop_report) } else { self.say(&stop_report) }
        }
        (left, error.map_or(Ok(()), Err))
    }

    pub(super) fn pick_channels(&mut self) {
        let Some(status) = self.status() else { return };
        if status.is_armed() {
            return self.warn("stop before changing the channels");
        } else if status.capabilities.columns.is_empty() {
            return self.warn("there are no channels to assign: none has been heard, or the dialect fixes them");
        }
        let mut picker = ChannelPicker::for_device(&status.capabilities.columns, self.chosen_channels());
        if let Some((labels, error)) = &status.unassigned {
            picker.ask_for_role(labels, error);
        }
        self.dialog = Some(Box::new(picker));
    }

    /// Opens the channel picker when a device's columns are newly in doubt, and says whether it did.
    pub(super) fn offer_channels(&mut self) -> bool {
        let doubt = self.status().and_then(|status| status.unassigned.clone());
        if self.dialog.is_some() || doubt == self.attachment.asked {
            return false;
        }
        self.attachment.asked = doubt;
        self.attachment.asked.is_some().then(|| self.pick_channels()).is_some()
    }

    /// Gives the engine `choice` and, unless `name` is empty, saves it in a new profile.
    pub(super) fn assign(&mut self, choice: &Choice, name: &str) -> Result<(), String> {
        if let Some(sources) = self.attachment.sources.clone() {
            let profile = Profile { channels: choice.clone(), ..sources.borrow_mut().profile().clone() };
            if !name.is_empty() {
                profile.clone().save_as(name).map_err(|error| error.0)?;
                self.say(&format!("Saved. Next time, run: loopbench --profile {name}"));
            }
            *sources.borrow_mut().profile() = profile;
        }
        self.send(Command::Channels(choice.clone()));
        Ok(())
    }
}
