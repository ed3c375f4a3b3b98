//! From a file's text to a `Log`.

use std::collections::BTreeMap;

use super::extract::{Extract, Series, Wanted};
use super::layout::Layout;
use super::lines::line_number;
use super::stamp::{DateOrder, StampKind};
use super::timeline::{Timeline, usual_step};
use super::{Columns, Log, LogError, Options, clock};
use crate::channels::{Assignment, Label, Role, assign, column_name};
use crate::control::PidGains;
use crate::sample::Sample;
use crate::text::{number, printable};

/// How the header of a recording begins.
const RECORDING: [&str; 5] = ["time_s", "setpoint", "measurement", "output", "fhat"];
/// Columns beside the four roles, by their labels' letters.
const EXTRAS: [&str; 11] = ["fhat", "load", "pterm", "iterm", "dterm", "kp", "ki", "kd", "p", "i", "d"];

pub fn parse(text: &str, options: &Options) -> Result<Log, LogError> {
    check(options)?;
    let text = text.trim_start_matches('\u{feff}');
    let mut log = Log { output_before: options.output_before, ..Log::default() };
    let mut layout = Layout::learn(text, &mut log.warnings)
        .filter(|_| !is_binary(text))
        .ok_or_else(|| if is_binary(text) { LogError::NotText } else { LogError::NoRows })?;
    let labels: Vec<String> = layout.labels().iter().map(|label| printable(label)).collect();
    let mut choice = options.columns.clone();
    if options.period_s.is_some() {
        choice.set(Role::Time, "none".into());
    }
    let roles = assign(&labels, &choice).map_err(|error| LogError::Columns { labels: labels.clone(), error })?;
    let recording = labels.get(..RECORDING.len()).is_some_and(|start| start == RECORDING);

    let mut columns: Vec<usize> = Role::ALL.into_iter().filter_map(|role| roles.column(role)).collect();
    let vital = columns.len();
    let letters: Vec<String> = labels.iter().map(|label| Label::parse(label).words.concat()).collect();
    let extra = |name| letters.iter().position(|letters| letters == name).filter(|column| !columns.contains(column));
    let extras: BTreeMap<&str, usize> = EXTRAS.into_iter().filter_map(|name| Some((name, extra(name)?))).collect();
    columns.extend(extras.values());
    let wanted = Wanted { columns, vital, time: roles.time, always_ended: recording };
    let mut extract = extract(text, &mut layout, &wanted, &mut log.warnings);
    let series = wanted.columns.iter().copied().zip(std::mem::take(&mut extract.series)).collect();

    let mut found = Found { labels, roles, extras, series, extract };
    found.require_values()?;
    found.note_losses(text, &mut log.warnings);
    if !recording {
        found.hold_blanks(&mut log.warnings);
    }
    found.align_manual_outputs(&mut log.warnings);
    let timeline = found.timeline(options, &mut log)?;
    found.fill_samples(&timeline, options, &mut log);
    found.fill_extras(&timeline, &mut log);
    log.breaks = timeline.breaks;
    log.rows = log.samples.len();
    if recording {
        mark_recorded_gaps(&mut log);
    }
    Ok(log)
}

fn check(options: &Options) -> Result<(), LogError> {
    let bad = |flag, wanted| Err(LogError::BadOption { flag, wanted });
    let timed = options.columns.time.as_ref().is_some_and(|time| !time.eq_ignore_ascii_case("none"));
    match *options {
        Options { period_s: Some(period_s), .. } if !(1e-9..=1e9).contains(&period_s) => {
            bad("--period", "a positive number of seconds")
        }
        Options { period_s: Some(_), .. } if timed => bad("--period", "left out when --time-col names a column"),
        Options { output_before: Some(output), .. } if !output.is_finite() => bad("--output-before", "a finite number"),
        Options { output_value: Some(output), .. } if !output.is_finite() => bad("--output-value", "a finite number"),
        _ => Ok(()),
    }
}

/// A capture may start with a burst of line noise, but only a binary file is full of it.
fn is_binary(text: &str) -> bool {
    let head = || text.chars().take(8192);
    8 * head().filter(|c| *c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_whitespace()).count()
        > head().count()
        && head().any(|c| c == '\0')
}

/// Takes the columns. Dates like 01/02/2024 are read both ways, and the reading that fits the rows better is kept.
fn extract(text: &str, layout: &mut Layout, wanted: &Wanted, warnings: &mut Vec<String>) -> Extract {
    let day_first = Extract::run(text, layout, wanted);
    let time = &day_first.series[0];
    let in_doubt = time.stamps == Some(StampKind::OrderedDate) || time.values.is_empty();
    let (Layout::Table(table), true) = (&mut *layout, in_doubt && wanted.time.is_some()) else { return day_first };
    table.notation.dates = DateOrder::MonthFirst;
    let month_first = Extract::run(text, layout, wanted);
    let travel_s = |extract: &Extract| extract.series[0].values.windows(2).map(|t| (t[1] - t[0]).abs()).sum::<f64>();
    if day_first.rows != month_first.rows {
        return if day_first.rows > month_first.rows { day_first } else { month_first };
    }
    let (better, order) = match travel_s(&day_first) - travel_s(&month_first) {
        -1.0..=1.0 => return day_first,
        ..0.0 => (day_first, "day"),
        _ => (month_first, "month"),
    };
    warnings.push(format!("Dates were read with the {order} first, since the other order leaves longer gaps."));
    better
}

/// In a recording, a row with only a time marks a lost link.
fn mark_recorded_gaps(log: &mut Log) {
    let is_gap = |sample: &Sample| sample.setpoint.is_nan() && sample.measurement.is_nan() && sample.output.is_nan();
    log.rows -= log.samples.iter().filter(|sample| is_gap(sample)).count();
    log.breaks.retain(|at| !is_gap(&log.samples[*at]));
    log.breaks.extend((1..log.samples.len()).filter(|at| is_gap(&log.samples[at - 1]) && !is_gap(&log.samples[*at])));
    log.breaks.sort_unstable();
    log.breaks.dedup();
}

/// The columns as the file has them.
struct Found {
    labels: Vec<String>,
    roles: Assignment,
    extras: BTreeMap<&'static str, usize>,
    /// By column.
    series: BTreeMap<usize, Series>,
    extract: Extract,
}

impl Found {
    fn values(&self, column: Option<usize>) -> Option<&[f64]> {
        self.series.get(&column?).filter(|series| series.has_values()).map(|series| &series.values[..])
    }

    fn require_values(&self) -> Result<(), LogError> {
        if self.values(Some(self.roles.measurement)).is_some() {
            return Ok(());
        }
        if self.extract.rows == 0 && self.extract.skipped == 0 {
            return Err(LogError::NoRows);
        }
        let spoilt = Role::ALL.into_iter().filter(|_| self.extract.rows == 0).find_map(|role| {
            let column = self.roles.column(role)?;
            let cell = printable(self.series.get(&column)?.unreadable.as_ref()?);
            Some((role, column, if cell.is_empty() { cell } else { format!(" (one cell is `{cell}`)") }))
        });
        let (role, column, example) = spoilt.unwrap_or((Role::Measurement, self.roles.measurement, String::new()));
        Err(LogError::EmptyColumn { column: column_name(&self.labels, column), example, flag: role.flag() })
    }

    fn note_losses(&self, text: &str, warnings: &mut Vec<String>) {
        if let Some(offset) = self.extract.first_skipped {
            let (line, count) = (line_number(text, offset), self.extract.skipped);
            warnings.push(format!("Torn or unreadable rows were skipped, the first at line {line} ({count} in all)."));
        }
        if self.extract.torn_end {
            warnings.push("The last line is cut short, and was dropped.".into());
        }
    }

    fn hold_blanks(&mut self, warnings: &mut Vec<String>) {
        for (&column, series) in self.series.iter_mut().filter(|(_, series)| !series.blanks.is_empty()) {
            // A logger that writes a reading twice running does not leave out repeats, so its blanks are lost readings.
            if column == self.roles.measurement && series.values.windows(2).any(|pair| pair[0] == pair[1]) {
                continue;
            }
            if let held @ 1.. = series.hold_blanks() {
                let name = column_name(&self.labels, column);
                warnings.push(format!("Blank cells in `{name}` keep the value above them ({held} in all)."));
            }
        }
    }

    /// In manual mode a device reports the output of the interval just ended. A sample holds that of the next.
    fn align_manual_outputs(&mut self, warnings: &mut Vec<String>) {
        let Some(output) = self.roles.output.and_then(|column| self.series.get_mut(&column)) else { return };
        for pair in self.extract.manual_rows.windows(2).filter(|pair| pair[0] + 1 == pair[1]) {
            output.values[pair[0]] = output.values[pair[1]];
        }
        if self.extract.manual_rows.len() > 1 {
            warnings.push("In manual mode the device reports each output a row late, so those were moved up.".into());
        }
    }

    fn timeline(&self, options: &Options, log: &mut Log) -> Result<Timeline, LogError> {
        if let Some(period_s) = options.period_s {
            return Ok(Timeline::even(self.extract.rows, period_s));
        }
        let arrival = &self.extract.arrival;
        let (name, time) = match self.roles.time.and_then(|column| self.series.get_key_value(&column)) {
            Some((column, time)) => (column_name(&self.labels, *column), time),
            None => ("the monitor's stamps".into(), arrival),
        };
        let lone = (time.values.len() == 1).then_some(1.0);
        let step =
            usual_step(&time.values).or(lone).ok_or_else(|| LogError::NeedsPeriod { labels: self.labels.clone() })?;
        let (unit, unit_s) = clock::unit(&name, time, step, self.roles.time_unit, arrival, &mut log.warnings)
            .ok_or_else(|| LogError::TimeUnitUnknown { column: name.clone(), step: number(step) })?;
        let timeline = Timeline::repair(&time.values, step, unit_s, time.stamps, &mut log.warnings);
        if !timeline.points.iter().all(|point| point.0.is_finite()) {
            return Err(LogError::NeedsPeriod { labels: self.labels.clone() });
        }
        (log.columns.time, log.columns.time_unit) = (Some(name), Some(unit));
        Ok(timeline)
    }

    fn fill_samples(&self, timeline: &Timeline, options: &Options, log: &mut Log) {
        let columns = [self.roles.setpoint, Some(self.roles.measurement), self.roles.output];
        let [setpoint, measurement, output] = columns.map(|column| self.values(column));
        let name =
            |column: Option<usize>| self.values(column).and(column).map(|column| column_name(&self.labels, column));
        log.columns = Columns {
            setpoint: name(self.roles.setpoint),
            measurement: column_name(&self.labels, self.roles.measurement),
            output: name(self.roles.output),
            ..std::mem::take(&mut log.columns)
        };
        log.units = self.roles.units.clone();
        if let (Some(name), Some(_)) = (&log.columns.output, options.output_value) {
            log.warnings
                .push(format!("--output-value was not used, since `{name}` is the output. Add --output-col none."));
        }
        let sample = |&(time_s, row): &(f64, usize)| Sample {
            time_s,
            setpoint: setpoint.map_or(f64::NAN, |values| values[row]),
            measurement: measurement.map_or(f64::NAN, |values| values[row]),
            output: output.map_or(options.output_value.unwrap_or(f64::NAN), |values| values[row]),
        };
        log.samples = timeline.points.iter().map(sample).collect();
    }

    fn fill_extras(&self, timeline: &Timeline, log: &mut Log) {
        let rows = || timeline.points.iter().map(|point| point.1);
        let extra = |name: &str| self.values(self.extras.get(name).copied());
        let three = |[p, i, d]: [&str; 3]| Some([extra(p)?, extra(i)?, extra(d)?]);
        [log.fhat, log.load] = ["fhat", "load"]
            .map(|name| extra(name).map_or(Vec::new(), |values| rows().map(|row| values[row]).collect()));

        // Columns named p, i and d are gains if they seldom change, and otherwise the three terms.
        let changes = |values: &[f64]| values.windows(2).filter(|pair| (pair[0] - pair[1]).abs() > 0.0).count();
        let is_steady = |columns: &[&[f64]; 3]| columns.iter().all(|values| changes(values) <= 1 + values.len() / 10);
        let bare = three(["p", "i", "d"]);
        if let Some(terms) = three(["pterm", "iterm", "dterm"]).or(bare.filter(|bare| !is_steady(bare))) {
            log.terms = rows().map(|row| terms.map(|values| values[row] as f32)).collect();
        }
        let Some(gains) = three(["kp", "ki", "kd"]).or(bare.filter(is_steady)) else { return };
        let mut before = None;
        for (at, row) in rows().enumerate() {
            let now @ [p, i, d] = gains.map(|values| values[row]);
            if now.iter().all(|gain| gain.is_finite()) && before.replace(now) != Some(now) {
                log.printed_gains.push((at, PidGains::new(p, i, d)));
            }
        }
    }
}
