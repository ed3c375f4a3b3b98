//! A figure as PNG or SVG.

use super::Abscissa;
use std::io;
use std::ops::Range;
use std::path::Path;

use plotters::prelude::*;

use super::canvas::{Canvas, Drawn, FAINT, GRID, RED, Sketch, TEXT, font, text_width_px};
use super::{Figure, Ink, Panel, Series, axis, clip};
use crate::text::significant;

/// A drawing's size. Every other length follows from the font's.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub width_px: u32,
    /// The first panel is twice as high.
    pub panel_px: u32,
    pub font_px: u32,
}

impl Look {
    const ALONE: Self = Self { width_px: 1400, panel_px: 180, font_px: 18 };

    /// The width of a fine line.
    fn hair_px(&self) -> u32 {
        (self.font_px / 14).max(1)
    }
}

/// In order of their claim to a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    Trip,
    Rollback,
    Round,
}

/// An event on the time axis.
#[derive(Clone, Debug)]
pub struct Mark {
    pub time_s: f64,
    pub kind: MarkKind,
    pub label: String,
}

pub struct Drawing<'a> {
    pub figure: &'a Figure,
    pub marks: &'a [Mark],
    pub look: Look,
}

impl Figure {
    /// How many columns a figure's lines should be thinned to.
    pub const COLUMNS: usize = Look::ALONE.width_px as usize;

    /// Writes SVG if `path` ends in `.svg`, and otherwise PNG. Fails if the file exists.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        self.alone().save(path)
    }

    fn alone(&self) -> Drawing<'_> {
        Drawing { figure: self, marks: &[], look: Look::ALONE }
    }
}

impl Sketch for Drawing<'_> {
    fn size_px(&self) -> (u32, u32) {
        let panels_px: u32 = (0..self.figure.panels.len()).map(|index| self.panel_px(index)).sum();
        (self.look.width_px, self.title_px() + panels_px)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        let font_px = self.look.font_px;
        canvas.text(&self.figure.title, font_px * 4 / 3, TEXT, (self.left_px(), font_px * 2 / 3))?;
        let mut top_px = self.title_px();
        for index in 0..self.figure.panels.len() {
            self.draw_panel(&canvas.part((0, top_px), (self.look.width_px, self.panel_px(index))), index)?;
            top_px += self.panel_px(index);
        }
        Ok(())
    }
}

impl Drawing<'_> {
    fn title_px(&self) -> u32 {
        if self.figure.title.is_empty() { 0 } else { self.look.font_px * 5 / 2 }
    }

    fn line_px(&self) -> u32 {
        self.look.font_px * 4 / 3
    }

    /// Room for the longest label of any value axis.
    fn left_px(&self) -> u32 {
        let labels = self.figure.panels.iter().flat_map(|panel| {
            let Range { start, end } = panel.range;
            let step = axis::round_up((end - start) / 8.0);
            [(start / step).ceil(), (start / step).ceil() + 1.0, (end / step).floor() - 1.0, (end / step).floor()]
                .map(|count| text_width_px(&significant(count * step, 12), self.look.font_px))
        });
        labels.max().unwrap_or(0).clamp(2 * self.look.font_px, self.look.width_px / 3) + self.look.font_px
    }

    /// Where each series' legend entry starts, as (x, line). They follow the heading, and wrap.
    fn legend(&self, panel: &Panel) -> Vec<(u32, u32)> {
        let Look { width_px, font_px, .. } = self.look;
        let (mut x, mut line) = (text_width_px(&panel.heading(), font_px) + 2 * font_px, 0);
        let place = |series: &Series| {
            let entry_px = 2 * font_px + text_width_px(&series.name, font_px);
            if x + entry_px > width_px {
                (x, line) = (font_px / 2, line + 1);
            }
            let at = (x, line);
            x += entry_px + font_px;
            at
        };
        panel.series.iter().map(place).collect()
    }

    /// The room above a panel's chart, for its legend and the marks' labels, and below it for the time axis.
    fn trim_px(&self, index: usize) -> (u32, u32) {
        let panels = &self.figure.panels;
        let legend_lines = self.legend(&panels[index]).last().map_or(0, |entry| entry.1) + 1;
        let mark_lines = self.marks.iter().filter(|_| index == 0).map(|mark| mark.line() + 1).max().unwrap_or(0);
        let below_px = if index + 1 == panels.len() { 3 * self.look.font_px } else { self.look.font_px };
        ((legend_lines + mark_lines) * self.line_px() + self.look.font_px / 2, below_px)
    }

    fn panel_px(&self, index: usize) -> u32 {
        let (above_px, below_px) = self.trim_px(index);
        above_px + below_px + self.look.panel_px * if index == 0 { 2 } else { 1 }
    }

    fn window(&self) -> Range<f64> {
        // plotters hangs on an infinite range and panics on one near rounding error.
        let Range { start, end } = self.figure.window;
        let drawable = (end - start).is_finite() && end - start > 1e-9 * end.abs();
        if drawable { start..end } else { axis::padded([start, end]) }
    }

    fn draw_panel<B: DrawingBackend>(&self, canvas: &Canvas<B>, index: usize) -> Drawn<B> {
        let (panel, window, font_px) = (&self.figure.panels[index], self.window(), self.look.font_px);
        let ((above_px, below_px), most) = (self.trim_px(index), (self.look.width_px / font_px / 4).min(12) as usize);
        let (unit_s, unit) = axis::time_unit(&window);
        let (scale, description, ticks) = match self.figure.abscissa {
            Abscissa::Time => (unit_s, format!("Time ({unit})"), most),
            Abscissa::Frequency(unit) => {
                (1.0, format!("Frequency ({unit})"), (window.end - window.start).ceil() as usize + 1)
            }
            Abscissa::RealPart => (1.0, "Real part".into(), most),
            Abscissa::Output => (1.0, "Output".into(), most),
        };
        let is_last = index + 1 == self.figure.panels.len();
        // plotters adds up its ticks, which leaves a crumb where 0 should be.
        let label = |value: f64, span: f64| significant(if value.abs() < 1e-9 * span { 0.0 } else { value }, 12);
        let mut chart = ChartBuilder::on(&canvas.area)
            .margin_top(above_px)
            .margin_right(font_px * 3 / 2)
            .margin_bottom(if is_last { 0 } else { below_px })
            .x_label_area_size(if is_last { below_px } else { 0 })
            .y_label_area_size(self.left_px())
            .build_cartesian_2d(window.start / scale..window.end / scale, panel.range.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID.stroke_width(self.look.hair_px()))
            .axis_style(FAINT)
            .label_style(font(font_px, FAINT))
            .x_labels(ticks)
            .y_labels(if index == 0 { 8 } else { 5 })
            .x_label_formatter(&|&x| match self.figure.abscissa {
                Abscissa::Frequency(_) => significant(10f64.powf(x), 2),
                _ => label(x, (window.end - window.start) / scale),
            })
            .y_label_formatter(&|&value| label(value, panel.range.end - panel.range.start))
            .x_desc(description)
            .draw()?;
        let (left, top) = canvas.area.get_base_pixel();
        let pixel = |(time_s, value): (f64, f64)| {
            let (x, y) = chart.backend_coord(&(time_s / scale, value.clamp(panel.range.start, panel.range.end)));
            (x - left, y - top)
        };
        let mut marks: Vec<_> = self.marks.iter().collect();
        marks.sort_by_key(|mark| mark.kind);
        let ends = |mark: &Mark| {
            [panel.range.end, panel.range.start]
                .map(|value| pixel((mark.time_s.clamp(window.start, window.end), value)))
        };
        self.draw_marks(canvas, marks.into_iter().map(|mark| (mark, ends(mark))), index == 0)?;

        canvas.text(&panel.heading(), font_px, TEXT, (font_px / 2, font_px / 4))?;
        for (series, (x, line)) in panel.series.iter().zip(self.legend(panel)).rev() {
            let (style, dash_px) = pen(series.ink, self.look.hair_px());
            let y = line * self.line_px() + font_px / 4;
            canvas.text(&series.name, font_px, FAINT, (x + 2 * font_px, y))?;
            let swatch = [x, x + font_px * 5 / 3].map(|x| (x as i32, (y + font_px * 2 / 5) as i32));
            canvas.stroke(&swatch, style, dash_px)?;
            for run in series.points.split(|point| !point.1.is_finite()) {
                let ends = run.iter().zip(run.iter().skip(1).chain(run.last()));
                let inside = ends.filter_map(|(a, b)| clip(*a, *b, &window)).flatten();
                canvas.stroke(&inside.map(pixel).collect::<Vec<_>>(), style, dash_px)?;
            }
        }
        Ok(())
    }

    /// Each mark comes with the ends of its line. A label that would touch an earlier one is left out.
    fn draw_marks<'m, B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        marks: impl Iterator<Item = (&'m Mark, [(i32, i32); 2])>,
        is_labelled: bool,
    ) -> Drawn<B> {
        let (Look { width_px, font_px, .. }, hair_px) = (self.look, self.look.hair_px());
        let (mut labelled, mut ruled) = (Vec::<(u32, Range<u32>)>::new(), std::collections::HashSet::new());
        for (mark, ends @ [(x, y), _]) in marks.filter(|(mark, ends)| ruled.insert((ends[0].0, mark.line()))) {
            let colour = if mark.kind == MarkKind::Round { FAINT } else { RED };
            let style = if mark.kind == MarkKind::Round { colour.mix(0.5) } else { colour.mix(1.0) };
            canvas.stroke(
                &ends,
                style.stroke_width(hair_px),
                (mark.kind == MarkKind::Rollback).then_some(6 * hair_px),
            )?;
            let label_px = text_width_px(&mark.label, font_px);
            let start = (x.max(0) as u32).saturating_sub(label_px / 2).min(width_px.saturating_sub(label_px));
            let span = start..start + label_px + font_px / 4;
            let touches = |(line, other): &(u32, Range<u32>)| {
                *line == mark.line() && other.start < span.end && span.start < other.end
            };
            if is_labelled && !labelled.iter().any(touches) {
                let top_px = (y.max(0) as u32).saturating_sub((mark.line() + 1) * self.line_px() - font_px / 4);
                canvas.text(&mark.label, font_px, colour, (start, top_px))?;
                labelled.push((mark.line(), span));
            }
        }
        Ok(())
    }
}

impl Mark {
    /// Its label's line, counted upwards from the chart.
    fn line(&self) -> u32 {
        u32::from(self.kind != MarkKind::Round)
    }
}

/// A colour and width, and the length of a dash. The colours stay apart for colour-blind readers.
fn pen(ink: Ink, hair_px: u32) -> (ShapeStyle, Option<u32>) {
    let (colour, hairs, dash) = match ink {
        Ink::Measurement | Ink::P => (RGBColor(0, 114, 178), 2, None),
        Ink::Setpoint | Ink::I => (RGBColor(200, 130, 0), 2, Some(10)),
        Ink::Output | Ink::Feedforward => (RGBColor(0, 140, 100), 2, None),
        Ink::Ghost | Ink::Spread => (RGBColor(165, 170, 180), 1, None),
        Ink::Band => (RGBColor(130, 135, 145), 1, Some(3)),
        Ink::Saturated => (RGBColor(213, 60, 0), 4, None),
        Ink::Model => (RGBColor(213, 94, 0), 2, Some(10)),
        Ink::Load | Ink::Fhat | Ink::D => (RGBColor(170, 80, 160), 1, None),
    };
    (colour.stroke_width(hairs * hair_px), dash.map(|hairs| hairs * hair_px))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(window: Range<f64>, points: Vec<(f64, f64)>) -> Figure {
        let series = vec![Series::new("measured", Ink::Measurement, points)];
        Figure {
            abscissa: Abscissa::Time,
            title: "a <b> log".into(),
            window,
            panels: vec![Panel::new("Response", "°C", series, &[])],
        }
    }

    #[test]
    fn an_svg_has_its_units_and_keeps_text_as_text() {
        let svg = figure(0.0..0.0, vec![(0.0, 50.0), (0.0, f64::INFINITY), (0.0, 50.0 + 1e-14)]).alone().svg().unwrap();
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
