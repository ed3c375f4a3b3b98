//! Turns lines of plotter text into rows, learning the format from the lines themselves.

use super::fields::{Field, Syntax, Teleplot, number, teleplot};
use super::spread::{Census, Spread};
use super::vocabulary::is_known;

const MAX_LINE_BYTES: usize = 2048;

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

/// What every row of a stream has in common: its syntax, and each field's name and unit.
#[derive(Debug, PartialEq)]
struct Shape {
    syntax: Syntax,
    fields: Vec<(String, String)>,
}

#[derive(Debug)]
enum Layout {
    Rows(Shape),
    Spread { spread: Spread, teleplot: bool },
}

/// A parser for one stream. Once its columns are locked they never change, so an assignment stays true.
#[derive(Debug, Default)]
pub struct Telemetry {
    layout: Option<Layout>,
    format: Option<&'static str>,
    labels: Vec<String>,
    values: Vec<f64>,
    /// The latest shape, and how many rows running have had it.
    streak: Option<(Shape, usize)>,
    header: Vec<String>,
    census: Census,
}

impl Telemetry {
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

    /// The format's name, once the columns are locked.
    pub fn format(&self) -> Option<&'static str> {
        self.format
    }

    /// Keeps the columns and forgets any half-gathered sample, so that a capture can be read again from its start.
    pub fn rewind(&mut self) {
        if let Some(Layout::Spread { spread, .. }) = &mut self.layout {
            spread.finish(&mut self.values);
        }
        self.values.clear();
    }

    fn read(&mut self, line: &str) -> Line {
        match &mut self.layout {
            None => Line::Pending,
            Some(Layout::Rows(shape)) => read_row(shape, line, &mut self.values),
            Some(Layout::Spread { spread, teleplot: marked }) => {
                let (field, stamp_ms) = match line.strip_prefix('>').filter(|_| *marked).map(teleplot) {
                    Some(Teleplot::Point(field, stamp_ms)) => (field, stamp_ms),
                    Some(Teleplot::Other) => return Line::Pending,
                    Some(Teleplot::Corrupt) => return Line::Bad,
                    None => match lone_field(line).filter(|_| !*marked) {
                        Some(field) => (field, None),
                        None => return torn_or_text(line),
                    },
                };
                match spread.position(field.name) {
                    Some(position) if spread.add(position, field.value, stamp_ms, &mut self.values) => Line::Row,
                    None if !*marked => Line::Text,
                    _ => Line::Pending,
                }
            }
        }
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
        if let (Syntax::Labelled, [field]) = (syntax, &fields[..]) {
            return self.learn_spread(line, *field, None, false);
        }
        let shape = Shape { syntax, fields: fields.iter().map(|f| (f.name.into(), f.unit.into())).collect() };
        let rows = 1 + self.streak.take().filter(|(before, _)| *before == shape).map_or(0, |(_, rows)| rows);
        let headed = syntax != Syntax::Labelled && self.header.len() == fields.len();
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
        self.labels = if headed { std::mem::take(&mut self.header) } else { fields.iter().map(Field::label).collect() };
        self.format = Some(match syntax {
            Syntax::Prefixed => "FireWater",
            Syntax::Labelled => "Arduino plotter",
            Syntax::Bare if headed => "CSV with a header",
            Syntax::Bare => "unlabelled numbers",
        });
        self.layout = Some(Layout::Rows(shape));
        self.read(line)
    }

    fn learn_spread(&mut self, line: &str, field: Field, stamp_ms: Option<f64>, teleplot: bool) -> Line {
        let Some(spread) = self.census.hear(field, stamp_ms, teleplot) else { return Line::Pending };
        self.labels = spread.labels();
        self.format = Some(if teleplot { "Teleplot" } else { "Arduino plotter" });
        self.layout = Some(Layout::Spread { spread, teleplot });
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

fn read_row(shape: &Shape, line: &str, values: &mut Vec<f64>) -> Line {
    values.clear();
    let (mut fits, mut familiar) = (true, false);
    let scanned = shape.syntax.scan(line, |field| {
        let expected = shape.fields.get(values.len());
        fits &= expected.is_some_and(|(name, unit)| name == field.name && (unit == field.unit || field.value.is_nan()));
        familiar |= shape.fields.iter().any(|(name, _)| name == field.name);
        values.push(field.value);
    });
    match scanned {
        Some(()) if fits && values.len() == shape.fields.len() => Line::Row,
        _ if familiar => Line::Bad,
        _ => torn_or_text(line),
    }
}

fn lone_field(line: &str) -> Option<Field<'_>> {
    let (mut last, mut count) = (None, 0);
    Syntax::Labelled.scan(line, |field| (last, count) = (Some(field), count + 1))?;
    last.filter(|_| count == 1)
}

/// A line that is not a row is a piece of one if it starts as no sentence does, or is mostly digits.
fn torn_or_text(line: &str) -> Line {
    let digits = line.bytes().filter(u8::is_ascii_digit).count();
    let starts_mid_row = digits > 0 && line.starts_with(|c: char| c.is_ascii_digit() || ",.:;".contains(c));
    if starts_mid_row || 2 * digits > line.len() { Line::Bad } else { Line::Text }
}
