//! A replay's diagnoses, and the control law that produced it.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::Line;

use super::{Dialog, draw_box, text_width};
use crate::analysis::diagnosis::{self, Findings};
use crate::tui::app::{App, Source};
use crate::tui::{theme, words};

const JOB: &str = "diagnose";

#[derive(Default)]
struct Shown {
    /// The first line in view. Drawing keeps it within the text.
    top: Cell<usize>,
}

impl App {
    pub(in crate::tui) fn diagnose(&mut self) {
        let Source::Replay(replay) = &self.source else { return };
        self.dialog = Some(Box::new(Shown::default()));
        if replay.findings.is_none() && !self.jobs.is_running(JOB) {
            self.examine(|_| {});
        }
    }

    /// Works out a replay's findings, and `then` goes on.
    pub(in crate::tui) fn examine(&mut self, then: fn(&mut Self)) {
        let Source::Replay(replay) = &self.source else { return };
        let samples = self.store.samples(self.store.rows(), usize::MAX);
        let (breaks_s, gains) = (replay.breaks_s.clone(), replay.gains.clone());
        self.jobs.start(JOB, move || {
            let row = |&time_s: &f64| samples.partition_point(|sample| sample.time_s < time_s);
            let findings = diagnosis::examine_run(&samples, &breaks_s.iter().map(row).collect::<Vec<_>>(), &gains);
            move |app: &mut App| {
                if let Source::Replay(replay) = &mut app.source {
                    replay.findings = Some(findings);
                    then(app);
                }
            }
        });
    }
}

fn findings(app: &App) -> Option<&Findings> {
    match &app.source {
        Source::Replay(replay) => replay.findings.as_ref(),
        Source::Live(_) => None,
    }
}

fn lines(findings: &Findings, width: u16) -> Vec<Line<'static>> {
    let mut texts = match &findings.controller {
        Some(law) => {
            let sentences = law.sentences().into_iter().map(|sentence| (sentence, theme::PLAIN));
            [("The law that ran".into(), theme::STRONG)].into_iter().chain(sentences).collect()
        }
        None => vec![(diagnosis::NO_LAW.to_string(), theme::PLAIN)],
    };
    for (number, found) in (1..).zip(&findings.diagnoses) {
        texts.extend([
            (String::new(), theme::PLAIN),
            (format!("{number}  {}", found.heading()), theme::CAUTION),
            (found.evidence.clone(), theme::PLAIN),
            (found.remedy.clone(), theme::GOOD),
        ]);
    }
    if findings.diagnoses.is_empty() {
        texts.extend([(String::new(), theme::PLAIN), (diagnosis::NO_SYMPTOM.into(), theme::GOOD)]);
    }
    let wrapped = |(text, style): (String, _)| match text.is_empty() {
        true => vec![Line::default()],
        false => words::paragraph(&text, style, width),
    };
    texts.into_iter().flat_map(wrapped).collect()
}

impl Dialog for Shown {
    fn draw(&self, app: &App, frame: &mut Frame) {
        let (width, height) = (text_width(frame, 96), usize::from(frame.area().height.saturating_sub(4)));
        let all = findings(app).map_or_else(|| vec!["Reading the log…".into()], |findings| lines(findings, width));
        let hidden = all.len().saturating_sub(height);
        self.top.set(self.top.get().min(hidden));
        let title = if self.top.get() < hidden { "Diagnosis (↓ for more)" } else { "Diagnosis" };
        draw_box(frame, title, theme::KEY, width, all.into_iter().skip(self.top.get()).take(height).collect());
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("1-9", "go to a symptom"), ("↑↓", "scroll"), ("Esc", "close")]
    }

    fn key(&mut self, key: KeyEvent, app: &mut App) -> bool {
        match key.code {
            KeyCode::Up => self.top.set(self.top.get().saturating_sub(1)),
            KeyCode::Down => self.top.set(self.top.get() + 1),
            KeyCode::Char(digit @ '1'..='9') => {
                let chosen = findings(app).and_then(|findings| findings.diagnoses.get(digit as usize - '1' as usize));
                let Some(time_s) = chosen.map(|found| found.from_s) else { return true };
                app.seek(time_s);
                return false;
            }
            _ => return false,
        }
        true
    }
}
