//! A figure as PNG or SVG.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Figure, Ink, Panel, axis, clip};

const FONT: &str = "sans-serif";
const WIDTH_PX: u32 = 1400;
/// The first panel is twice as high.
const PANEL_PX: u32 = 210;
const TITLE_PX: u32 = 50;
const TIME_AXIS_PX: u32 = 50;
const LEGEND_PX: u32 = 190;
const TEXT: RGBColor = RGBColor(40, 44, 52);

impl Figure {
    /// How many columns a figure's lines should be thinned to.
    pub const COLUMNS: usize = WIDTH_PX as usize;

    pub fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, self.size_px()).into_drawing_area())?;
        Ok(svg)
    }

    /// Writes SVG if `path` ends in `.svg`, and otherwise PNG. Fails if the file exists.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        let written = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            self.svg().and_then(|svg| file.write_all(svg.as_bytes()))
        } else {
            self.draw(BitMapBackend::new(path, self.size_px()).into_drawing_area())
        };
        written.or_else(|error| std::fs::remove_file(path).and(Err(error)))
    }

    fn size_px(&self) -> (u32, u32) {
        (WIDTH_PX, TITLE_PX + PANEL_PX * (self.panels.len() as u32 + 1) + TIME_AXIS_PX)
    }

    fn draw<B: DrawingBackend>(&self, page: DrawingArea<B, Shift>) -> io::Result<()> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| io::Error::other("the built-in font is unreadable"))?;
        self.draw_panels(&page).and_then(|()| page.present()).map_err(|error| io::Error::other(error.to_string()))
    }

    fn draw_panels<B: DrawingBackend>(&self, page: &DrawingArea<B, Shift>) -> Drawn<B> {
        page.fill(&WHITE)?;
        page.draw_text(&self.title, &(FONT, 24).into_font().color(&TEXT), (90, 16))?;
        // plotters hangs on an infinite range and panics on one near rounding error.
        let Range { start, end } = self.window_s;
        let drawable = (end - start).is_finite() && end - start > 1e-9 * end.abs();
        let window_s = if drawable { start..end } else { axis::padded([start, end]) };
        let mut rest = page.margin(TITLE_PX, 0, 0, 0);
        for (index, panel) in self.panels.iter().enumerate() {
            let axis_px = if index + 1 == self.panels.len() { TIME_AXIS_PX } else { 0 };
            let (area, below) = rest.split_vertically(if index == 0 { 2 * PANEL_PX } else { PANEL_PX } + axis_px);
            draw_panel(&area, panel, &window_s, axis_px)?;
            rest = below;
        }
        Ok(())
    }
}

type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

fn draw_panel<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    panel: &Panel,
    window_s: &Range<f64>,
    axis_px: u32,
) -> Drawn<B> {
    let font = (FONT, 17).into_font().color(&TEXT);
    let label = |value: &f64| crate::text::significant(*value, 12);
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .margin_right(LEGEND_PX)
        .x_label_area_size(axis_px)
        .y_label_area_size(90)
        .build_cartesian_2d(window_s.clone(), panel.range.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 230, 235))
        .axis_style(RGBColor(130, 135, 145))
        .label_style(font.clone())
        .y_labels(7)
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .x_desc("Time (s)")
        .y_desc(panel.heading())
        .draw()?;
    for (index, series) in panel.series.iter().enumerate().rev() {
        let (style, dash_px) = pen(series.ink);
        let (x, y) = ((WIDTH_PX - LEGEND_PX) as i32 + 14, 22 + 24 * index as i32);
        area.draw_text(&series.name, &font, (x + 38, y - 8))?;
        stroke(area, vec![(x, y), (x + 30, y)], style, dash_px)?;
        let (left, top) = area.get_base_pixel();
        for run in series.points.split(|point| !point.1.is_finite()) {
            let ends = run.iter().zip(run.iter().skip(1).chain(run.last()));
            let inside = ends.filter_map(|(a, b)| clip(*a, *b, window_s)).flatten();
            let mut pixels: Vec<(i32, i32)> = inside
                .map(|(time_s, value)| chart.backend_coord(&(time_s, value.clamp(panel.range.start, panel.range.end))))
                .map(|(x, y)| (x - left, y - top))
                .collect();
            pixels.dedup();
            stroke(area, pixels, style, dash_px)?;
        }
    }
    Ok(())
}

fn stroke<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    pixels: Vec<(i32, i32)>,
    style: ShapeStyle,
    dash_px: Option<u32>,
) -> Drawn<B> {
    match (&pixels[..], dash_px) {
        ([], _) => Ok(()),
        ([only], _) => area.draw(&Circle::new(*only, 1, style.filled())),
        (_, Some(dash_px)) => area.draw(&plotters::element::DashedPathElement::new(pixels, dash_px, 4, style)),
        // A wide path grows mitres on noise, which would show peaks that the data does not have.
        (_, None) => (0..style.stroke_width as i32).try_for_each(|offset| {
            let shifted: Vec<_> = pixels.iter().map(|&(x, y)| (x, y - offset)).collect();
            area.draw(&PathElement::new(shifted, style.stroke_width(1)))
        }),
    }
}

/// A colour and width, and the length of a dash. The colours stay apart for colour-blind readers.
fn pen(ink: Ink) -> (ShapeStyle, Option<u32>) {
    let (colour, width_px, dash_px) = match ink {
        Ink::Measurement | Ink::P => (RGBColor(0, 114, 178), 2, None),
        Ink::Setpoint | Ink::I => (RGBColor(200, 130, 0), 2, Some(10)),
        Ink::Output => (RGBColor(0, 140, 100), 2, None),
        Ink::Ghost => (RGBColor(165, 170, 180), 1, None),
        Ink::Band => (RGBColor(130, 135, 145), 1, Some(2)),
        Ink::Saturated => (RGBColor(213, 60, 0), 4, None),
        Ink::Model => (RGBColor(213, 94, 0), 2, Some(10)),
        Ink::Load => (RGBColor(170, 80, 160), 1, Some(6)),
        Ink::Fhat | Ink::D => (RGBColor(170, 80, 160), 1, None),
    };
    (colour.stroke_width(width_px), dash_px)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::picture::Series;

    fn figure(window_s: Range<f64>, points: Vec<(f64, f64)>) -> Figure {
        let series = vec![Series { name: "measured".into(), ink: Ink::Measurement, points, reading: None }];
        Figure { title: "a <b> log".into(), window_s, panels: vec![Panel::new("Response", "°C", series, &[])] }
    }

    #[test]
    fn an_svg_has_its_units_and_keeps_text_as_text() {
        let svg = figure(0.0..0.0, vec![(0.0, 50.0), (0.0, f64::INFINITY), (0.0, 50.0 + 1e-14)]).svg().unwrap();
        assert!(svg.contains("Response (°C)") && svg.contains("Time (s)") && svg.contains("a &lt;b&gt; log"));
    }

    #[test]
    fn a_png_never_replaces_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let (path, figure) = (folder.path().join("step.png"), figure(0.0..2.0, vec![(0.0, 1.0), (2.0, 3.0)]));
        figure.save(&path).unwrap();
        assert_eq!(figure.save(&path).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert!(std::fs::read(&path).unwrap().starts_with(b"\x89PNG"));
    }
}
