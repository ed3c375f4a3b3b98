//! Trying gains on a fitted model in the simulator, and the way back to where its data came from.

use super::app::App;
use super::dialogs::Ask;
use super::sources::Pick;
use super::words;
use crate::engine::{Command, Model};
use crate::model::Plant;
use crate::signal::channels::Choice;

pub enum Origin {
    /// Kept whole, with its view and its fit.
    Log(Box<App>),
    /// Opened afresh, with the channels that were chosen.
    Session(Pick, Choice),
}

impl App {
    pub(super) fn try_model(&mut self) {
        let Some(plant) = self.usable_plant() else { return };
        let Some(live) = self.live().filter(|live| live.plant.is_none() && live.status.is_armed()) else {
            return self.simulate(plant, "its suggested");
        };
        let mut points = vec![
            "The device is armed. Its output is stopped and its port closed before the simulator starts.".to_owned(),
            "Press u there to open the port again, disarmed. Opening a port resets some boards.".to_owned(),
        ];
        points.extend(live.is_recording().then(|| "The recording ends.".to_owned()));
        self.dialog = Some(Box::new(Ask {
            title: format!("Stop {}?", words::tail(&self.name, 50)),
            points,
            verb: "stop and simulate",
            on_yes: Some(Box::new(|app| app.simulate(plant, "its suggested"))),
        }));
    }

    /// `whose` says which gains the plant has.
    pub(super) fn simulate(&mut self, plant: Plant, whose: &str) {
        let pick = self.live().map(|live| match &live.plant {
            Some(plant) => Pick::Model(self.name.clone(), Box::new(plant.clone())),
            None => Pick::Device { port: Some(self.name.clone()), baud: None, dialect: None, profile: None },
        });
        let channels = self.chosen_channels();
        let name = if self.origin.is_some() { self.name.clone() } else { format!("model of {}", self.name) };
        let (left, outcome) = self.exchange(&Pick::Model(name, Box::new(plant)));
        if let Some(mut left) = left {
            self.origin = left.origin.take().or_else(|| {
                Some(pick.map_or_else(|| Origin::Log(Box::new(left)), |pick| Origin::Session(pick, channels)))
            });
        }
        match outcome {
            Err(error) => self.warn(&error),
            // A stop in doubt outranks a greeting.
            Ok(()) if self.message.as_ref().is_some_and(|message| message.is_warning) => {}
            Ok(()) => {
                let stop_report = self.message.take().map_or(String::new(), |message| message.text + " ");
                self.say(&format!("{stop_report}This is the model, with {whose} gains. Press u to go back."));
            }
        }
    }

    pub(super) fn go_back(&mut self) {
        match self.origin.take() {
            Some(Origin::Log(log)) => {
                self.detach();
                let model = self.model.take();
                *self = *log;
                self.model = model;
            }
            Some(Origin::Session(pick, channels)) => match self.switch(&pick) {
                Ok(()) => {
                    if channels != self.chosen_channels() {
                        self.assign(&channels, "").unwrap_or_else(|error| self.warn(&error));
                    }
                    if matches!(pick, Pick::Device { .. }) {
                        self.send(Command::Model(self.model.as_ref().map(Model::of)));
                    }
                }
                Err(error) => {
                    self.warn(&error);
                    self.origin = Some(Origin::Session(pick, channels));
                }
            },
            None => {}
        }
    }
}
