//! Turns lines of plotter text into rows, learning the format from the lines themselves.

use super::fields::{Syntax, Teleplot, TextField, number, teleplot};
use super::keys::{KeyedColumns, Match, Streak};
use super::spread::{Spread, SpreadLearner};
use super::vocabulary::is_known;

const MAX_LINE_BYTES: usize = 1 << 16;

/// What a line turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// `labels` and `values` hold a whole sample.
    Row,
    /// Consumed, with no sample yet.
    Pending,
    /// A message.
    Text,
    /// Torn or corrupt.
    Bad,
}

/// What every unlabelled row of a stream has in common: its syntax, and each field's unit.
#[derive(Debug, PartialEq)]
struct Shape {
    syntax: Syntax,
    units: Vec<String>,
}

#[derive(Debug)]
enum LineFormat {
    Rows(Shape),
    Keys(KeyedColumns),
    Spread { spread: Spread, teleplot: bool },
}

/// A parser for one stream. Once a port's columns are locked they never change, so an assignment stays true.
#[derive(Debug, Default)]
pub struct Telemetry {
    layout: Option<LineFormat>,
    format: Option<&'static str>,
    labels: Vec<String>,
    row: Vec<Option<f64>>,
    values: Vec<f64>,
    may_grow: bool,
    /// The latest shape, and how many rows running have had it.
    streak: Option<(Shape, usize)>,
    keyed: Streak,
    header: Vec<String>,
    spread_learner: SpreadLearner,
}

impl Telemetry {
    /// For a file, which can be read again: a key that turns up late becomes a column too.
    pub fn growing() -> Self {
        Self { may_grow: true, ..Self::default() }
    }

    pub fn push(&mut self, line: &str) -> Line {
        let line = line.trim();
        let garbled = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && c != '\t';
        if line.is_empty() {
            Line::Pending
        } else if line.len() > MAX_LINE_BYTES || line.contains(garbled) {
            Line::Bad
        } else if let Some(comment) = line.strip_prefix('#') {
            self.note_header(comment)
        } else if self.layout.is_some() {
            self.read(line)
        } else {
            self.learn(line)
        }
    }

    /// One for each value; empty for a column with no label.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The sample, straight after `push` gave `Line::Row`.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The same, with `None` for each column that the sample left out.
    pub fn row(&self) -> &[Option<f64>] {
        &self.row
    }

    /// Rises whenever it learns something that would change how it read earlier lines.
    pub fn revisions(&self) -> usize {
        if let Some(LineFormat::Keys(keys)) = &self.layout { keys.revisions } else { 0 }
    }

    /// Whether a bad line is what is left of a whole sample.
    pub fn is_lost_sample(&self, line: &str) -> bool {
        match &self.layout {
            Some(LineFormat::Keys(keys)) => keys.begins(line),
            Some(LineFormat::Rows(shape)) => shape.units.first().is_some_and(|prefix| line.starts_with(prefix)),
            _ => false,
        }
    }

    /// The format's name, once the columns are locked.
    pub fn format(&self) -> Option<&'static str> {
        self.format
    }

    /// Keeps the columns and forgets any half-gathered sample, so that a capture can be read again from its start.
    pub fn rewind(&mut self) {
        if let Some(LineFormat::Spread { spread, .. }) = &mut self.layout {
            spread.finish(&mut self.row);
        }
        self.row.clear();
    }

    fn read(&mut self, line: &str) -> Line {
        let read = match &mut self.layout {
            None => Line::Pending,
            Some(LineFormat::Rows(shape)) => read_row(shape, line, &mut self.row),
            Some(LineFormat::Keys(keys)) => match keys.read(line, self.may_grow, &mut self.row) {
                Match::Row => {
                    if self.row.len() > self.labels.len() {
                        self.labels = keys.labels();
                    }
                    Line::Row
                }
                Match::Torn => Line::Bad,
                Match::Foreign => torn_or_text(line),
            },
            Some(LineFormat::Spread { spread, teleplot: true }) => read_teleplot(spread, line, &mut self.row),
            Some(LineFormat::Spread { spread, teleplot: false }) => read_variables(spread, line, &mut self.row),
        };
        if read == Line::Row {
            self.values.clear();
            self.values.extend(self.row.iter().map(|value| value.unwrap_or(f64::NAN)));
        }
        read
    }

    fn learn(&mut self, line: &str) -> Line {
        match line.strip_prefix('>').map(teleplot) {
            Some(Teleplot::Point(field, stamp_ms)) => return self.learn_spread(line, field, stamp_ms, true),
            Some(Teleplot::Other) => return Line::Pending,
            Some(Teleplot::Corrupt) => return Line::Text,
            None => {}
        }
        let (syntax, mut fields) = (Syntax::of(line), Vec::new());
        if syntax.scan(line, |field| fields.push(field)).is_none() || fields.is_empty() {
            return self.note_header(line);
        }
        match (syntax, &fields[..]) {
            (Syntax::Labelled, [field]) => return self.learn_spread(line, *field, None, false),
            (Syntax::Labelled, _) => {
                return self.keyed.observe(&fields).map_or(Line::Pending, |keys| self.lock(keys, line));
            }
            _ => {}
        }
        let shape = Shape { syntax, units: fields.iter().map(|field| field.unit.into()).collect() };
        let rows = 1 + self.streak.take().filter(|(before, _)| *before == shape).map_or(0, |(_, rows)| rows);
        let headed = self.header.len() == fields.len();
        // A lone number may be a countdown, so it has to last longer.
        let needed = match fields.len() {
            _ if headed => 2,
            1 => 6,
            _ => 3,
        };
        if rows < needed {
            self.streak = Some((shape, rows));
            return Line::Pending;
        }
        self.labels =
            if headed { std::mem::take(&mut self.header) } else { fields.iter().map(TextField::label).collect() };
        self.format = Some(match syntax {
            Syntax::Prefixed => "FireWater",
            _ if headed => "CSV with a header",
            _ => "unlabelled numbers",
        });
        self.layout = Some(LineFormat::Rows(shape));
        self.read(line)
    }

    fn lock(&mut self, keys: KeyedColumns, line: &str) -> Line {
        (self.labels, self.format) = (keys.labels(), Some("Arduino plotter"));
        self.layout = Some(LineFormat::Keys(keys));
        self.read(line)
    }

    fn learn_spread(&mut self, line: &str, field: TextField, stamp_ms: Option<f64>, teleplot: bool) -> Line {
        let Some(spread) = self.spread_learner.observe(field, stamp_ms, teleplot) else { return Line::Pending };
        self.labels = spread.labels();
        if self.labels.len() == 1 && !teleplot {
            return self.lock(KeyedColumns::only(&field), line);
        }
        self.format = Some(if teleplot { "Teleplot" } else { "Arduino plotter" });
        self.layout = Some(LineFormat::Spread { spread, teleplot });
        self.read(line)
    }

    /// Remembers a line of text if it could name the columns that follow.
    fn note_header(&mut self, line: &str) -> Line {
        if self.layout.is_some() {
            return Line::Text;
        }
        let separator = [';', ',', '\t'].into_iter().find(|c| line.contains(*c)).unwrap_or(' ');
        let names = line.split(separator).map(|name| name.trim().trim_matches('"')).filter(|name| !name.is_empty());
        let names: Vec<&str> = names.collect();
        let known = names.iter().filter(|name| is_known(name)).count();
        // A greeting has words and commas too, but it has spaces and few of a control log's words.
        let plausible = known >= 2 || !line.contains(' ');
        let is_name = |name: &&str| number(name).is_none() && !name.contains([':', '=', '!']);
        if names.len() > 1 && plausible && names.iter().all(is_name) {
            self.header = names.into_iter().map(String::from).collect();
        }
        Line::Text
    }
}

fn read_row(shape: &Shape, line: &str, row: &mut Vec<Option<f64>>) -> Line {
    row.clear();
    let mut fits = true;
    let scanned = shape.syntax.scan(line, |field| {
        fits &= shape.units.get(row.len()).is_some_and(|unit| unit == field.unit || field.value.is_nan());
        row.push(Some(field.value));
    });
    match scanned {
        Some(()) if fits && row.len() == shape.units.len() => Line::Row,
        _ if !row.is_empty() => Line::Bad,
        _ => torn_or_text(line),
    }
}

fn read_teleplot(spread: &mut Spread, line: &str, row: &mut Vec<Option<f64>>) -> Line {
    match line.strip_prefix('>').map(teleplot) {
        Some(Teleplot::Point(field, stamp_ms)) => match spread.position(field.name) {
            Some(position) if spread.add(position, field.value, stamp_ms, row) => Line::Row,
            _ => Line::Pending,
        },
        Some(Teleplot::Other) => Line::Pending,
        Some(Teleplot::Corrupt) => Line::Bad,
        None => torn_or_text(line),
    }
}

/// A line with one of the cycle's variables, and perhaps some other key beside it.
fn read_variables(spread: &mut Spread, line: &str, row: &mut Vec<Option<f64>>) -> Line {
    let (mut known, mut count) = (None, 0);
    let scanned = Syntax::Labelled.scan(line, |field| {
        if let Some(position) = spread.position(field.name) {
            (known, count) = (Some((position, field.value)), count + 1);
        }
    });
    match (scanned, known) {
        (Some(()), Some((position, value))) if count == 1 => {
            if spread.add(position, value, None, row) {
                Line::Row
            } else {
                Line::Pending
            }
        }
        (Some(()), None) if line.contains([':', '=']) => Line::Text,
        _ => torn_or_text(line),
    }
}

/// A line that is not a row is a piece of one if it starts as no sentence does, or is mostly digits.
fn torn_or_text(line: &str) -> Line {
    let digits = line.bytes().filter(u8::is_ascii_digit).count();
    let starts_mid_row = digits > 0 && line.starts_with(|c: char| c.is_ascii_digit() || ",.:;".contains(c));
    if starts_mid_row || 2 * digits > line.len() { Line::Bad } else { Line::Text }
}
