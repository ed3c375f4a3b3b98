//! One pass over a file that takes the wanted columns from every row.

use super::cells::{Cell, split};
use super::layout::{Layout, Table, decimals, is_comment};
use super::lines::{TextLine, lines};
use super::stamp::StampKind;
use crate::channels::{Line, Telemetry};

/// One column's values, in the file's order.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// NaN where the cell was blank or undefined.
    pub values: Vec<f64>,
    /// The rows whose cell was blank.
    pub blanks: Vec<usize>,
    /// Set if the cells were dates or clock times.
    pub stamps: Option<StampKind>,
    /// The first cell that could not be read.
    pub unreadable: Option<String>,
}

#[derive(Debug, Default)]
pub struct Extract {
    /// One for each wanted column.
    pub series: Vec<Series>,
    /// When a serial monitor received each row. Empty unless it stamped them all.
    pub arrival: Series,
    pub rows: usize,
    pub skipped: usize,
    /// The offset of the first line that was skipped.
    pub first_skipped: Option<usize>,
    pub torn_end: bool,
    /// The rows sent in a device's manual mode, whose output belongs to the interval before them.
    pub manual_rows: Vec<usize>,
    manual: bool,
}

/// The columns to take. A row is of no use unless the first `vital` of them can be read.
pub struct Wanted {
    pub columns: Vec<usize>,
    pub vital: usize,
    pub time: Option<usize>,
    /// The writer ends every line, so a last line with no ending is torn.
    pub always_ended: bool,
}

impl Extract {
    pub fn run(file: &str, layout: &mut Layout, wanted: &Wanted) -> Self {
        let mut extract = Self { series: vec![Series::default(); wanted.columns.len()], ..Self::default() };
        match layout {
            Layout::Table(table) => extract.table(file, table, wanted),
            Layout::Capture(telemetry) => extract.capture(file, telemetry, wanted),
        }
        if extract.arrival.values.len() < extract.rows {
            extract.arrival = Series::default();
        }
        extract
    }

    fn table(&mut self, file: &str, table: &Table, wanted: &Wanted) {
        let (mut cells, mut row) = (Vec::new(), Vec::new());
        for line in lines(file) {
            if is_comment(line.text) {
                if let Some(mode) = line.text.strip_prefix("# Mode: ") {
                    self.manual = mode.starts_with("manual");
                }
                continue;
            }
            if line.offset < table.start {
                continue;
            }
            split(line.text, table.delimiter, &mut cells);
            row.clear();
            row.extend(
                wanted.columns.iter().map(|&c| cells.get(c).map_or(Cell::Blank, |cell| table.notation.read(cell))),
            );
            let usable = |(cell, column): (&Cell, &usize)| match cell {
                Cell::Number(value) => Some(*column) != wanted.time || value.is_finite(),
                Cell::Stamp(_) => Some(*column) == wanted.time,
                Cell::Blank => Some(*column) != wanted.time,
                Cell::Text => false,
            };
            let unusable = row.iter().zip(&wanted.columns).take(wanted.vital).position(|pair| !usable(pair));
            let holds_value = |cells: &[&str]| cells.iter().any(|cell| table.notation.read(cell).is_value());
            if !row.iter().any(|cell| cell.is_value()) && !holds_value(&cells) {
                continue;
            }
            // Cells past a row's end may be a note, but numbers there mean that two rows ran together.
            let whole =
                cells.len() >= *table.widths.start() && !cells.get(*table.widths.end()..).is_some_and(holds_value);
            let cut_short =
                || cells.last().zip(table.last_decimals).is_some_and(|(cell, usual)| decimals(cell) < usual);
            if !line.ended && (wanted.always_ended || !whole || cut_short()) {
                self.torn_end = true;
            } else if !whole {
                self.skip(line);
            } else if let Some(at) = unusable {
                let cell = cells.get(wanted.columns[at]).copied().unwrap_or_default();
                self.series[at].unreadable.get_or_insert_with(|| cell.into());
                self.skip(line);
            } else {
                self.keep(line, row.iter().copied());
            }
        }
    }

    fn capture(&mut self, file: &str, telemetry: &mut Telemetry, wanted: &Wanted) {
        telemetry.rewind();
        for line in lines(file) {
            match telemetry.push(line.text) {
                Line::Row if wanted.time.is_none_or(|time| telemetry.values()[time].is_finite()) => {
                    self.keep(line, wanted.columns.iter().map(|column| Cell::Number(telemetry.values()[*column])));
                }
                Line::Row | Line::Bad => self.skip(line),
                Line::Pending | Line::Text => {}
            }
        }
    }

    fn skip(&mut self, line: TextLine) {
        self.skipped += 1;
        self.first_skipped.get_or_insert(line.offset);
    }

    fn keep(&mut self, line: TextLine, cells: impl Iterator<Item = Cell>) {
        for (series, cell) in self.series.iter_mut().zip(cells) {
            series.push(cell);
        }
        if let Some(stamp) = line.arrival {
            self.arrival.push(Cell::Stamp(stamp));
        }
        if self.manual {
            self.manual_rows.push(self.rows);
        }
        self.rows += 1;
    }
}

impl Series {
    fn push(&mut self, cell: Cell) {
        let value = match cell {
            Cell::Number(value) => value,
            Cell::Stamp(stamp) => {
                self.stamps = Some(stamp.kind);
                stamp.seconds
            }
            Cell::Blank => {
                self.blanks.push(self.values.len());
                f64::NAN
            }
            Cell::Text => f64::NAN,
        };
        self.values.push(value);
    }

    pub fn has_values(&self) -> bool {
        self.values.iter().any(|value| value.is_finite())
    }

    /// Gives each blank the value above it, and returns how many that filled.
    pub fn hold_blanks(&mut self) -> usize {
        for &row in self.blanks.iter().filter(|row| **row > 0) {
            self.values[row] = self.values[row - 1];
        }
        self.blanks.iter().filter(|row| self.values[**row].is_finite()).count()
    }
}
