//! Giving a stopped device back the gains that it had. It is the one order that needs no arming,
//! so it waits until the device has confirmed that its output is off.

use super::reconcile::{PATIENCE_S, within};
use super::{Engine, Event, EventKind, Link, StopState};
use crate::control::{Gains, PidGains};
use crate::device::{Received, Reply};

#[derive(Clone, Copy, Debug)]
pub(super) struct Restoring {
    gains: PidGains,
    sent_s: Option<f64>,
}

impl Engine {
    pub(super) fn restore(&mut self, gains: PidGains) -> Result<(), String> {
        self.stop();
        if self.device.gains.is_some_and(|(held, _)| held == gains) && !self.device.unsure {
            // Nothing is to be sent, now or at the next arming.
            self.config.gains = None;
        } else if self.proven.contains(&Gains::Pid(gains)) {
            (self.config.gains, self.restoring) = (Some(Gains::Pid(gains)), Some(Restoring { gains, sent_s: None }));
            self.go_on_restoring();
        } else {
            return Err("only gains that the device has had can be restored".into());
        }
        Ok(())
    }

    pub(super) fn go_on_restoring(&mut self) {
        let Some(Restoring { gains, sent_s }) = self.restoring else { return };
        let waited_s = sent_s.map(|sent_s| self.wire.now_s - sent_s);
        match (self.stop_state(), waited_s, self.supervisor.clear_while_stopped(gains)) {
            _ if self.link != Link::Ready => self.end_restoring(false),
            (Some(StopState::Waiting), ..) => {}
            (_, Some(waited_s), _) if waited_s <= 2.0 * PATIENCE_S.max(3.0 * self.period_s().unwrap_or(0.0)) => {}
            (Some(StopState::Confirmed), None, Some(cleared)) => {
                self.restoring = Some(Restoring { gains, sent_s: Some(self.wire.now_s) });
                if self.dialect.order(cleared, &mut self.wire) == Reply::None {
                    self.end_restoring(true);
                }
            }
            _ => self.end_restoring(false),
        }
    }

    /// Whether `received` confirms the gains being restored.
    pub(super) fn confirms_restoring(&mut self, received: &Received) -> bool {
        let confirms = matches!((self.restoring, received), (Some(Restoring { gains, sent_s: Some(_) }), &Received::Gains { pid, rounding }) if within(gains, pid, rounding));
        if confirms {
            self.end_restoring(true);
        }
        confirms
    }

    fn end_restoring(&mut self, done: bool) {
        let Some(Restoring { gains, .. }) = self.restoring.take() else { return };
        let text = if done {
            (self.device.gains, self.device.unsure) = (Some((gains, [0.0; 3])), false);
            self.device.shaping = Some((gains.tf, gains.b));
            format!("The device has its old gains again: {gains}.")
        } else {
            let left = self.device.gains.map_or(String::new(), |(held, _)| format!(" It last had {held}."));
            format!("The old gains, {gains}, could NOT be put back; set them again before you use the device.{left}")
        };
        self.restored = Some(text.clone());
        self.note(Event::new(EventKind::Rollback, text).with(Gains::Pid(gains)));
    }
}
