//! Finds where a table's longer rows have their extra cells, so that no column slides into its neighbour's place.

use std::ops::Range;

use super::cells::Cell;
use super::split_line::SplitLine;

/// A value continues a column if it is within this many of the column's usual changes.
const NEAR_CHANGES: f64 = 3.0;
/// The share of the changes of width that must agree.
const AGREEING: f64 = 0.8;

/// Cells that only the longer rows have, before the row's end.
#[derive(Clone, Debug)]
pub struct Insertion {
    pub cells: Range<usize>,
    /// The width of the rows that have them.
    pub wide: usize,
    /// They count as columns, and are blank in the shorter rows.
    pub are_columns: bool,
}

impl Insertion {
    /// `None` if the columns carry on in place, so that the extra cells are at the end.
    pub fn find(rows: &[&SplitLine], narrow: usize, wide: usize, are_columns: bool) -> Option<Self> {
        let extra = wide.checked_sub(narrow).filter(|extra| *extra > 0)?;
        let value = |row: &SplitLine, column: usize| if let Cell::Number(x) = row.kinds[column] { x } else { f64::NAN };
        let short: Vec<&SplitLine> = rows.iter().copied().filter(|row| row.cells.len() == narrow).collect();
        let changes: Vec<(&SplitLine, &SplitLine)> =
            (rows.windows(2).flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]))
                .filter(|(a, b)| (a.cells.len(), b.cells.len()) == (narrow, wide))
                .collect();
        // For each change of width, whether the column carries on in place, and whether it does further right.
        let votes = |column: usize| {
            let steps = short.windows(2).map(|pair| (value(pair[1], column) - value(pair[0], column)).abs());
            let mut steps: Vec<f64> = steps.filter(|step| step.is_finite()).collect();
            steps.sort_by(f64::total_cmp);
            let near = NEAR_CHANGES * steps.get(steps.len() * 9 / 10).unwrap_or(&f64::NAN);
            let continues =
                move |a: &SplitLine, b: &SplitLine, by: usize| (value(b, column + by) - value(a, column)).abs() <= near;
            changes.iter().map(move |(a, b)| (continues(a, b, 0), continues(a, b, extra)))
        };
        let has_moved = |column: &usize| {
            let moved = votes(*column).filter(|(in_place, further)| *further && !in_place).count();
            moved as f64 > AGREEING * changes.len() as f64
        };
        let start = (0..narrow).find(has_moved)?;
        Some(Self { cells: start..start + extra, wide, are_columns })
    }

    /// Puts a row's cells in their columns.
    pub fn align(&self, cells: &mut Vec<&str>) {
        if self.are_columns && cells.len() == self.wide - self.cells.len() {
            cells.splice(self.cells.start..self.cells.start, self.cells.clone().map(|_| ""));
        } else if !self.are_columns && cells.len() == self.wide {
            cells.drain(self.cells.clone());
        }
    }
}
