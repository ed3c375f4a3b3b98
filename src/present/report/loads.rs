//! How the loop held its setpoint: its loads, its longest hold, and the health of a long log.

use super::document::{Block, Section, Table};
use super::study::Study;
use crate::present::wording::{health_rows, hold_heading, hold_rows, load_rows};
use crate::text::Row;

/// The newest loads that are listed.
const MAX_SHOWN: usize = 20;

fn figures(rows: Vec<Row>) -> Block {
    let mut table = Table::default();
    table.figures(&[rows]);
    Block::Figures(table)
}

pub fn loads(study: &Study) -> Section {
    let (all, mut blocks) = (&study.run.appraisal().loads, Vec::new());
    if !all.is_empty() {
        let mut table = Table::headed(["Began at", "Size", "Peak error", "Recovery"]);
        for load in &all[all.len().saturating_sub(MAX_SHOWN)..] {
            table
                .row(study.run.time_name(load.from_s), load_rows(load, study.units(), true).map(|row| row.to_string()));
        }
        let mut caption =
            "A load adds to the output. The recovery lasts until the error is back within a tenth of its peak."
                .to_owned();
        if all.len() > MAX_SHOWN {
            caption += &format!(" These are the last {MAX_SHOWN} of {}.", all.len());
        }
        blocks.extend([Block::Listing(table), Block::Caption(caption)]);
    }
    Section { id: "loads", title: "Loads", blocks }
}

pub fn hold(study: &Study) -> Section {
    // The holds of a tuning are its proof's, and are in the list of rounds.
    let longest = study.run.findings().hold.clone().filter(|_| study.ending().is_none());
    let mut blocks = Vec::new();
    if let Some(hold) = longest.and_then(|hold| hold.with_band(&study.run.samples, study.request.band)) {
        let caption =
            format!("{}. The figures include the sensor's noise and any load.", hold_heading(&hold, study.run));
        blocks.extend([figures(hold_rows(&hold, study.units())), Block::Caption(caption)]);
    }
    Section { id: "hold", title: "The longest hold", blocks }
}

pub fn health(study: &Study) -> Section {
    let mut blocks = Vec::new();
    if let Some(health) = study.run.appraisal().health.filter(|_| study.ending().is_none()) {
        blocks.push(figures(health_rows(&health, study.units())));
        let caption = "The error with designed gains is from a replay of the log's setpoints and loads on its model.";
        blocks.extend(health.better_rms_error.map(|_| Block::Caption(caption.into())));
    }
    Section { id: "health", title: "Health", blocks }
}
