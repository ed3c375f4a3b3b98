//! Draws the manual's pictures from the real screen: `cargo test --test screen -- --ignored`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, Instant};

use super::{BINARY, Terminal};

const SIZE: (u16, u16) = (108, 34);
const CELL_PX: (u16, u16) = (8, 16);
const PAPER: &str = "#16181d";
const COLOURS: [&str; 9] =
    ["#16181d", "#f2777a", "#8fd19e", "#f0c674", "#81a2be", "#cf9fe0", "#6fd3e0", "#d8dbe0", "#5c6370"];
const FRAME_S: f64 = 0.6;

fn open(words: &str) -> Terminal {
    let terminal =
        Terminal::sized(SIZE, tempfile::tempdir().unwrap(), &words.split_whitespace().collect::<Vec<_>>(), "");
    terminal.see("Response");
    terminal
}

fn colour(cell: &vt100::Cell) -> &'static str {
    match cell.fgcolor() {
        vt100::Color::Idx(index @ 0..9) => COLOURS[usize::from(index)],
        _ if cell.dim() => "#8b919c",
        _ => COLOURS[7],
    }
}

/// The screen as it is. Braille is drawn as dots, since few fonts have it.
fn shot(terminal: &Terminal) -> String {
    let (screen, mut svg, mut dots) =
        (terminal.parser.lock().unwrap().screen().clone(), String::new(), BTreeMap::<_, String>::new());
    let braille = |cell: &vt100::Cell| {
        cell.contents().chars().next().map(u32::from).filter(|code| (0x2800..0x2900).contains(code))
    };
    for row in 0..SIZE.1 {
        let cells: Vec<_> = (0..SIZE.0).map(|column| (column * CELL_PX.0, screen.cell(row, column).unwrap())).collect();
        let (y, style) =
            (row * CELL_PX.1, |cell: &vt100::Cell| (colour(cell), cell.inverse(), braille(cell).is_some()));
        for run in cells.chunk_by(|a, b| style(a.1) == style(b.1)) {
            let ((x, first), width) = (run[0], run.len() as u16 * CELL_PX.0);
            for (x, code) in run.iter().filter_map(|(x, cell)| Some((x, braille(cell)?))) {
                let places = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)].into_iter().enumerate();
                for (_, (across, down)) in places.filter(|(bit, _)| code >> bit & 1 == 1) {
                    write!(dots.entry(colour(first)).or_default(), "M{} {}h.1", x + 2 + 4 * across, y + 2 + 4 * down)
                        .unwrap();
                }
            }
            if first.inverse() {
                write!(
                    svg,
                    r#"<rect x="{x}" y="{y}" width="{width}" height="{}" fill="{}"/>"#,
                    CELL_PX.1,
                    colour(first)
                )
                .unwrap();
            }
            let text: String =
                run.iter().map(|(_, cell)| if cell.has_contents() { cell.contents() } else { " " }).collect();
            if braille(first).is_none() && !text.trim().is_empty() {
                let (text, fill) = (
                    text.replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}"),
                    if first.inverse() { PAPER } else { colour(first) },
                );
                write!(svg, r#"<text x="{x}" y="{}" textLength="{width}" fill="{fill}">{text}</text>"#, y + 12)
                    .unwrap();
            }
        }
    }
    dots.into_iter().fold(svg, |svg, (colour, path)| format!(r#"{svg}<path stroke="{colour}" d="{path}"/>"#))
}

/// Each frame comes with its seconds. A viewer that does not animate shows the last.
fn save(name: &str, frames: &[(String, f64)]) {
    let (whole_s, mut at_s, mut body) = (frames.iter().map(|frame| frame.1).sum::<f64>(), 0.0, String::new());
    for (index, (frame, length_s)) in frames.iter().enumerate() {
        let (from, to, display) =
            (at_s / whole_s, (at_s + length_s) / whole_s, if index + 1 == frames.len() { "inline" } else { "none" });
        let timing = format!(
            r#"<animate attributeName="display" values="none;inline;none" keyTimes="0;{from:.4};{to:.4}" dur="{whole_s:.1}s" repeatCount="indefinite"/>"#
        );
        writeln!(body, r#"<g display="{display}">{}{frame}</g>"#, if frames.len() > 1 { &timing } else { "" }).unwrap();
        at_s += length_s;
    }
    let (width, height) = (SIZE.0 * CELL_PX.0 + 16, SIZE.1 * CELL_PX.1 + 16);
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="13.29" stroke-width="2.6" stroke-linecap="round">
<rect width="{width}" height="{height}" rx="6" fill="{PAPER}"/><g transform="translate(8 8)">
{body}</g></svg>
"#
    );
    std::fs::write(format!("{}/docs/pictures/{name}.svg", env!("CARGO_MANIFEST_DIR")), svg).unwrap();
}

fn after(seconds: f64, terminal: &Terminal) -> String {
    std::thread::sleep(Duration::from_secs_f64(seconds));
    shot(terminal)
}

fn picture(name: &str, terminal: &Terminal) {
    save(name, &[(after(0.5, terminal), 1.0)]);
}

fn tune(terminal: &mut Terminal) -> Vec<(String, f64)> {
    terminal.press("t", "Enter");
    let (mut frames, began) = (vec![(after(0.3, terminal), 2.5)], Instant::now());
    terminal.press("\r", "so far");
    while !terminal.parser.lock().unwrap().screen().contents().contains("✓ verified") {
        assert!(began.elapsed().as_secs() < 120, "the tuning did not end DONE");
        frames.push((after(FRAME_S, terminal), FRAME_S));
    }
    frames.push((after(0.3, terminal), 6.0));
    frames
}

#[test]
#[ignore = "it rewrites docs/pictures"]
fn a_tune() {
    let mut terminal = open("");
    terminal.press("]]", "y hold");
    terminal.press("ll", "load -");
    terminal.press("[[", "×20");
    after(3.0, &terminal);
    picture("charts", &terminal);

    let mut terminal = open("--plant hotplate");
    let first = (after(0.1, &terminal), 2.0);
    save("tune", &[vec![first], tune(&mut terminal)].concat());
}

#[test]
#[ignore = "it rewrites docs/pictures"]
fn a_heater() {
    let program = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&program, "time_s,setpoint\n0,25\n30,25\n240,150\n330,175\n450,215\n480,215\n").unwrap();
    let terminal = open(&format!("--plant hotplate --program {}", program.path().display()));
    save("program", &[(after(3.6, &terminal), 1.0)]);
}

#[test]
#[ignore = "it rewrites docs/pictures"]
fn a_motor() {
    let mut terminal = open("--plant arm");
    terminal.press(" ", "DISARMED");
    after(2.0, &terminal);
    tune(&mut terminal);
    picture("motor-tuned", &terminal);
    terminal.press("\x1b[17~", "Margins");
    terminal.press("s", "");
    terminal.wait_for(Duration::from_secs(90), "a sweep", |screen| screen.contents().contains("Coherence"));
    terminal.press("v", "Sensitivity");
    picture("bode", &terminal);
}

#[test]
#[ignore = "it rewrites docs/pictures"]
fn a_log() {
    let folder = tempfile::tempdir().unwrap();
    let words = "sim --plant heater --p 6 --i 0.6 --d 0 --out run.csv".split(' ');
    assert!(
        std::process::Command::new(BINARY).args(words).current_dir(folder.path()).output().unwrap().status.success()
    );
    let mut terminal = Terminal::sized(SIZE, folder, &["replay", "run.csv"], "");
    terminal.see("Round 1");
    terminal.press(" ", "paused");
    picture("replay", &terminal);
    terminal.press("F", "dead time");
    picture("fit", &terminal);
}
