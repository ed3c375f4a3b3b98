//! Gains as text to paste into a firmware.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::text::{Line, Span};

use super::form::turn;
use super::{Dialog, draw_box, text_width};
use crate::control::{Gains, Law, PidGains};
use crate::design::{self, Problem};
use crate::export::{self, Context, Exported, Target};
use crate::text::{number, printable};
use crate::tui::app::{App, fresh_path};
use crate::tui::{theme, words};

const MOST_ROWS: u16 = 30;

pub struct Export {
    gains: Gains,
    context: Context,
    target: Target,
    /// The loop with no setpoint weight, if there is a model, and the gains' overshoot there in percent.
    unweighted: Option<(Problem, f64)>,
    /// What else to know, whatever the target.
    cautions: Vec<String>,
    /// The first line in view. Drawing keeps it within the text.
    scroll: Cell<usize>,
}

impl App {
    /// Of the chosen design, the result on the screen, or else the present gains.
    pub(in crate::tui) fn open_export(&mut self) {
        let gains = match self.draft {
            Some(_) => self.chosen_design().map(|design| design.gains),
            None => self.verified_gains().or(self.gains()).or_else(|| {
                self.warn("there are no gains to export yet");
                None
            }),
        };
        let Some(gains) = gains else { return };
        let rig = self.rig();
        let context = Context {
            period_s: Some(crate::text::round_to(rig.period_s, 3)).filter(|period_s| *period_s > 0.0),
            limits: self.draft.as_ref().map_or(rig.limits, |draft| draft.problem.limits),
            units: self.units().clone(),
        };
        let target = if gains.adrc().is_some() { Target::C } else { Target::ALL[0] };
        let unweighted = self.model.as_ref().or(self.live().and_then(|live| live.plant.as_ref())).and_then(|model| {
            let problem = self.draft.as_ref().map_or_else(|| self.problem(model), |draft| (*draft.problem).clone());
            let problem = Problem { law: Law { weighted: false, ..problem.law }, ..problem };
            let plain = Gains::Pid(PidGains { b: 1.0, ..gains.pid().filter(|pid| pid.b != 1.0)? });
            design::assess(&problem, plain)
                .predicted
                .overshoot
                .filter(|&percent| percent > 1.0)
                .map(|percent| (problem, percent))
        });
        let is_guessed = context.limits.span().is_finite() && !rig.limits.span().is_finite();
        let guessed = is_guessed.then(|| {
            let [min, max] = [context.limits.min, context.limits.max].map(number);
            format!("The output's range, {min} to {max}, is only what the data used. Put in your own.")
        });
        let dialog = Export {
            gains,
            context,
            target,
            unweighted,
            cautions: guessed.into_iter().collect(),
            scroll: Cell::new(0),
        };
        dialog.keep(self);
        self.dialog = Some(Box::new(dialog));
    }
}

impl Export {
    fn render(&self) -> Result<Exported, String> {
        let mut exported = export::render(self.target, self.gains, &self.context).map_err(|error| error.to_string())?;
        exported.warnings.splice(..0, self.cautions.iter().cloned());
        Ok(exported)
    }

    fn redesign(&mut self, app: &mut App) {
        let drops_weight = self.render().is_ok_and(|exported| exported.drops_weight);
        let Some((problem, _)) = self.unweighted.as_ref().filter(|_| drops_weight) else { return };
        match design::design(problem, &app.draft.as_ref().map_or(app.wish, |draft| draft.wish)) {
            Ok(design) => {
                (self.gains, self.unweighted) = (design.gains, None);
                let percent = design.predicted.overshoot.unwrap_or(0.0);
                self.cautions.push(format!(
                    "Designed again for b = 1, and not measured. The model overshoots by {percent:.0} %."
                ));
                self.keep(app);
            }
            Err(why) => app.warn(&why.to_string()),
        }
    }

    fn keep(&self, app: &mut App) {
        self.render().into_iter().for_each(|exported| app.keep_export(exported));
    }

    fn save(&self) -> Result<String, String> {
        let path = fresh_path(if self.target == Target::C { "c" } else { "txt" });
        crate::record::write_new(&path, self.render()?.text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(format!("Saved {}. It is also printed when you quit.", path.display()))
    }

    fn text(&self, width: u16) -> Vec<Line<'static>> {
        let warning = |text: &str| words::wrap(Span::styled("! ", theme::CAUTION), text, theme::CAUTION, width);
        let Exported { text, mut warnings, drops_weight, .. } = match self.render() {
            Ok(exported) => exported,
            Err(why) => return warning(&words::sentence(&why)),
        };
        let offer = |percent| format!("With b = 1 the model overshoots by {percent:.0} %. Press r to design for that.");
        warnings.splice(..0, self.unweighted.as_ref().filter(|_| drops_weight).map(|(_, percent)| offer(percent)));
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
                self.keep(app);
            }
            _ => {}
        }
        true
    }
}
