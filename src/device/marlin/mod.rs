//! Marlin's hotend or bed. An `ok` proves nothing, so all that is set is read back.

mod firmware;

use super::entry::Reporting;
use super::exchange::{BOOT_S, Exchange, PollTimer};
use super::numbers::{decimal, keyed, keyed_gains};
use super::{Capabilities, Dialect, Entry, Mode, Reading, Received, Reply, Setup, Wire};
use crate::control::{ControlLaw, PidGains};
use crate::signal::Units;
use crate::signal::channels::marlin::{self, OUTPUT_PER_COUNT, field};
use crate::supervisor::{Cleared, Order};
use crate::text::printable;
use firmware::{LAW, RANGE};

pub const ENTRY: Entry = Entry {
    name: "marlin",
    about: "a 3D printer's hotend or bed: its own PID, and no watchdog",
    targets: &["hotend", "bed"],
    reporting: Reporting::Polled,
    host: |setup| Box::new(Marlin::new(setup)),
    firmware: firmware::MarlinFirmware::boot,
};

/// A little over the firmware's own period, so that no reading repeats the last.
const PERIOD_S: f64 = 0.2;
const TIMEOUT_S: f64 = 0.5;
/// `busy` comes every 2 s.
const BUSY_S: f64 = 3.0;
const GAINS_EVERY_S: f64 = 2.0;
const FATAL: [&str; 7] = ["stopped", "halted", "kill()", "Thermal", "MAXTEMP", "MINTEMP", "Heating failed"];

/// A heater's spellings.
#[derive(Clone, Copy)]
struct Heater {
    target: &'static str,
    gains: &'static str,
    temperature: &'static str,
    power: &'static str,
    /// The build option that gives it a PID.
    option: &'static str,
}

const HOTEND: Heater = Heater { target: "M104", gains: "M301", temperature: "T:", power: "@:", option: "PIDTEMP" };
/// `M301` tunes the first hotend, so among several that one is named.
const FIRST_HOTEND: Heater = Heater { target: "M104 T0", temperature: "T0:", power: "@0:", ..HOTEND };
const BED: Heater = Heater { target: "M140", gains: "M304", temperature: "B:", power: "B@:", option: "PIDTEMPBED" };

#[derive(Clone, Copy, Debug, PartialEq)]
enum MarlinRequest {
    Report,
    Gains,
    Set,
}

struct Marlin {
    capabilities: Capabilities,
    heater: Heater,
    exchange: Exchange<MarlinRequest>,
    polls: PollTimer,
    audits: PollTimer,
    awake: bool,
    /// One report counts for each poll, so that automatic ones do not upset the period.
    polled: bool,
    gains: Option<PidGains>,
    gains_asked: u32,
    /// Gains that were sent and have yet to be read back.
    gains_sent: bool,
    target_sent: Option<f64>,
    /// It has confirmed a target of ours that is not 0.
    heating: bool,
    stopping: bool,
}

impl Marlin {
    fn new(setup: &Setup) -> Self {
        let is_bed = setup.target.as_deref() == Some("bed");
        let capabilities = Capabilities {
            law: Some(ControlLaw { clears_on_set: !is_bed, ..LAW }),
            range: RANGE,
            range_is_assumed: false,
            fixed_safe: Some(0.0),
            stop_means: Some("sets the hotend's and the bed's targets to 0".into()),
            setpoint_range: (0.0, if is_bed { 200.0 } else { 500.0 }),
            how_to_keep_gains: Some("The printer forgets these gains when it is switched off. Send M500 to keep them."),
            setpoint_step: 1.0,
            period_s: Some(PERIOD_S),
            units: Units::new("°C", "PWM"),
            ..Capabilities::listening(ENTRY.name)
        };
        Self::booted(capabilities, if is_bed { BED } else { HOTEND })
    }

    fn booted(capabilities: Capabilities, heater: Heater) -> Self {
        Self {
            capabilities: Capabilities { obstacle: None, ..capabilities },
            heater,
            exchange: Exchange::new(),
            polls: PollTimer::default(),
            audits: PollTimer::default(),
            awake: false,
            polled: false,
            gains: None,
            gains_asked: 0,
            gains_sent: false,
            target_sent: None,
            heating: false,
            stopping: false,
        }
    }

    fn refuse(&mut self, why: String, wire: &mut Wire) {
        if self.capabilities.obstacle.is_none() {
            wire.received.push(Received::Message(why.clone()));
            self.capabilities.obstacle = Some(why);
        }
    }

    fn lacks_pid(&mut self, wire: &mut Wire) {
        let Heater { gains, option, .. } = self.heater;
        self.refuse(
            format!("this Marlin build has no {gains}, so this heater has no PID to tune; build it with {option}"),
            wire,
        );
    }

    fn decode_report(&mut self, line: &str, wire: &mut Wire) {
        if self.heater.target == HOTEND.target && field(line, "T1:").and(field(line, "T0:")).is_some() {
            self.heater = FIRST_HOTEND;
        }
        let Some((measurement, setpoint)) = field(line, self.heater.temperature) else {
            return wire.received.push(Received::Skipped);
        };
        if !std::mem::take(&mut self.polled) {
            return;
        }
        if setpoint == 0.0 && (std::mem::take(&mut self.stopping) | std::mem::take(&mut self.heating)) {
            wire.received.push(Received::Mode(Mode::Stopped));
        }
        if let Some(sent) = self.target_sent.take_if(|_| self.exchange.awaited() == Some(MarlinRequest::Report)) {
            self.heating = setpoint == sent && sent > 0.0;
            wire.received.push(Received::Setpoint(setpoint));
            if setpoint < sent {
                wire.received
                    .push(Received::Refused(format!("the target is {setpoint}, not {sent}; the build may cap it")));
            }
        }
        let output = field(line, self.heater.power).map_or(f64::NAN, |(count, _)| OUTPUT_PER_COUNT * count);
        for other in marlin::sensors(line).filter(|sensor| sensor.key != self.heater.temperature) {
            wire.channel(&format!("{}::temp", other.name), other.temperature);
            other.output.into_iter().for_each(|output| wire.channel(&format!("{}::pwm", other.name), output));
        }
        wire.received.push(Received::Reading(Reading { stamp: None, setpoint, measurement, output }));
    }

    fn decode_gains(&mut self, pid: PidGains, rounding: [f64; 3], wire: &mut Wire) {
        let changed = self.gains.replace(pid).is_some_and(|old| old != pid);
        if changed && !std::mem::take(&mut self.gains_sent) && self.heating {
            wire.received.push(Received::Fault("its gains changed unasked, as after a restart".into()));
        }
        wire.received.push(Received::Gains { pid, rounding });
    }

    fn decode_text(&mut self, line: &str, wire: &mut Wire) {
        let text = line.trim_start_matches("echo:").trim();
        let listed = text.strip_prefix(self.heater.gains).and_then(|rest| keyed_gains(rest, ["P", "I", "D"]));
        if let Some((pid, rounding)) = listed.or_else(|| keyed_gains(text, ["p:", "i:", "d:"])) {
            if keyed(text, "E").or(keyed(text, "e:")).is_none_or(|hotend| hotend == 0.0) {
                self.decode_gains(pid, rounding, wire);
            }
        } else if let Some(error) = line.strip_prefix("Error:").or(line.strip_prefix("!!")) {
            let error = printable(error.trim());
            if line.starts_with("!!") || FATAL.iter().any(|word| error.contains(word)) {
                self.capabilities
                    .obstacle
                    .get_or_insert(format!("the printer has halted ({error}); find the cause, then reset it"));
                wire.received.push(Received::Fault(error));
            } else {
                wire.received.push(Received::Refused(error));
            }
        } else if text.starts_with("busy:") {
            self.exchange.extend(wire.now_s + BUSY_S);
        } else if text.starts_with("Unknown command") && text.contains(self.heater.gains) {
            self.lacks_pid(wire);
        } else if ["T:", "T0:", "B:"].iter().any(|key| field(text, key).is_some()) {
            self.decode_report(text, wire);
        } else if line.starts_with("echo:") {
            wire.received.push(Received::Message(printable(text)));
        } else if !matches!(text, "ok" | "wait" | "") && !text.starts_with("ok ") {
            wire.received.push(Received::Skipped);
        }
    }

    fn request_gains(&mut self, wire: &mut Wire) {
        self.gains_asked = if self.gains.is_some() { 0 } else { self.gains_asked + 1 };
        match self.gains_asked {
            0..=2 => self.exchange.push(MarlinRequest::Gains, self.heater.gains),
            // Some builds print their gains only among all the settings.
            3 => self.exchange.push(MarlinRequest::Gains, "M503"),
            _ => self.lacks_pid(wire),
        }
    }

    fn send_next(&mut self, wire: &mut Wire) {
        self.exchange.send_next(if self.awake { TIMEOUT_S } else { BOOT_S }, wire);
        self.polled |= self.exchange.awaited() == Some(MarlinRequest::Report);
    }
}

impl Dialect for Marlin {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn is_ready(&self) -> bool {
        self.gains.is_some() || self.capabilities.obstacle.is_some()
    }

    fn decode(&mut self, frame: &[u8], wire: &mut Wire) {
        let line = String::from_utf8_lossy(frame);
        let line = line.trim();
        // A reset can leave a few bytes of noise before the word.
        if line.trim_start_matches(|c: char| !c.is_ascii_alphabetic()) == "start" {
            wire.received.extend(self.awake.then_some(Received::Reboot));
            *self = Self::booted(self.capabilities.clone(), self.heater);
            return self.polls.begin(wire.now_s, TIMEOUT_S);
        }
        self.decode_text(line, wire);
        if line.split(' ').next() == Some("ok") {
            self.awake = true;
            self.exchange.finish();
            self.send_next(wire);
        }
    }

    fn tick(&mut self, wire: &mut Wire) {
        self.exchange.expire(wire.now_s);
        self.polls.begin(wire.now_s, BOOT_S);
        if self.exchange.is_idle() && self.polls.is_due(wire.now_s, PERIOD_S) {
            self.exchange.push(MarlinRequest::Report, "M105");
            let audit = self.gains.is_none() || self.audits.is_due(wire.now_s, GAINS_EVERY_S);
            if self.awake && audit && self.capabilities.obstacle.is_none() {
                self.request_gains(wire);
            }
        }
        self.send_next(wire);
    }

    fn order(&mut self, order: Cleared, wire: &mut Wire) -> Reply {
        self.stopping = false;
        match order.order() {
            Order::Setpoint(target) => {
                self.exchange.push(MarlinRequest::Set, format!("{} S{}", self.heater.target, decimal(target, 0)));
                // The next poll is sent after it, and only that poll's report may judge it.
                self.exchange.retag(MarlinRequest::Report, MarlinRequest::Set);
                (self.target_sent, self.heating) = (Some(target.round()), false);
            }
            Order::Gains(PidGains { p, i, d, .. }) => {
                let [p, i, d] = [p, i, d].map(|gain| decimal(gain, 5));
                self.exchange.push(MarlinRequest::Set, format!("{} P{p} I{i} D{d}", self.heater.gains));
                self.gains_sent = true;
                self.request_gains(wire);
            }
            _ => return Reply::None,
        }
        self.send_next(wire);
        Reply::Expected
    }

    fn stop_frame(&self, _safe: f64) -> Vec<u8> {
        let other = if self.heater.target == BED.target { HOTEND } else { BED };
        format!("\n{} S0\n{} S0\n", self.heater.target, other.target).into()
    }

    fn stopping(&mut self) -> Reply {
        self.exchange.clear();
        (self.stopping, self.heating, self.polled, self.target_sent) = (true, false, false, None);
        Reply::Expected
    }
}
