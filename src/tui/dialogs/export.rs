//! Gains as text to paste into a firmware.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::{Line, Span};

use super::form::turn;
use super::{Dialog, draw_box, text_width};
use crate::control::Gains;
use crate::design::export::{self, Context, Exported, Target};
use crate::design::{self, ControllerKind, DesignSpec, Problem};
use crate::text::{number, printable, round_to};
use crate::tui::app::{App, fresh_path};
use crate::tui::{theme, words};

const MOST_ROWS: u16 = 30;

pub struct Export {
    /// Those of the loop here, or those that were designed for a target.
    given: Candidate,
    /// Designed again for a target.
    redesigned: Option<Candidate>,
    /// The loop here, if there is a model of it.
    problem: Option<Problem>,
    context: Context,
    target: Target,
    /// What the model says of the gains on this target.
    outlook: Option<String>,
    /// What else to know, whatever the target.
    cautions: Vec<String>,
    /// The first line in view. Drawing keeps it within the text.
    scroll: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Candidate {
    gains: Gains,
    meant_for: Option<Target>,
}

impl App {
    /// Of the chosen design, the result on the screen, or else the present gains.
    pub(in crate::tui) fn open_export(&mut self) {
        let (gains, meant_for) = match self.draft.as_ref().map(|draft| draft.spec.to.filter(|_| draft.chosen == 1)) {
            Some(to) => (self.chosen_design().map(|design| design.gains), to),
            None if self.verified_gains().is_some() => (self.verified_gains(), self.spec.to),
            None => (self.gains(), None),
        };
        let Some(gains) = gains else {
            return if self.draft.is_none() {
                self.warn("there are no gains to export yet")
            };
        };
        let rig = self.rig();
        let model = self.model.as_ref().or(self.live().and_then(|live| live.plant.as_ref()));
        let drafted = self.draft.as_ref().map(|draft| (*draft.problem).clone());
        let problem = drafted.or_else(|| model.map(|model| self.problem(model)));
        let period_s = Some(round_to(rig.period_s, 3)).filter(|period_s| *period_s > 0.0);
        let bare = Context { period_s, limits: rig.limits, units: self.units().clone(), name: None };
        let context = problem.as_ref().map_or(bare, |problem| problem.context(self.units()));
        let target = meant_for.or(Target::running(gains.pid().map(|_| &rig.law), period_s)).unwrap_or(Target::C);
        let is_guessed = context.limits.span().is_finite() && !rig.limits.span().is_finite();
        let guessed = is_guessed.then(|| {
            let [min, max] = [context.limits.min, context.limits.max].map(number);
            format!("The output's range, {min} to {max}, is only what the data used. Put in your own.")
        });
        let mut dialog = Export {
            given: Candidate { gains, meant_for },
            redesigned: None,
            problem,
            context,
            target,
            outlook: None,
            cautions: guessed.into_iter().collect(),
            scroll: Cell::new(0),
        };
        dialog.refresh(self);
        self.dialog = Some(Box::new(dialog));
    }
}

impl Export {
    fn candidate(&self) -> Candidate {
        self.redesigned.filter(|candidate| candidate.meant_for == Some(self.target)).unwrap_or(self.given)
    }

    fn on_target(&self) -> Option<Problem> {
        self.problem.as_ref()?.on_target(self.target).ok()
    }

    fn render(&self) -> Result<Exported, String> {
        let context = self.on_target().map_or(self.context.clone(), |problem| problem.context(&self.context.units));
        let gains = self.candidate().gains;
        if let (Some(pid), Some(_)) = (gains.pid(), &self.problem)
            && let Some(lacks) = export::lacking(self.target, pid, context.period_s)
        {
            return Err(format!("{} cannot run {lacks}. Press r to design for it", self.target));
        }
        let mut exported = export::render(self.target, gains, &context).map_err(|error| error.to_string())?;
        exported.warnings.splice(..0, self.outlook.iter().chain(&self.cautions).cloned());
        Ok(exported)
    }

    /// What to expect on the target, unless that is what the gains were seen or predicted to do.
    fn foresee(&self) -> Option<String> {
        let (Candidate { gains, meant_for }, there) = (self.candidate(), self.on_target()?);
        if gains == self.given.gains
            && meant_for.map_or(there.law == self.problem.as_ref()?.law, |to| to == self.target)
        {
            return None;
        }
        let design = design::assess(&there, export::as_run(self.target, gains, there.period_s).ok()?);
        let outcome = match design.predicted.overshoot.filter(|_| design.margins.stable) {
            Some(percent) => format!("overshoots by {percent:.0} %, with Ms {:.2}", design.margins.ms),
            None => "is UNSTABLE".into(),
        };
        Some(match meant_for == Some(self.target) {
            true => format!("Designed for {}, and not measured. The model {outcome}.", self.target),
            false => format!("In {} the model {outcome}. Press r to design for it.", self.target),
        })
    }

    fn redesign(&mut self, app: &mut App) {
        let Some(problem) = &self.problem else {
            return app.warn("a design needs a model: tune, or fit one");
        };
        let spec = app.draft.as_ref().map_or(app.spec, |draft| draft.spec);
        let spec = DesignSpec { to: Some(self.target), ..spec };
        let spec =
            if spec.conflict().is_some() { DesignSpec { controller: ControllerKind::Pid, ..spec } } else { spec };
        let there = problem.on_target(self.target).map_err(|why| why.to_string());
        match there.and_then(|there| design::design(&there, &spec).map_err(|why| why.to_string())) {
            Ok(design) => {
                self.redesigned = Some(Candidate { gains: design.gains, meant_for: spec.to });
                self.refresh(app);
            }
            Err(why) => app.warn(&why),
        }
    }

    fn refresh(&mut self, app: &mut App) {
        self.outlook = self.foresee();
        self.render().into_iter().for_each(|exported| app.keep_export(exported));
    }

    fn save(&self) -> Result<String, String> {
        let path = fresh_path(if self.target == Target::C { "c" } else { "txt" });
        crate::files::recording::write_new(&path, self.render()?.text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(format!("Saved {}. It is also printed when you quit.", path.display()))
    }

    fn text(&self, width: u16) -> Vec<Line<'static>> {
        let warning = |text: &str| words::wrap(Span::styled("! ", theme::CAUTION), text, theme::CAUTION, width);
        let Exported { text, warnings, .. } = match self.render() {
            Ok(exported) => exported,
            Err(why) => return warning(&words::sentence(&why)),
        };
        let code = text.lines().flat_map(|line| {
            let indent = " ".repeat(line.len() - line.trim_start().len());
            words::wrap(Span::raw(indent), &printable(line), theme::STRONG, width)
        });
        let gap = (!warnings.is_empty()).then(Line::default);
        warnings.iter().flat_map(|text| warning(text)).chain(gap).chain(code).collect()
    }
}

impl Dialog for Export {
    fn draw(&self, _: &App, frame: &mut Frame) {
        let width = text_width(frame, 104);
        let room = usize::from(frame.area().height.saturating_sub(9).clamp(1, MOST_ROWS));
        let text = self.text(width);
        let first = self.scroll.get().min(text.len().saturating_sub(room));
        self.scroll.set(first);
        let place = Target::ALL.iter().position(|target| *target == self.target).unwrap_or(0) + 1;
        let more = if first + room < text.len() { "↓ more. " } else { "" };
        let mut lines = vec![
            Line::from(vec![
                Span::styled(format!("‹ {} ›", self.target), theme::KEY),
                Span::styled(format!("  {place} of {}", Target::ALL.len()), theme::FAINT),
            ]),
            Line::styled("─".repeat(width.into()), theme::RULE),
        ];
        // The box keeps its height from one target to the next.
        lines.extend(text.into_iter().skip(first).chain(std::iter::repeat(Line::default())).take(room));
        lines.push(Line::styled(
            format!("{more}The last export is printed when you quit, ready to copy."),
            theme::FAINT,
        ));
        draw_box(frame, "Export", theme::KEY, width, lines);
    }

    fn hints(&self) -> Vec<(&'static str, &'static str)> {
        vec![("←→", "target"), ("↑↓", "scroll"), ("s", "save to a file"), ("Esc", "close")]
    }

    fn can_drive(&self) -> bool {
        false
    }

    fn key(&mut self, key: KeyEvent, app: &mut App) -> bool {
        match key.code {
            KeyCode::Esc => return false,
            KeyCode::Char('s') | KeyCode::Enter => {
                match self.save() {
                    Ok(saved) => app.say(&saved),
                    Err(why) => app.warn(&why),
                }
                return false;
            }
            KeyCode::Char('r') => self.redesign(app),
            KeyCode::Up => self.scroll.set(self.scroll.get().saturating_sub(1)),
            KeyCode::Down => self.scroll.set(self.scroll.get() + 1),
            KeyCode::Left | KeyCode::Right => {
                (self.target, self.scroll) = (turn(&Target::ALL, &self.target, key), Cell::new(0));
                self.refresh(app);
            }
            _ => {}
        }
        true
    }
}
