//! A printer whose hotend and bed are the same plant. The last one given a target drives it.

use crate::control::{ControlLaw, FirmwarePid, OutputLimits, ParameterError, PidGains};
use crate::device::numbers::keyed;
use crate::device::wire::write_line;
use crate::device::{Board, Firmware};

pub const LAW: ControlLaw = ControlLaw { clears_on_set: true, max_gains: [1e5; 3], ..ControlLaw::MARLIN };
pub const RANGE: OutputLimits = OutputLimits { min: 0.0, max: 255.0, ..OutputLimits::NONE };

pub struct MarlinFirmware {
    board: Board,
    pid: FirmwarePid,
    /// The hotend's and the bed's.
    targets: [f64; 2],
    active: usize,
    counts: f64,
    announced: bool,
}

/// The plant's output for one of Marlin's 255 counts.
fn per_count(board: &Board) -> f64 {
    if board.range.max.is_finite() && board.range.max > 0.0 { board.range.max / RANGE.max } else { 1.0 }
}

impl MarlinFirmware {
    pub fn boot(board: Board) -> Result<Box<dyn Firmware>, ParameterError> {
        let [p, i, d] = [board.gains.p, board.gains.i, board.gains.d].map(|gain| gain / per_count(&board));
        let pid = FirmwarePid::new(LAW, PidGains::new(p, i, d), RANGE)?;
        Ok(Box::new(Self { board, pid, targets: [0.0; 2], active: 0, counts: 0.0, announced: false }))
    }
}

impl Firmware for MarlinFirmware {
    fn sample(&mut self, _time_s: f64, measurement: f64, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.announced, true) {
            write_line!(out, "start");
        }
        self.board.measurement = measurement;
        let target = self.targets[self.active];
        self.counts = self.pid.update(target, measurement, self.board.period_s);
        if target == 0.0 || !measurement.is_finite() {
            self.pid.settle(if measurement.is_finite() { measurement } else { 0.0 }, 0.0);
            self.counts = 0.0;
        }
    }

    fn command(&mut self, line: &str, out: &mut Vec<u8>) {
        let (code, rest) = line.split_once(' ').unwrap_or((line, ""));
        let value = |key| keyed(rest, key);
        let PidGains { p, i, d, .. } = self.pid.gains();
        match code {
            "M105" => {
                let (y, [hotend, bed]) = (self.board.measurement, self.targets);
                let [power, bed_power] = [0, 1].map(|k| if k == self.active { self.counts as u8 / 2 } else { 0 });
                return write_line!(out, "ok T:{y:.2} /{hotend:.2} B:{y:.2} /{bed:.2} @:{power} B@:{bed_power}");
            }
            "M104" | "M140" => {
                let heater = usize::from(code == "M140");
                self.targets[heater] = value("S").unwrap_or(0.0).trunc().clamp(0.0, [260.0, 140.0][heater]);
                self.active = if self.targets[heater] > 0.0 { heater } else { self.active };
            }
            "M301" | "M304" if rest.is_empty() => write_line!(out, "  {code} P{p:.2} I{i:.2} D{d:.2}"),
            "M301" | "M304" => {
                let gains = PidGains::new(value("P").unwrap_or(p), value("I").unwrap_or(i), value("D").unwrap_or(d));
                if let Err(error) = self.pid.retune(gains) {
                    write_line!(out, "echo:{error}");
                }
            }
            _ => write_line!(out, "echo:Unknown command: \"{line}\""),
        }
        write_line!(out, "ok");
    }

    fn output(&self) -> f64 {
        self.board.range.clamp(self.counts * per_count(&self.board))
    }
}
