//! A document as one HTML page that needs no other file and runs no script.

use std::io;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::{Block, Document, Table, Tone};
use crate::present::picture::canvas::Sketch;
use crate::present::picture::{Drawing, Look};
use crate::text::harmless;

const STYLE: &str = include_str!("../../../assets/report.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// Each chart is drawn for a desk and for a phone, at twice the size since plotters rounds to whole pixels.
const LOOKS: [(&str, Look); 2] = [
    ("wide", Look { width_px: 1800, panel_px: 260, font_px: 32 }),
    ("narrow", Look { width_px: 780, panel_px: 190, font_px: 31 }),
];

pub fn html(document: &Document) -> io::Result<String> {
    let (title, verdict) = (harmless(&document.title), &document.verdict);
    let tone = match verdict.tone {
        Tone::Good => "good",
        Tone::Caution => "caution",
        Tone::Bad => "bad",
        Tone::Plain => "plain",
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (title) }
                    p.facts { @for fact in &document.facts { span { (harmless(fact)) } " " } }
                    div class={ "verdict " (tone) } {
                        p.headline { (harmless(&verdict.headline)) }
                        @for detail in &verdict.details { p { (harmless(detail)) } }
                    }
                }
                main {
                    @for section in &document.sections {
                        section id=(section.id) {
                            h2 { (section.title) }
                            @for each in &section.blocks { (block(each)?) }
                        }
                    }
                }
                footer { "Made by loopbench " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    Ok(page.into_string())
}

fn block(block: &Block) -> io::Result<Markup> {
    Ok(match block {
        Block::Text(text) => html! { p { (harmless(text)) } },
        Block::Caption(text) => html! { p.caption { (harmless(text)) } },
        Block::Chart(figure, marks) => {
            let headings: Vec<_> = figure.panels.iter().map(|panel| harmless(&panel.heading())).collect();
            html! {
                figure role="img" aria-label={ "Chart of " (headings.join(", ")) } {
                    // plotters escapes the text in its SVG.
                    @for (class, look) in LOOKS { div class=(class) { (PreEscaped(Drawing { figure, marks, look }.svg()?)) } }
                }
            }
        }
        Block::Figures(figures) => table(figures, "figures"),
        Block::Listing(listing) => table(listing, "listing"),
        Block::Points(points) => html! {
            ul {
                @for (lead, text) in points {
                    li { @if !lead.is_empty() { strong { (harmless(lead)) "." } " " } (harmless(text)) }
                }
            }
        },
        Block::Command(line) => html! { pre { code { (harmless(line)) } } },
    })
}

fn table(table: &Table, class: &str) -> Markup {
    html! {
        table class=(class) {
            @if !table.head.is_empty() {
                thead { tr { @for name in &table.head { th scope="col" { (harmless(name)) } } } }
            }
            @for row in &table.rows {
                tbody.best[row.is_best] {
                    tr {
                        @for (column, cell) in row.cells.iter().enumerate() {
                            @if column == 0 { th scope="row" { (harmless(cell)) } }
                            @else { td data-name=[table.head.get(column).map(|name| harmless(name))] { (harmless(cell)) } }
                        }
                    }
                    @if !row.remark.is_empty() {
                        tr.remark { td {} td colspan=(row.cells.len() - 1) { (harmless(&row.remark)) } }
                    }
                }
            }
        }
    }
}
