//! The past runs of each device: opening, comparing, annotating and reporting them.

mod view;

use std::path::Path;
use std::time::Duration;

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::files::history::{self, PastRun};
use crate::files::{self, logs::Options};
use crate::present::report::{self, ReportRequest};
use crate::run::Run;
use crate::tui::job::Job;
use crate::tui::keys::{bind, on};
use crate::tui::page::{KeyTable, Next, Page, stay};
use crate::tui::widgets::form::{self, FormRow};
use crate::tui::widgets::{theme, words};
use crate::tui::workspace::{Overlay, Workspace, fresh_path};

#[derive(Default)]
pub struct HistoryPage {
    listing: Job<Vec<PastRun>>,
    runs: Vec<PastRun>,
    selected: usize,
    note: Option<Input>,
}

fn browses(page: &HistoryPage, _: &Workspace) -> bool {
    page.note.is_none()
}

fn has_run(page: &HistoryPage, workspace: &Workspace) -> bool {
    browses(page, workspace) && !page.runs.is_empty()
}

fn annotates(page: &HistoryPage, _: &Workspace) -> bool {
    page.note.is_some()
}

impl Page for HistoryPage {
    const TAB: &str = "History";

    #[rustfmt::skip]
    const KEYS: KeyTable<Self> = &[
        bind(["Enter", "open", "replay this run"], has_run, &[on(KeyCode::Enter, |p, w| p.open(w))]),
        bind(["k", "compare", "lay it behind the charts"], has_run, &[on(Char('k'), |p, w| p.compare(w))]),
        bind(["n", "note", "write a note on it, which keeps it"], has_run, &[on(Char('n'), |p, _| stay(p.note = Some(p.runs[p.selected].label.note.as_str().into())))]),
        bind(["r", "report", "write its report"], has_run, &[on(Char('r'), |p, w| stay(p.report(w)))]),
        bind(["K", "keep", "keep it for good, or let it go"], has_run, &[on(Char('K'), |p, w| stay(p.toggle_kept(w)))]),
        bind(["↑↓", "", "select a run"], has_run, &[on(KeyCode::Up, |p, _| stay(p.select(-1))), on(KeyCode::Down, |p, _| stay(p.select(1)))]),
        bind(["PgUp PgDn", "", "select by a page"], has_run, &[on(KeyCode::PageUp, |p, _| stay(p.select(-10))), on(KeyCode::PageDown, |p, _| stay(p.select(10)))]),
        bind(["Del", "", "take the run from behind the charts"], |p, w| browses(p, w) && w.overlay.is_some(), &[on(KeyCode::Delete, |_, w| stay(w.overlay = None))]),
        bind(["Esc", "close", "back to the charts"], browses, &[on(KeyCode::Esc, |_, _| Some(Next::Close))]),
        bind(["Enter", "save", "save the note"], annotates, &[on(KeyCode::Enter, |p, w| stay(p.save_note(w)))]),
        bind(["Tab", "space", "a space that does not stop"], annotates, &[on(KeyCode::Tab, |p, w| p.other_key(Char(' ').into(), w))]),
        bind(["Esc", "cancel", "leave the note as it was"], annotates, &[on(KeyCode::Esc, |p, _| stay(p.note = None))]),
    ];

    fn draw(&self, _: &Workspace, frame: &mut Frame, area: Rect) {
        view::draw(&self.runs, self.selected, self.listing.is_running(), frame, area);
    }

    fn summary(&self, _: &Workspace, width: u16) -> Vec<Line<'static>> {
        match &self.note {
            Some(note) => vec![form::line(
                &FormRow::Text("note", note, "Space stops the output; Tab does not"),
                true,
                width.into(),
            )],
            None => words::summary(
                "★ settled soonest of the good steps to its setpoint.  ● is never deleted.",
                theme::FAINT,
                false,
                width,
            ),
        }
    }

    fn advance(&mut self, _: &mut Workspace, _: Duration) -> bool {
        self.listing.take().map(|runs| self.runs = runs).is_some()
    }

    fn is_typing(&self) -> bool {
        self.note.is_some()
    }

    fn other_key(&mut self, key: KeyEvent, _: &mut Workspace) -> Option<Next> {
        stay(form::type_into(self.note.as_mut()?, key))
    }
}

fn read(path: &Path) -> Result<Run, String> {
    files::open(path, &Options::default()).map_err(|error| error.to_string())
}

impl HistoryPage {
    pub fn new() -> Self {
        Self {
            listing: Job::start("history", || {
                history::folder().map(|folder| history::list(&folder)).unwrap_or_default()
            }),
            ..Self::default()
        }
    }

    fn select(&mut self, rows: isize) {
        self.selected = self.selected.saturating_add_signed(rows).min(self.runs.len() - 1);
    }

    /// A replay closes the port, after which nothing could stop the device.
    fn open(&self, workspace: &mut Workspace) -> Option<Next> {
        let is_busy = workspace.status().is_some_and(|status| status.limits.real && status.may_be_driven());
        let past = &self.runs[self.selected];
        match if is_busy {
            Err("stop the device first, or press k to lay this run behind its charts".into())
        } else {
            read(&past.path)
        } {
            Ok(run) => Some(Next::Replay(format!("{} {}", past.label.device, view::date(past)), Box::new(run))),
            Err(why) => stay(workspace.warn(&why)),
        }
    }

    fn compare(&self, workspace: &mut Workspace) -> Option<Next> {
        let past = &self.runs[self.selected];
        let run = read(&past.path).map_err(|why| workspace.warn(&why)).ok()?;
        workspace.overlay = Some(Overlay::new(&view::date(past), &run));
        workspace.say("That run is dotted behind this one, from its last step. Press g to hide it.");
        Some(Next::Close)
    }

    fn report(&self, workspace: &mut Workspace) {
        let (past, out) = (self.runs[self.selected].clone(), fresh_path("html"));
        workspace.say("Writing the report.");
        workspace.errands.push(Job::start("report", move || {
            let command = ["loopbench", "report", &past.path.to_string_lossy(), "--out", &out.to_string_lossy()]
                .map(String::from)
                .into();
            let title = Some(past.label.note.clone()).filter(|note| !note.is_empty());
            let request = ReportRequest {
                name: format!("{} {}", past.label.device, view::date(&past)),
                title,
                command,
                ..ReportRequest::default()
            };
            report::write(&out, &read(&past.path)?, request).map_err(|error| error.to_string())?;
            Ok(format!("Saved {}", out.display()))
        }));
    }

    fn toggle_kept(&mut self, workspace: &mut Workspace) {
        let past = &mut self.runs[self.selected];
        let saved = past.toggle_kept().map_err(|error| format!("cannot save that: {error}"));
        workspace.tell(
            saved.map(|()| {
                if past.label.is_kept() { "It is kept." } else { "It goes once the history is full." }.into()
            }),
        );
    }

    /// A note that cannot be saved stays in the field.
    fn save_note(&mut self, workspace: &mut Workspace) {
        let note = self.note.as_ref().map_or("", Input::value).trim();
        match self.runs[self.selected].set_note(note) {
            Ok(()) => self.note = None,
            Err(error) => workspace.warn(&format!("cannot save the note: {error}")),
        }
    }
}
