//! The tables of keys. They drive dispatch, the footer and the help.

use crossterm::event::{KeyCode, KeyCode::Char, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Stop,
    Quit,
    Help,
    Open,
    Channels,
    Arm,
    Manual,
    Step,
    SwitchController,
    Select(isize),
    Nudge(f64),
    Type,
    Load,
    Pause,
    Speed(isize),
    Record,
    Save(&'static str),
    Freeze,
    /// By this many hundredths of the window.
    Cursor(f64),
    Jump(isize),
    Zoom(f64),
    Fit,
    Ghost,
    Diagnose,
    NextPlot,
    Mark,
    Model,
    ModelOfAll,
    NextKind,
    Scroll(isize),
    CloseFit,
    SavePlant,
    SaveFit(&'static str),
    TryModel,
    Back,
}

/// What decides which keys apply.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub replay: bool,
    pub simulated: bool,
    pub frozen: bool,
    pub armed: bool,
    /// A fit is shown, and its model is usable.
    pub fit: bool,
    pub usable: bool,
    /// A fitted model is being simulated.
    pub trial: bool,
}

impl Context {
    fn live(self) -> bool {
        !self.replay
    }

    fn has_cursor(self) -> bool {
        self.replay || self.frozen
    }

    fn has_pace(self) -> bool {
        self.replay || self.simulated
    }
}

pub struct Binding {
    pub label: &'static str,
    /// The footer's word, or empty to leave the key to the help.
    pub word: &'static str,
    pub help: &'static str,
    keys: &'static [(KeyCode, Action)],
    pub applies: fn(Context) -> bool,
}

const fn bind(
    label: &'static str,
    word: &'static str,
    help: &'static str,
    applies: fn(Context) -> bool,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, word, help, keys, applies }
}

/// The first that applies wins, and the footer shows as many as fit, in this order. `t` and `d` are kept for tuning and design.
#[rustfmt::skip]
const BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up}};
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Space", "", "stop playing", |c| c.replay, &[(Char(' '), Stop)]),
        bind("a", "arm", "arm: close the loop", |c| c.live() && !c.armed, &[(Char('a'), Arm)]),
        bind("p", "play", "play or pause", |c| c.replay, &[(Char('p'), Pause)]),
        bind("d", "diagnose", "symptoms, and the law that ran", |c| c.replay, &[(Char('d'), Diagnose)]),
        bind("f", "resume", "follow the newest data", |c| c.frozen, &[(Char('f'), Freeze), (Esc, Freeze)]),
        bind("F", "fit model", "fit a model to what is in view", Context::has_cursor, &[(Char('F'), Model)]),
        bind("←→", "cursor", "move the cursor", Context::has_cursor, &[(Left, Cursor(-1.0)), (Right, Cursor(1.0))]),
        bind("k", "mark", "mark an end of a stretch to fit", Context::has_cursor, &[(Char('k'), Mark)]),
        bind("PgUp PgDn", "", "move it by half a chart", Context::has_cursor, &[(PageUp, Cursor(-50.0)), (PageDown, Cursor(50.0))]),
        bind("Home End", "", "to the start, the end", Context::has_cursor, &[(Home, Cursor(f64::MIN)), (End, Cursor(f64::MAX))]),
        bind("z x", "zoom", "zoom in, out", Context::has_cursor, &[(Char('z'), Zoom(0.5)), (Char('x'), Zoom(2.0))]),
        bind("n b", "steps", "next step, previous step", Context::has_cursor, &[(Char('n'), Jump(1)), (Char('b'), Jump(-1))]),
        bind("s", "step", "step, and back next time", |c| c.live() && c.armed, &[(Char('s'), Step)]),
        bind("u", "back", "back to the model's source", |c| c.trial, &[(Char('u'), Back)]),
        bind("↑↓", "select", "select a value", Context::live, &[(Up, Select(-1)), (Down, Select(1))]),
        bind("←→", "nudge", "nudge it down, up", |c| !c.has_cursor(), &[(Left, Nudge(-1.0)), (Right, Nudge(1.0))]),
        bind("F", "fit model", "fit a model to what is in view", |c| !c.has_cursor(), &[(Char('F'), Model)]),
        bind("o", "open", "open a port, profile or plant", Context::live, &[(Char('o'), Open)]),
        bind("Enter", "type", "type it (or just start typing)", Context::live, &[(Enter, Type)]),
        bind("c", "PID/ADRC", "switch between PID and ADRC", Context::live, &[(Char('c'), SwitchController)]),
        bind("m", "manual", "take over by hand, hand back", Context::live, &[(Char('m'), Manual)]),
        bind("i", "channels", "say which column is which", |c| c.live() && !c.simulated && !c.armed, &[(Char('i'), Channels)]),
        bind("l", "load", "add or remove a load", |c| c.simulated, &[(Char('l'), Load)]),
        bind("p", "pause", "pause the simulation", |c| c.simulated, &[(Char('p'), Pause)]),
        bind("[ ]", "speed", "slower, faster", Context::has_pace, &[(Char('['), Speed(-1)), (Char(']'), Speed(1))]),
        bind("f", "freeze", "freeze the chart, with a cursor", |c| !c.has_cursor(), &[(Char('f'), Freeze)]),
        bind("r", "record", "start or end a recording", Context::live, &[(Char('r'), Record)]),
        bind("z x", "zoom", "zoom in, out", |c| !c.has_cursor(), &[(Char('z'), Zoom(0.5)), (Char('x'), Zoom(2.0))]),
        bind("w", "whole", "whole run, or the current step", |_| true, &[(Char('w'), Fit)]),
        bind("v", "plots", "next plot: output, fhat, terms", |_| true, &[(Char('v'), NextPlot)]),
        bind("g", "ghost", "show or hide the previous step", |_| true, &[(Char('g'), Ghost)]),
        bind("e E", "save", "save the chart as PNG, SVG", |_| true, &[(Char('e'), Save("png")), (Char('E'), Save("svg"))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

/// Those of the fit's page. A key with no word still answers, to say why it cannot be used.
#[rustfmt::skip]
const FIT_BINDINGS: &[Binding] = {
    use {Action::*, KeyCode::{Down, Enter, Esc, Tab, Up}};
    const SAVE: &[(KeyCode, Action)] = &[(Char('e'), SaveFit("png")), (Char('E'), SaveFit("svg"))];
    &[
        bind("Space", "stop", "stop the output, at any time", Context::live, &[(Char(' '), Stop)]),
        bind("Esc", "close", "close, or cancel the fit", |_| true, &[(Esc, CloseFit)]),
        bind("Enter", "simulate", "try gains on the model", |c| c.usable, &[(Enter, TryModel)]),
        bind("Enter", "", "(needs a usable model)", |c| !c.usable, &[(Enter, TryModel)]),
        bind("Tab", "kind", "fit the next kind of model", |_| true, &[(Tab, NextKind)]),
        bind("s", "save", "save it as a plant file", |c| c.usable, &[(Char('s'), SavePlant)]),
        bind("s", "", "(needs a usable model)", |c| !c.usable, &[(Char('s'), SavePlant)]),
        bind("e E", "picture", "save the chart as PNG, SVG", |c| c.usable, SAVE),
        bind("e E", "", "(needs a usable model)", |c| !c.usable, SAVE),
        bind("w", "whole run", "fit the whole run", |_| true, &[(Char('w'), ModelOfAll)]),
        bind("↑↓", "", "scroll the verdict", |_| true, &[(Up, Scroll(-1)), (Down, Scroll(1))]),
        bind("?", "help", "this list", |_| true, &[(Char('?'), Help)]),
        bind("q", "quit", "stop and quit (also Ctrl-C)", |_| true, &[(Char('q'), Quit)]),
    ]
};

/// The keys of the page that is shown.
pub fn table(context: Context) -> &'static [Binding] {
    if context.fit { FIT_BINDINGS } else { BINDINGS }
}

/// The keys that work on every screen and in every dialog, whatever Shift or Caps Lock say.
pub fn urgent(key: KeyEvent) -> Option<Action> {
    match key.code {
        Char(' ') => Some(Action::Stop),
        Char('c' | 'C') if key.modifiers.contains(KeyModifiers::CONTROL) => Some(Action::Quit),
        Char('q' | 'Q') => Some(Action::Quit),
        _ => None,
    }
}

pub fn action(key: KeyEvent, context: Context) -> Option<Action> {
    let chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    let keys = applying(context).flat_map(|binding| binding.keys);
    keys.filter(|_| !chord).find(|(code, _)| *code == key.code).map(|(_, action)| *action)
}

pub fn applying(context: Context) -> impl Iterator<Item = &'static Binding> {
    table(context).iter().filter(move |binding| (binding.applies)(context))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings_at_once() {
        let live = (0..64).map(|n| Context {
            replay: false,
            simulated: n & 1 > 0,
            frozen: n & 2 > 0,
            armed: n & 4 > 0,
            fit: n & 8 > 0,
            usable: n & 16 > 0,
            trial: n & 32 > 0,
        });
        for context in live.chain([Context { replay: true, ..Context::default() }]) {
            for (code, meant) in applying(context).flat_map(|binding| binding.keys) {
                assert_eq!(action((*code).into(), context), Some(*meant), "{code} in {context:?}");
            }
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        for Binding { label, .. } in BINDINGS.iter().chain(FIT_BINDINGS) {
            assert!(include_str!("../../docs/screen.md").contains(&format!("`{label}`")), "{label}");
        }
    }
}
