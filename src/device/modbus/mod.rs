//! A controller on Modbus, whose own PID runs. Its settings may go to EEPROM, so only those that differ are written.
//! All that is written is read back.

mod client;
mod firmware;
mod registers;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use client::{ModbusClient, ModbusReply, Transaction};
pub use firmware::{VIRTUAL_PROFILE, virtual_setup};
use registers::{DataTable, Register, RegisterBlock};
pub use registers::{ModbusSetup, RegisterMap};

use super::entry::Reporting;
use super::exchange::PollTimer;
use super::{Capabilities, Dialect, Entry, Framing, LoopChannels, Mode, Reading, Received, Reply, Wire};
use crate::control::{ControlLaw, Filter, OutputLimits, PidGains, StandardForm};
use crate::supervisor::{Cleared, Order};
use crate::text::{number, printable};

pub const ENTRY: Entry = Entry {
    name: "modbus",
    about: "a controller on Modbus RTU or TCP, by a profile's [registers]: its own PID, and no watchdog",
    targets: &[],
    runs_targets_together: false,
    reporting: Reporting::Registers,
    host: |setup| Box::new(Modbus::new(&setup.modbus)),
    firmware: firmware::PanelFirmware::boot,
};

const USUAL_PERIOD_S: f64 = 0.5;
/// A reply may take two periods, within these bounds.
const TIMEOUT_S: (f64, f64) = (0.2, 1.0);
const SETTINGS_EVERY_S: f64 = 2.0;
/// An hour's ramp then takes 120 of the 100,000 writes that an EEPROM lasts.
const SETPOINT_EVERY_S: f64 = 30.0;
const USUAL_DERIVATIVE_GAIN: f64 = 10.0;
/// Many controllers answer no longer read.
const MAX_BLOCK_REGISTERS: u16 = 8;
/// The exception for a function that a controller lacks, and also for one that its present state forbids.
const ILLEGAL_FUNCTION: u8 = 0x01;

/// Where the reading of the settings stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReadBack {
    /// They are read now and then.
    UpToDate,
    /// They have yet to be read, or an order has yet to be read back.
    Owed,
    /// The poll under way reads them, and no order has come since it began.
    UnderWay,
}

struct Modbus {
    capabilities: Capabilities,
    map: RegisterMap,
    client: ModbusClient,
    /// Each with whether it holds a signal, and so is read for every sample.
    blocks: Vec<(RegisterBlock, bool)>,
    /// As last read.
    words: BTreeMap<(DataTable, u16), u16>,
    /// What is left of the poll under way.
    reads: VecDeque<RegisterBlock>,
    read_back: ReadBack,
    /// Ahead of any poll, but never two in a row while a sample is due.
    urgent: VecDeque<Transaction>,
    was_urgent: bool,
    polls: PollTimer,
    audits: PollTimer,
    asked: Option<PidGains>,
    stopping: bool,
    is_ready: bool,
}

/// Only registers that touch are read together, since a controller may refuse an address that it lacks.
fn blocks(map: &RegisterMap) -> Vec<(RegisterBlock, bool)> {
    let signals =
        [map.measurement, map.setpoint, map.output].into_iter().flatten().chain(map.channels.values().copied());
    let settings =
        map.pid().into_iter().flatten().map(|register| register.block()).chain(map.run.map(|run| run.block()));
    let mut blocks: Vec<_> =
        signals.map(|register| (register.block(), true)).chain(settings.map(|block| (block, false))).collect();
    blocks.sort();
    blocks.dedup_by(|(next, is_signal), (block, has_signal)| {
        let joins = next.table == block.table
            && next.address - block.address <= block.count
            && block.count + next.count <= MAX_BLOCK_REGISTERS;
        if joins {
            (block.count, *has_signal) =
                (block.count.max(next.address - block.address + next.count), *has_signal || *is_signal);
        }
        joins
    });
    blocks
}

fn law(map: &RegisterMap, range: OutputLimits) -> ControlLaw {
    let steps = map.pid().map(|register| register.map_or(0.0, |register| register.step()));
    let most_p = map.gain.map_or(range.span() / steps[0], |gain| gain.range().1);
    ControlLaw {
        filter: Filter::TdOver(map.derivative_gain.unwrap_or(USUAL_DERIVATIVE_GAIN)),
        weighted: false,
        standard_form: map.ti.map(|_| StandardForm { band_range: map.band.map(|_| range.span()), steps }),
        max_gains: [most_p, f64::INFINITY, if map.td.is_some() { f64::INFINITY } else { 0.0 }],
        ..ControlLaw::OURS
    }
}

fn explain(exception: u8) -> &'static str {
    match exception {
        ILLEGAL_FUNCTION => {
            "it lacks that function, or is locked; check the register's table, and that writing is allowed"
        }
        0x02 => "it has no such address; addresses count from 0, so 40001 in a manual is 0",
        0x03 => "the value is outside its range; check the scale, and the limits set on its panel",
        0x05 | 0x06 => "it is busy; give a longer period_s",
        0x0a | 0x0b => "the gateway cannot reach it; check the unit and the wiring",
        _ => "it reports a failure; check its panel",
    }
}

impl Modbus {
    fn new(setup: &ModbusSetup) -> Self {
        let (map, period_s) = (setup.registers.clone(), setup.period_s.unwrap_or(USUAL_PERIOD_S));
        let [min, max] = map.output_range.unwrap_or([0.0, 100.0]);
        let range = OutputLimits { min, max, ..OutputLimits::NONE };
        let lowered = map.stop_setpoint.map(|setpoint| format!("moves the setpoint to {}", number(setpoint)));
        let unit = setup.unit.unwrap_or(1);
        let name = |register: Register| format!("unit {unit}, address {}", register.address);
        let capabilities = Capabilities {
            channels: map.measurement.map(|it| LoopChannels { measurement: name(it), output: map.output.map(name) }),
            law: map.stop().map(|_| law(&map, range)),
            takes_gains: map.ti.is_some(),
            range,
            range_is_assumed: false,
            fixed_safe: Some(range.clamp(0.0)),
            stop_means: map
                .run
                .map(|run| format!("writes {} to address {}, which stops the controller", run.off, run.address))
                .or(lowered),
            setpoint_range: map.setpoint.map_or((f64::NEG_INFINITY, f64::INFINITY), |setpoint| setpoint.range()),
            setpoint_step: map.setpoint.map_or(0.0, |setpoint| setpoint.step()),
            setpoint_every_s: SETPOINT_EVERY_S,
            period_s: Some(period_s),
            obstacle: map
                .measurement
                .is_none()
                .then(|| "a Modbus controller needs a profile with [registers]; give --profile".into()),
            how_to_drive: "give its profile's [registers] a `setpoint`, and `run` or `stop_setpoint`",
            ..Capabilities::listening(ENTRY.name)
        };
        let timeout_s = setup.timeout_s.unwrap_or((2.0 * period_s).clamp(TIMEOUT_S.0, TIMEOUT_S.1));
        Self {
            capabilities,
            client: ModbusClient::new(unit, setup.is_tcp, setup.baud, timeout_s),
            blocks: blocks(&map),
            map,
            words: BTreeMap::new(),
            reads: VecDeque::new(),
            read_back: ReadBack::Owed,
            urgent: VecDeque::new(),
            was_urgent: false,
            polls: PollTimer::default(),
            audits: PollTimer::default(),
            asked: None,
            stopping: false,
            is_ready: false,
        }
    }

    fn held(&self, block: RegisterBlock) -> Option<Vec<u16>> {
        block.addresses().map(|address| self.words.get(&address).copied()).collect()
    }

    fn value(&self, register: Option<Register>) -> f64 {
        register.and_then(|register| Some(register.decode(&self.held(register.block())?))).unwrap_or(f64::NAN)
    }

    /// NaN for one of the codes by which a controller shows a broken sensor.
    fn reading(&self, register: Option<Register>) -> f64 {
        let value = self.value(register);
        if register.is_some_and(|register| register.is_valid(value)) { value } else { f64::NAN }
    }

    fn form(&self) -> Option<StandardForm> {
        self.capabilities.law?.standard_form
    }

    /// The words for each register of the PID, or why there are none.
    fn encode_gains(&self, gains: PidGains) -> Result<Vec<(RegisterBlock, Vec<u16>)>, String> {
        let form = self.form().ok_or("the profile has no registers for the gains")?;
        if gains.p == 0.0 || (gains.p < 0.0) != self.map.cools {
            return Err("P must be above 0, or below it where the profile's [registers] say `cools = true`".into());
        }
        let [first, ti_s, td_s] = form.settings(gains);
        // The longest Ti is as good as a longer one.
        let settings = [first, self.map.ti.map_or(ti_s, |ti| ti_s.min(ti.range().1)), td_s];
        let encode = |(register, value): (Register, f64)| {
            let unfit = || format!("{} does not fit at address {}", number(value), register.address);
            Ok((register.block(), register.encode(value).ok_or_else(unfit)?))
        };
        self.map.pid().into_iter().flatten().zip(settings).map(encode).collect()
    }

    fn write(&mut self, block: RegisterBlock, words: Vec<u16>) {
        let is_needed = self.held(block).as_ref() != Some(&words);
        let write = Transaction::Write(block, words);
        self.urgent.extend((is_needed && !self.urgent.contains(&write)).then_some(write));
    }

    fn send_next(&mut self, wire: &mut Wire) {
        if !self.client.is_free(wire.now_s) {
            return;
        }
        let may_poll = self.reads.is_empty() && (self.urgent.is_empty() || self.was_urgent && !self.stopping);
        if may_poll && self.polls.is_due(wire.now_s, self.capabilities.period_s.unwrap_or(USUAL_PERIOD_S)) {
            let is_all = self.read_back != ReadBack::UpToDate
                || self.blocks.iter().all(|block| block.1)
                || self.audits.is_due(wire.now_s, SETTINGS_EVERY_S);
            if is_all {
                self.read_back = if self.urgent.is_empty() { ReadBack::UnderWay } else { ReadBack::Owed };
            }
            let is_read = |(_, is_signal): &&(RegisterBlock, bool)| *is_signal || self.read_back == ReadBack::UnderWay;
            self.reads = self.blocks.iter().filter(is_read).map(|(block, _)| *block).collect();
        }
        self.was_urgent = !self.urgent.is_empty() && (self.reads.is_empty() || self.stopping);
        let next = if self.was_urgent {
            self.urgent.front().cloned()
        } else {
            self.reads.front().copied().map(Transaction::Read)
        };
        if next.is_some_and(|transaction| self.client.send(transaction, wire)) && self.was_urgent {
            self.urgent.pop_front();
        }
    }

    fn take(&mut self, (transaction, response): (Transaction, ModbusReply), wire: &mut Wire) {
        match (transaction, response) {
            (Transaction::Read(block), ModbusReply::Words(words)) => {
                self.words.extend(block.addresses().zip(words));
                if self.stopping
                    && self.map.stop().is_some_and(|(stop, words)| stop == block && self.held(stop) == Some(words))
                {
                    self.stopping = false;
                    self.urgent.clear();
                    wire.received.push(Received::Mode(Mode::Stopped));
                }
                if !self.was_urgent && self.reads.pop_front().is_some() && self.reads.is_empty() {
                    self.report(wire);
                }
            }
            (Transaction::Read(block), ModbusReply::Exception(exception)) => {
                let why = format!(
                    "the controller refuses a read of {} from address {}: {}",
                    block.count,
                    block.address,
                    explain(exception)
                );
                self.reads.clear();
                if self.capabilities.obstacle.replace(why.clone()).as_ref() != Some(&why) {
                    wire.received.push(Received::Message(why));
                }
            }
            (Transaction::Write(block, words), ModbusReply::Exception(ILLEGAL_FUNCTION))
                if (block.table, block.count) == (DataTable::Holding, 1) =>
            {
                self.urgent.push_front(Transaction::WriteOtherWay(block, words));
            }
            (
                Transaction::Write(block, _) | Transaction::WriteOtherWay(block, _),
                ModbusReply::Exception(exception),
            ) => {
                wire.received.push(Received::Refused(format!(
                    "a write to address {}: {}",
                    block.address,
                    explain(exception)
                )));
            }
            // A read is tried again. A write may have been taken, which reading back will show.
            (_, ModbusReply::Silence) => {
                wire.received.push(Received::Skipped);
                let why = format!(
                    "unit {} does not answer; check the profile's unit, --baud, --framing and the wiring",
                    self.client.unit
                );
                self.capabilities.obstacle = Some(why);
            }
            (Transaction::Write(..) | Transaction::WriteOtherWay(..), ModbusReply::Words(_))
            | (Transaction::Flush(_), _) => {}
        }
    }

    /// Passes on what a whole poll has read.
    fn report(&mut self, wire: &mut Wire) {
        let is_on_off = self.map.band.is_some() && self.value(self.map.band) <= 0.0;
        self.capabilities.obstacle =
            is_on_off.then(|| "the band is 0, which is on/off control; set a band on the panel first".into());
        let setpoint = self.value(self.map.setpoint);
        if self.read_back == ReadBack::UnderWay {
            self.read_back = ReadBack::UpToDate;
            self.is_ready = true;
            // The mode comes first, since each confirmation brings the next order, and with it a newer mode.
            let mode = |run: registers::RunSwitch| {
                if self.held(run.block()) == Some(vec![run.on]) {
                    Some(Mode::Auto)
                } else {
                    (self.held(run.block()) == Some(vec![run.off])).then_some(Mode::Stopped)
                }
            };
            wire.received.extend(self.map.run.and_then(mode).map(Received::Mode));
            wire.received.extend(self.gains().filter(|_| !is_on_off));
            wire.received.extend(setpoint.is_finite().then_some(Received::Setpoint(setpoint)));
        }
        for (label, &register) in &self.map.channels {
            wire.channel(&printable(label), self.reading(Some(register)));
        }
        let (measurement, output) = (self.reading(self.map.measurement), self.value(self.map.output));
        wire.received.push(Received::Reading(Reading { stamp: None, setpoint, measurement, output }));
    }

    fn gains(&self) -> Option<Received> {
        let settings = self.map.pid().map(|register| register.map_or(0.0, |_| self.value(register)));
        let pid =
            self.capabilities.law?.effective(self.form()?.gains(settings, if self.map.cools { -1.0 } else { 1.0 }));
        // Gains that were asked for differ from these by their rounding, if the registers hold what was written.
        let is_held = |asked: &PidGains| {
            self.encode_gains(*asked)
                .is_ok_and(|all| all.into_iter().all(|(block, words)| self.held(block) == Some(words)))
        };
        let asked = self.asked.filter(is_held).unwrap_or(pid);
        let rounding = [asked.p - pid.p, asked.i - pid.i, asked.d - pid.d].map(|difference| 1.001 * difference.abs());
        pid.validate().is_ok().then_some(Received::Gains { pid, rounding })
    }
}

impl Dialect for Modbus {
    fn capabilities(&self, _loop_index: usize) -> &Capabilities {
        &self.capabilities
    }

    fn is_ready(&self) -> bool {
        self.is_ready
    }

    fn framing(&self) -> Framing {
        Framing::Raw
    }

    fn decode(&mut self, bytes: &[u8], wire: &mut Wire) {
        if let Some(answered) = self.client.hear(bytes, wire.now_s) {
            self.take(answered, wire);
            self.send_next(wire);
        }
    }

    fn tick(&mut self, wire: &mut Wire) {
        if let Some(overdue) = self.client.expire(wire.now_s) {
            self.take(overdue, wire);
        }
        self.send_next(wire);
    }

    fn order(&mut self, _loop_index: usize, order: Cleared, wire: &mut Wire) -> Reply {
        if std::mem::take(&mut self.stopping) {
            // A stop that is still queued goes first, so the state that was last read no longer holds.
            self.map
                .stop()
                .into_iter()
                .flat_map(|(block, _)| block.addresses())
                .for_each(|address| _ = self.words.remove(&address));
        }
        let writes = match (order.order(), self.map.setpoint, self.map.run) {
            (Order::Gains(gains), ..) => {
                self.asked = Some(gains);
                self.encode_gains(gains)
            }
            (Order::Setpoint(value), Some(register), _) => {
                Ok(register.encode(value).map(|words| (register.block(), words)).into_iter().collect())
            }
            (Order::Auto, _, Some(run)) => Ok(vec![(run.block(), vec![run.on])]),
            _ => return Reply::None,
        };
        match writes {
            Ok(writes) => writes.into_iter().for_each(|(block, words)| self.write(block, words)),
            Err(why) => wire.received.push(Received::Refused(why)),
        }
        self.read_back = ReadBack::Owed;
        Reply::Expected
    }

    fn stop_frame(&self, _safe: &[f64]) -> Vec<u8> {
        self.map.stop().map_or(Vec::new(), |(block, words)| self.client.frame(&Transaction::Write(block, words)))
    }

    /// Frames that follow each other without a pause are one bad frame, so the stop waits for the line to clear.
    fn write_stop(&mut self, _safe: &[f64], wire: &mut Wire) {
        let Some((block, words)) = self.map.stop() else { return };
        if !std::mem::replace(&mut self.stopping, true) {
            self.client.abandon();
        }
        self.urgent = [Transaction::Write(block, words), Transaction::Read(block)].into();
        if self.read_back == ReadBack::UnderWay {
            self.read_back = ReadBack::Owed;
        }
        self.send_next(wire);
    }

    fn stopping(&mut self) -> Reply {
        Reply::Expected
    }

    fn write_typed(&mut self, _line: &[u8], _wire: &mut Wire) -> Result<(), &'static str> {
        Err("a Modbus controller takes no typed lines")
    }
}
