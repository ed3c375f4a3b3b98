//! A run as a page or a picture, to keep or send. See docs/guides/report.md.
//!
//! `study` gathers what is known of the run. `verdict`, `steps`, `loads`, `charts`, `gains`, `frequency` and `findings` word it as
//! a `document`, which `page` sets as HTML and `sheet` as SVG or PNG.

mod charts;
mod document;
mod findings;
mod frequency;
mod gains;
mod loads;
mod page;
mod sheet;
mod steps;
mod study;
mod verdict;

use std::io;
use std::path::Path;

use serde::Serialize;

pub use study::ReportRequest;

use crate::files::{self, FileError};
use crate::present::picture::canvas::Sketch;
use crate::run::Run;
use crate::text::harmless;
use document::Document;
use study::Study;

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
pub struct ReportContents {
    pub format: Format,
    pub verdict: String,
    pub sections: Vec<&'static str>,
    /// Null unless a trace says.
    pub simulated: Option<bool>,
    pub rows: usize,
    pub warnings: Vec<String>,
}

/// Writes a report to a new file, in the format that its extension names. It fits a model, which can take seconds.
pub fn write(path: &Path, run: &Run, request: ReportRequest) -> Result<ReportContents, ReportError> {
    let format = Format::of(path)?;
    let study = Study::of(run, request);
    let mut document = compose(&study);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => FileError::Exists(path.into()),
        _ => FileError::Create(path.into(), error),
    };
    if format == Format::Html {
        files::write_new(path, page::html(&document).map_err(failed)?.as_bytes())?;
    } else {
        document.sections.retain(sheet::shows);
        sheet::Sheet::of(&document).save(path).map_err(failed)?;
    }
    Ok(ReportContents {
        format,
        verdict: harmless(&document.verdict.headline),
        sections: document.sections.iter().map(|section| section.id).collect(),
        simulated: run.connection().and_then(|connection| connection.simulated),
        rows: run.rows,
        warnings: run.all_warnings(),
    })
}

fn compose(study: &Study) -> Document {
    let comparison = steps::BeforeAndAfter::of(study);
    let sections = [
        comparison.section(study),
        charts::tracking(study),
        loads::loads(study),
        loads::hold(study),
        loads::health(study),
        gains::in_force(study),
        gains::margins(study),
        charts::run(study),
        findings::diagnoses(study),
        charts::model(study),
        frequency::measured(study),
        frequency::of_loop(study),
        frequency::spectra(study),
        gains::proposed(study, &comparison),
        findings::rounds(study),
        findings::events(study),
        findings::reading(study),
        findings::commands(study),
    ];
    Document {
        title: study.request.title.clone().unwrap_or_else(|| study.request.name.clone()),
        facts: verdict::facts(study),
        verdict: verdict::of(study, &comparison),
        sections: sections.into_iter().filter(|section| !section.blocks.is_empty()).collect(),
    }
}
