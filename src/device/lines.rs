//! A sketch that the user wrote: any text telemetry in, and a profile's templates out.

use super::entry::Reporting;
use super::mapping::Mapping;
use super::numbers::parse;
use super::wire::write_line;
use super::{Board, Capabilities, Dialect, Entry, Firmware, Mode, Received, Reply, Setup, Templates, Wire, fill};
use crate::control::{ControlLaw, ParameterError, PidGains};
use crate::signal::channels::{Line, Telemetry};
use crate::supervisor::{Cleared, Order};
use crate::text::{printable, round_to, undecorated};

pub const ENTRY: Entry = Entry {
    name: "lines",
    about: "your own sketch: Arduino plotter, Teleplot, FireWater or CSV in, a profile's commands out",
    targets: &[],
    runs_targets_together: false,
    reporting: Reporting::Columns,
    host: |setup| Box::new(Lines::new(setup)),
    firmware: |board| {
        LinesFirmware::boot(board, |out, t, y, u| write_line!(out, "t:{t:.0},measurement:{y:.4},pwm:{u}"))
    },
};

pub struct Lines {
    capabilities: Capabilities,
    commands: Templates,
    telemetry: Telemetry,
    mapping: Mapping,
    gains: Option<PidGains>,
    safe: f64,
    stopping: bool,
}

impl Lines {
    fn capabilities(commands: &Templates) -> Capabilities {
        Capabilities {
            has_templates: true,
            law: (commands.setpoint.is_some() || (commands.gains.is_some() && commands.output.is_none()))
                .then_some(ControlLaw::USUAL),
            manual: commands.output.is_some(),
            takes_setpoint: commands.setpoint.is_some(),
            takes_gains: commands.gains.is_some(),
            stop_means: commands.stop.as_ref().map(|stop| format!("sends `{}`", printable(stop))),
            ..Capabilities::listening(ENTRY.name)
        }
    }

    pub fn new(setup: &Setup) -> Self {
        let (capabilities, commands) = (Self::capabilities(&setup.commands), setup.commands.clone());
        let mapping = Mapping::new(&setup.channels);
        Self {
            capabilities,
            commands,
            telemetry: Telemetry::default(),
            mapping,
            gains: None,
            safe: 0.0,
            stopping: false,
        }
    }

    /// The gains in columns labelled p, i and d, or kp, ki and kd.
    fn printed_gains(&self) -> Option<PidGains> {
        let gain = |names: [&str; 2]| {
            let named = |label: &String| names.iter().any(|name| label.eq_ignore_ascii_case(name));
            crate::signal::finite(*self.telemetry.values().get(self.telemetry.labels().iter().position(named)?)?)
        };
        Some(PidGains::new(gain(["p", "kp"])?, gain(["i", "ki"])?, gain(["d", "kd"])?))
    }

    fn decode_row(&mut self, wire: &mut Wire) {
        let Some(reading) =
            self.mapping.read(self.telemetry.labels(), self.telemetry.row(), &mut self.capabilities, wire)
        else {
            return;
        };
        // An output that is not printed is known by its command.
        if let Some(channels) = self.capabilities.channels.as_mut().filter(|channels| channels.output.is_none()) {
            channels.output = self.commands.output.as_deref().map(printable);
        }
        if let Some(pid) =
            self.printed_gains().filter(|&pid| self.capabilities.law.is_some() && Some(pid) != self.gains)
        {
            // Arduino prints two decimals unless told otherwise.
            wire.received.push(Received::Gains { pid, rounding: [0.0051; 3] });
            self.gains = Some(pid);
        }
        if self.stopping && (reading.output - self.safe).abs() <= 0.01 * self.safe.abs() {
            self.stopping = false;
            wire.received.push(Received::Mode(Mode::Stopped));
        }
        // A line that leaves the measurement out says nothing of the sensor.
        if self.mapping.assignment().is_some_and(|roles| self.telemetry.row()[roles.measurement].is_some()) {
            wire.received.push(Received::Reading(reading));
        }
    }
}

impl Dialect for Lines {
    fn capabilities(&self, _loop_index: usize) -> &Capabilities {
        &self.capabilities
    }

    fn is_ready(&self) -> bool {
        self.mapping.assignment().is_some()
    }

    fn decode(&mut self, frame: &[u8], wire: &mut Wire) {
        let line = String::from_utf8_lossy(frame);
        match self.telemetry.push(&line) {
            Line::Row => self.decode_row(wire),
            Line::Pending => {}
            Line::Text => wire.received.push(Received::Message(printable(&undecorated(&line)))),
            Line::Bad => wire.received.push(Received::Skipped),
        }
    }

    fn order(&mut self, _loop_index: usize, order: Cleared, wire: &mut Wire) -> Reply {
        self.stopping = false;
        let Templates { output, setpoint, gains, .. } = &self.commands;
        let mut send = |template: &Option<String>, slots: &[(&str, f64)], echoed: bool| {
            template.iter().for_each(|template| fill(&mut wire.out, template, slots));
            if echoed && template.is_some() { Reply::Expected } else { Reply::None }
        };
        match order.order() {
            Order::Output(value) => send(output, &[("{value}", (value * 1e4).round() / 1e4)], false),
            Order::Setpoint(value) => send(
                setpoint,
                &[("{value}", value)],
                self.mapping.assignment().is_some_and(|roles| roles.setpoint.is_some()),
            ),
            Order::Gains(PidGains { p, i, d, .. }) => send(
                gains,
                &[("{p}", p), ("{i}", i), ("{d}", d)].map(|(slot, gain)| (slot, round_to(gain, 6))),
                self.gains.take().is_some(),
            ),

            _ => Reply::None,
        }
    }

    fn stop_frame(&self, safe: &[f64]) -> Vec<u8> {
        let Templates { output, stop, .. } = &self.commands;
        let mut frame = Vec::new();
        let safe = safe[0];
        if let Some(stop) = stop {
            fill(&mut frame, stop, &[("{value}", safe)]);
        }
        if let Some(output) = output.as_ref().filter(|_| stop.is_none() || safe != 0.0) {
            fill(&mut frame, output, &[("{value}", safe)]);
        }
        frame
    }

    fn stopping(&mut self) -> Reply {
        self.stopping = self.mapping.assignment().is_some_and(|roles| roles.output.is_some());
        if self.stopping { Reply::Expected } else { Reply::None }
    }

    fn write_stop(&mut self, safe: &[f64], wire: &mut Wire) {
        self.safe = safe[0];
        wire.out.extend(self.stop_frame(safe));
    }

    fn set_up(&mut self, setup: &Setup) {
        let Capabilities { units, columns, .. } = self.capabilities.clone();
        self.capabilities = Capabilities { units, columns, ..Self::capabilities(&setup.commands) };
        (self.commands, self.gains) = (setup.commands.clone(), None);
        self.mapping.choose(&setup.channels);
    }
}

/// Prints time in milliseconds, measurement and output in some format.
pub type Printer = fn(&mut Vec<u8>, f64, f64, f64);

/// A sketch that prints each sample and obeys `pwm N`.
pub struct LinesFirmware {
    board: Board,
    print: Printer,
}

impl LinesFirmware {
    pub fn boot(board: Board, print: Printer) -> Result<Box<dyn Firmware>, ParameterError> {
        Ok(Box::new(Self { board, print }))
    }
}

impl Firmware for LinesFirmware {
    fn sample(&mut self, time_s: f64, measurement: f64, out: &mut Vec<u8>) {
        (self.print)(out, time_s * 1e3, measurement, self.board.output);
    }

    fn command(&mut self, line: &str, _out: &mut Vec<u8>) {
        if let Some(output) = line.strip_prefix("pwm ").and_then(parse) {
            self.board.output = self.board.range.clamp(output);
        }
    }

    fn output(&self) -> f64 {
        self.board.output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loop_is_known_by_its_measurement_and_by_what_drives_it() {
        let mut lines = Lines::new(&Setup::default());
        for (measurement, command) in [("jacket", "h1 {value}"), ("batch", "h1 {value}"), ("batch", "h2 {value}")] {
            let mut setup = Setup::default();
            setup.channels.measurement = Some(measurement.into());
            setup.commands.output = Some(format!("{command}\n"));
            lines.set_up(&setup);
            (0..5).for_each(|_| lines.decode(b"jacket:60,batch:40", &mut Wire::default()));
            let channels = lines.capabilities.channels.clone().unwrap();
            assert_eq!((channels.measurement.as_str(), channels.output.as_deref()), (measurement, Some(command)));
        }
    }

    #[test]
    fn an_angle_on_every_other_line_is_heard_through_its_wrap() {
        let (mut lines, mut wire) = (Lines::new(&Setup::default()), Wire::default());
        for k in 0..20 {
            let angle = if k % 2 == 0 { format!("angle:{},", (300 + 5 * k) % 360) } else { String::new() };
            lines.decode(format!("millis:{k}0,{angle}pwm:9").as_bytes(), &mut wire);
        }
        let reading = |received: &Received| {
            if let Received::Reading(r) = received { Some((r.measurement, r.output)) } else { None }
        };
        let truth: Vec<_> = (1..10).map(|k| (f64::from(300 + 10 * k), 9.0)).collect();
        assert_eq!(wire.received.iter().filter_map(reading).collect::<Vec<_>>(), truth);
    }
}
