//! A file's lines, whatever ends them, without the stamps that serial monitors put in front.

use super::date_time::{DateOrder, DateTime};

#[derive(Clone, Copy, Debug)]
pub struct TextLine<'a> {
    pub text: &'a str,
    /// Where the line starts in the file, in bytes.
    pub offset: usize,
    /// When a serial monitor received it.
    pub arrival: Option<DateTime>,
    /// False for a last line that the file's end may have cut short.
    pub ended: bool,
}

/// The lines that are not blank.
pub fn lines(file: &str) -> impl Iterator<Item = TextLine<'_>> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', file.as_bytes()).chain([file.len()]).filter_map(move |end| {
        let offset = std::mem::replace(&mut start, end + 1);
        let text = &file[offset..end];
        if text.trim_ascii().is_empty() {
            return None;
        }
        let (arrival, text) = split_arrival(text).map_or((None, text), |(stamp, rest)| (Some(stamp), rest));
        Some(TextLine { text, offset, arrival, ended: end < file.len() })
    })
}

/// `12:00:01.250 -> …` (Arduino IDE), `12:00:01.250 > …` (PlatformIO) or `[12:00:01.250] …` (most terminals).
fn split_arrival(line: &str) -> Option<(DateTime, &str)> {
    let (stamp, rest) = match line.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None if line.as_bytes().get(2) == Some(&b':') => line.split_once('>')?,
        None => return None,
    };
    Some((DateTime::parse(stamp.trim_end_matches(['-', ' ']), DateOrder::DayFirst)?, rest.trim_start_matches(' ')))
}
