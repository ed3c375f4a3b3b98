//! A replay's diagnoses, and the control law that produced it.

use std::cell::Cell;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::Line;

use crate::analysis::diagnosis::Findings;
use crate::present::wording;
use crate::run::Run;
use crate::tui::job::Job;
use crate::tui::page::{Dialog, Next};
use crate::tui::widgets::popup::{draw_box, text_width};
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::Workspace;

pub struct Diagnoses {
    run: Arc<Run>,
    /// The first line in view. Drawing keeps it within the text.
    top: Cell<usize>,
}

impl Diagnoses {
    pub fn open(workspace: &mut Workspace) -> Option<Next> {
        let (run, shared) = (workspace.run(), workspace.run());
        workspace.errands.push(Job::start("diagnose", move || {
            Ok(format!("Symptoms found: {}.", shared.appraisal().diagnoses.len()))
        }));
        Next::show(Self { run, top: Cell::new(0) })
    }
}

fn lines(run: &Run, findings: &Findings, width: u16) -> Vec<Line<'static>> {
    let (heading, sentences) = wording::law(findings);
    let mut texts: Vec<_> = [(heading.into(), theme::STRONG)]
        .into_iter()
        .chain(sentences.into_iter().map(|text| (text, theme::PLAIN)))
        .collect();
    for (number, found) in (1..).zip(&findings.diagnoses) {
        texts.extend([
            (String::new(), theme::PLAIN),
            (format!("{number}  {}", found.heading(|time_s| run.time_name(time_s))), theme::CAUTION),
            (found.evidence.clone(), theme::PLAIN),
            (found.remedy.clone(), theme::GOOD),
        ]);
    }
    if findings.diagnoses.is_empty() {
        texts.extend([(String::new(), theme::PLAIN), (wording::NO_SYMPTOM.into(), theme::GOOD)]);
    }
    if let Some(health) = &findings.health {
        texts.extend([(String::new(), theme::PLAIN), ("Health".into(), theme::STRONG)]);
        let rows = wording::health_rows(health, &run.units);
        texts.extend(rows.into_iter().map(|row| (format!("{}: {row}", row.name), theme::PLAIN)));
    }
    let wrapped = |(text, style): (String, _)| match text.is_empty() {
        true => vec![Line::default()],
        false => words::paragraph(&text, style, width),
    };
    texts.into_iter().flat_map(wrapped).collect()
}

impl Dialog for Diagnoses {
    fn draw(&self, _: &Workspace, frame: &mut Frame) {
        let (width, height) = (text_width(frame, 96), usize::from(frame.area().height.saturating_sub(4)));
        let all = self
            .run
            .appraisal_if_ready()
            .map_or_else(|| vec!["Reading the log…".into()], |findings| lines(&self.run, findings, width));
        let hidden = all.len().saturating_sub(height);
        self.top.set(self.top.get().min(hidden));
        let title = if self.top.get() < hidden { "Diagnosis (↓ for more)" } else { "Diagnosis" };
        draw_box(frame, title, theme::KEY, width, all.into_iter().skip(self.top.get()).take(height).collect());
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("1-9", "go to a symptom"), ("↑↓", "scroll"), ("Esc", "close")]
    }

    fn key(&mut self, key: KeyEvent, workspace: &mut Workspace) -> Option<Next> {
        match key.code {
            KeyCode::Up => self.top.set(self.top.get().saturating_sub(1)),
            KeyCode::Down => self.top.set(self.top.get() + 1),
            KeyCode::Char(digit @ '1'..='9') => {
                let chosen = self
                    .run
                    .appraisal_if_ready()
                    .and_then(|findings| findings.diagnoses.get(digit as usize - '1' as usize));
                workspace.seek(chosen?.from_s);
                return Some(Next::Close);
            }
            _ => return Some(Next::Close),
        }
        None
    }
}
