//! A run as a page or a picture, to keep or send. See docs/report.md.
//!
//! `study` gathers what is known of the run. `verdict`, `steps`, `charts`, `gains` and `notes` word it as
//! a `document`, which `page` sets as HTML and `sheet` as SVG or PNG.

mod charts;
mod document;
mod gains;
mod notes;
mod page;
mod sheet;
mod steps;
mod study;
mod verdict;

use std::io;
use std::path::Path;

use serde::Serialize;

use crate::control::Gains;
use crate::files::logs::Log;
use crate::files::recording::{self, FileError, Trace};
use crate::model::Plant;
use crate::present::picture::canvas::Sketch;
use crate::text::harmless;
use document::Document;
use study::Study;

/// What to report on.
#[derive(Default)]
pub struct Run {
    /// The log's name.
    pub name: String,
    pub title: Option<String>,
    pub log: Log,
    /// Its notes are on the log's clock.
    pub trace: Trace,
    /// In place of those that the log and the trace give.
    pub gains: Option<Gains>,
    /// In place of the fitted model, for margins and predictions.
    pub plant: Option<Plant>,
    /// The words that ask for this report, if a command does.
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Html,
    Svg,
    Png,
}

impl Format {
    /// By the file's extension.
    pub fn of(path: &Path) -> Result<Self, ReportError> {
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("html" | "htm") => Ok(Self::Html),
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => Err(ReportError::Format),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("a report's name must end in .html, .svg or .png")]
    Format,
    #[error(transparent)]
    File(#[from] FileError),
}

/// What a written report holds.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    pub format: Format,
    pub verdict: String,
    pub sections: Vec<&'static str>,
    /// Null unless a trace says.
    pub simulated: Option<bool>,
    pub rows: usize,
    pub warnings: Vec<String>,
}

/// Writes a report to a new file, in the format that its extension names. It fits a model, which can take seconds.
pub fn write(path: &Path, run: Run) -> Result<Contents, ReportError> {
    let format = Format::of(path)?;
    let study = Study::of(run);
    let mut document = compose(&study);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => FileError::Exists(path.into()),
        _ => FileError::Create(path.into(), error),
    };
    if format == Format::Html {
        recording::write_new(path, page::html(&document).map_err(failed)?.as_bytes())?;
    } else {
        document.sections.retain(sheet::shows);
        sheet::Sheet::of(&document).save(path).map_err(failed)?;
    }
    Ok(Contents {
        format,
        verdict: harmless(&document.verdict.headline),
        sections: document.sections.iter().map(|section| section.id).collect(),
        simulated: study.is_simulated(),
        rows: study.run.log.rows,
        warnings: study.warnings(),
    })
}

fn compose(study: &Study) -> Document {
    let comparison = steps::Comparison::of(study);
    let sections = [
        comparison.section(study),
        gains::in_force(study),
        gains::margins(study),
        charts::run(study),
        notes::diagnoses(study),
        charts::model(study),
        gains::proposed(study, &comparison),
        notes::rounds(study),
        notes::events(study),
        notes::reading(study),
        notes::commands(study),
    ];
    Document {
        title: study.run.title.clone().unwrap_or_else(|| study.run.name.clone()),
        facts: verdict::facts(study),
        verdict: verdict::of(study, &comparison),
        sections: sections.into_iter().filter(|section| !section.blocks.is_empty()).collect(),
    }
}
