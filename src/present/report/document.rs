//! A report's content, apart from its medium. Its text is raw: each medium escapes it.

use crate::present::picture::{Figure, Mark};
use crate::text::{NOTHING, Row, duration};

pub struct Document {
    pub title: String,
    /// Where the data came from, and how much there is.
    pub facts: Vec<String>,
    pub verdict: Summary,
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Caution,
    Bad,
    Plain,
}

pub struct Summary {
    pub tone: Tone,
    pub headline: String,
    pub details: Vec<String>,
}

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

pub enum Block {
    /// What the reader must know to trust the figures beside it.
    Text(String),
    /// How to read them.
    Caption(String),
    Chart(Figure, Vec<Mark>),
    /// A few figures, each row with a name.
    Figures(Table),
    /// A row for each of many things.
    Listing(Table),
    /// Each a lead, which may be empty, and its text.
    Points(Vec<(String, String)>),
    Command(String),
}

#[derive(Default)]
pub struct Table {
    /// Empty if the columns need no names.
    pub head: Vec<String>,
    pub rows: Vec<TableRow>,
}

#[derive(Default)]
pub struct TableRow {
    pub cells: Vec<String>,
    /// A line under the cells.
    pub remark: String,
    pub is_best: bool,
}

impl Table {
    pub fn headed(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { head: names.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Adds the figures that any column has, in the order in which they first come.
    pub fn figures(&mut self, columns: &[Vec<Row>]) {
        for (at, row) in columns.iter().enumerate().flat_map(|(at, rows)| rows.iter().map(move |row| (at, row))) {
            let cell = |rows: &Vec<Row>| rows.iter().find(|other| other.name == row.name).map(Row::to_string);
            if columns[..at].iter().all(|earlier| cell(earlier).is_none()) {
                self.row(row.name, columns.iter().map(|rows| cell(rows).unwrap_or(NOTHING.into())));
            }
        }
    }

    /// Adds a row, unless none of its values is known.
    pub fn row(&mut self, name: impl Into<String>, values: impl IntoIterator<Item = String>) {
        let cells: Vec<String> = std::iter::once(name.into()).chain(values).collect();
        if cells[1..].iter().any(|cell| cell != NOTHING) {
            self.rows.push(TableRow { cells, ..TableRow::default() });
        }
    }
}

impl Block {
    /// Plain points; none if there is no text.
    pub fn list(texts: impl IntoIterator<Item = String>) -> Option<Self> {
        let points: Vec<_> = texts.into_iter().map(|text| (String::new(), text)).collect();
        (!points.is_empty()).then_some(Self::Points(points))
    }
}

pub fn time(value_s: Option<f64>) -> String {
    value_s.map_or(NOTHING.into(), duration)
}
