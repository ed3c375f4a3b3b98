//! Text and lines on a PNG or an SVG, and the file that holds them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

use crate::text::harmless;

// assets/report.css finds these by value, to give them others in the dark.
pub const TEXT: RGBColor = RGBColor(0x28, 0x2c, 0x34);
pub const FAINT: RGBColor = RGBColor(0x64, 0x6a, 0x75);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe6, 0xeb);
pub const RED: RGBColor = RGBColor(0xc0, 0x28, 0x28);

/// Built in, so that no font need be installed.
static FAMILY: LazyLock<&str> = LazyLock::new(|| {
    let name = "sans-serif";
    // Drawing reports a font that is missing.
    let _ = plotters::style::register_font(name, FontStyle::Normal, dejavu::sans::regular());
    name
});

pub fn font(size_px: u32, colour: RGBColor) -> TextStyle<'static> {
    (*FAMILY, size_px).into_font().color(&colour)
}

pub fn text_width_px(text: &str, size_px: u32) -> u32 {
    font(size_px, TEXT).font.box_size(&harmless(text)).map_or(0, |size| size.0)
}

pub type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub struct Canvas<B: DrawingBackend> {
    pub area: DrawingArea<B, Shift>,
    is_vector: bool,
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn part(&self, corner_px: (u32, u32), size_px: (u32, u32)) -> Self {
        Self { area: self.area.clone().shrink(corner_px, size_px), is_vector: self.is_vector }
    }

    pub fn text(&self, text: &str, size_px: u32, colour: RGBColor, (x, y): (u32, u32)) -> Drawn<B> {
        match text {
            "" => Ok(()),
            _ => self.area.draw_text(&harmless(text), &font(size_px, colour), (x as i32, y as i32)),
        }
    }

    /// A line through `pixels`, which run from left to right or straight down.
    pub fn stroke(&self, pixels: &[(i32, i32)], style: ShapeStyle, dash_px: Option<u32>) -> Drawn<B> {
        let pixels = thinned(pixels);
        // Dashes on a line that fills its chart would not show, and each is an element of an SVG.
        let climb_px: u32 = pixels.windows(2).map(|pair| pair[0].1.abs_diff(pair[1].1)).sum();
        match (&pixels[..], dash_px.filter(|_| climb_px < 8 * self.area.dim_in_pixel().0)) {
            ([], _) => Ok(()),
            ([only], _) => self.area.draw(&Circle::new(*only, style.stroke_width.div_ceil(2), style.filled())),
            (_, Some(dash_px)) => self.area.draw(&DashedPathElement::new(pixels, dash_px, dash_px / 2 + 1, style)),
            _ if self.is_vector => self.area.draw(&PathElement::new(pixels, style)),
            // A wide path grows mitres on noise, which would show peaks that the data does not have.
            _ => (0..style.stroke_width as i32).try_for_each(|offset| {
                let shifted: Vec<_> = pixels.iter().map(|&(x, y)| (x, y - offset)).collect();
                self.area.draw(&PathElement::new(shifted, style.stroke_width(1)))
            }),
        }
    }
}

/// The same line from fewer points: each column's two extremes in their order, and a level stretch's two ends.
fn thinned(pixels: &[(i32, i32)]) -> Vec<(i32, i32)> {
    let mut kept: Vec<(i32, i32)> = Vec::new();
    for column in pixels.chunk_by(|a, b| a.0 == b.0) {
        let height = |row: &usize| column[*row].1;
        let mut rows = [(0..column.len()).min_by_key(height), (0..column.len()).max_by_key(height)];
        rows.sort();
        for pixel in rows.into_iter().flatten().map(|row| column[row]) {
            match &mut kept[..] {
                [.., last] if *last == pixel => {}
                [.., before, last] if before.1 == pixel.1 && last.1 == pixel.1 => *last = pixel,
                _ => kept.push(pixel),
            }
        }
    }
    kept
}

/// Whatever can be drawn.
pub trait Sketch {
    fn size_px(&self) -> (u32, u32);

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B>;

    fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        paint(self, SVGBackend::with_string(&mut svg, self.size_px()), true)?;
        Ok(svg.replacen("<svg ", r#"<svg stroke-linejoin="round" "#, 1))
    }

    /// Writes SVG if `path` ends in `.svg`, and otherwise PNG. Fails if the file exists.
    fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = File::create_new(path)?;
        let written = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            self.svg().and_then(|svg| file.write_all(svg.as_bytes()))
        } else {
            paint(self, BitMapBackend::new(path, self.size_px()), false)
        };
        written.or_else(|error| std::fs::remove_file(path).and(Err(error)))
    }
}

fn paint(sketch: &(impl Sketch + ?Sized), backend: impl DrawingBackend, is_vector: bool) -> io::Result<()> {
    let canvas = Canvas { area: backend.into_drawing_area(), is_vector };
    let drawn = canvas.area.fill(&WHITE).and_then(|()| sketch.draw(&canvas)).and_then(|()| canvas.area.present());
    drawn.map_err(|error| io::Error::other(error.to_string()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_spikes_and_corners() {
        let line = [(0, 5), (1, 5), (2, 5), (3, 5), (3, 9), (3, 6), (3, 1), (3, 4), (4, 4)];
        assert_eq!(super::thinned(&line), [(0, 5), (2, 5), (3, 9), (3, 1), (4, 4)]);
    }
}
