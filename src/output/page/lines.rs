//! Draws a line chart as inline SVG, styled by the page's own sheet.

use std::fmt::{self, Write as _};

use super::axis::Axis;
use super::{Escaped, shortened};
use crate::output::chart::{Line, Lines, Style};

const LEFT: f64 = 62.0;
const RIGHT: f64 = 504.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 244.0;
/// As many as `style.css` has.
const STYLES: usize = 8;

pub(super) fn draw(out: &mut String, chart: &Lines) -> fmt::Result {
    let (x, y) = axes(chart);
    let title = Escaped(&chart.title);
    write!(
        out,
        "<figure><figcaption>{title}</figcaption><svg viewBox=\"0 0 520 292\" role=\"img\" aria-label=\"{title}\">"
    )?;
    frame(out, chart, &x, &y)?;
    marks(out, chart, &x)?;
    if let Some((value, _)) = &chart.limit {
        write!(out, "<path class=\"limit\" d=\"M{LEFT} {}H{RIGHT}\"/>", y.place(*value))?;
    }
    // Lines that would hide each other are drawn once, under all their names.
    let mut distinct: Vec<(&Line, String)> = Vec::new();
    for each in &chart.lines {
        match distinct.iter_mut().find(|(other, _)| other.points == each.points && other.intervals == each.intervals) {
            Some((_, names)) => write!(names, " = {}", each.name)?,
            None => distinct.push((each, each.name.clone())),
        }
    }
    distinct.iter().try_for_each(|(each, _)| line(out, each, chart.style, &x, &y))?;
    out.push_str("</svg><div class=\"legend\">");
    let named = distinct.iter().filter(|(_, name)| !name.is_empty());
    let keys = named.map(|(line, name)| (format!("line s{}", line.style % STYLES), name));
    for (class, name) in keys.chain(chart.limit.iter().map(|(_, name)| ("limit".into(), name))) {
        let key = format!("<svg width=\"28\" height=\"10\"><path class=\"{class}\" d=\"M0 5H28\"/></svg>");
        write!(out, "<span>{key}{}</span>", Escaped(name))?;
    }
    if chart.lines.iter().flat_map(|line| &line.points).any(|(_, value)| value.is_infinite()) {
        out.push_str("<span>▲ infinite or null</span>");
    }
    writeln!(out, "</div></figure>")
}

fn axes(chart: &Lines) -> (Axis, Axis) {
    let points = || chart.lines.iter().flat_map(|line| &line.points);
    let range = |values: &mut dyn Iterator<Item = f64>| {
        let finite = values.filter(|value| value.is_finite());
        finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 0.0))
    };
    let (x_low, x_high) = range(&mut points().map(|point| point.0));
    let x = match (chart.style, chart.categories.len()) {
        (Style::Dots, 0) => {
            let (margin, whole) = ((x_high - x_low) / 30.0, points().all(|point| point.0.fract() == 0.0));
            Axis::new(x_low - margin, x_high + margin, whole, [LEFT, RIGHT])
        }
        (_, 0) => Axis::new(0.0, x_high.max(chart.x_reach), false, [LEFT, RIGHT]),
        (_, count) => Axis::new(-0.5, count as f64 - 0.5, true, [LEFT, RIGHT]),
    };
    let tops = chart.lines.iter().flat_map(|line| &line.intervals).map(|interval| interval.2);
    let others = [0.0, chart.y_reach].into_iter().chain(chart.limit.iter().map(|limit| limit.0));
    let (y_low, y_high) = range(&mut points().map(|point| point.1).chain(tops).chain(others));
    let whole = chart.style == Style::Steps && (y_high >= 10.0 || points().all(|point| point.1.fract() == 0.0));
    (x, Axis::new(y_low, y_high, whole, [BOTTOM, TOP]).rounded())
}

fn frame(out: &mut String, chart: &Lines, x: &Axis, y: &Axis) -> fmt::Result {
    for (at, label) in y.ticks() {
        write!(out, "<path class=\"grid\" d=\"M{LEFT} {at}H{RIGHT}\"/>")?;
        write!(out, "<text class=\"end\" x=\"{}\" y=\"{at}\" dy=\"4\">{label}</text>", LEFT - 6.0)?;
    }
    let shown = chart.categories.len().clamp(1, 8);
    let names = chart.categories.iter().enumerate().step_by(chart.categories.len().div_ceil(shown).max(1));
    let names = names.map(|(index, name)| (x.place(index as f64), shortened(name, 56 / shown)));
    for (at, label) in if chart.categories.is_empty() { x.ticks() } else { names.collect() } {
        write!(out, "<path class=\"grid\" d=\"M{at} {BOTTOM}v5\"/>")?;
        write!(out, "<text x=\"{at}\" y=\"{}\">{}</text>", BOTTOM + 20.0, Escaped(&label))?;
    }
    let (x_label, y_label) = (shortened(&chart.x_label, 60), shortened(&chart.y_label, 34));
    write!(out, "<text x=\"{}\" y=\"286\">{}</text>", (LEFT + RIGHT) / 2.0, Escaped(&x_label))?;
    write!(out, "<text transform=\"translate(14 {})rotate(-90)\">{}</text>", (TOP + BOTTOM) / 2.0, Escaped(&y_label))
}

/// A mark gives way to an earlier one that it would run into, and so does its caption.
fn marks(out: &mut String, chart: &Lines, x: &Axis) -> fmt::Result {
    let (mut line_free_from, mut caption_free_from) = (0.0, 0.0);
    for (value, caption) in &chart.marks {
        let (at, half_width) = (x.place(*value), 4.5 * caption.chars().count() as f64);
        if at >= line_free_from {
            write!(out, "<path class=\"mark\" d=\"M{at} {}V{BOTTOM}\"/>", TOP - 5.0)?;
            line_free_from = at + 5.0;
            if at - half_width >= caption_free_from {
                write!(out, "<text x=\"{}\" y=\"15\">{}</text>", at.min(520.0 - half_width), Escaped(caption))?;
                caption_free_from = at + half_width + 4.0;
            }
        }
    }
    Ok(())
}

fn line(out: &mut String, line: &Line, style: Style, x: &Axis, y: &Axis) -> fmt::Result {
    write!(out, "<g class=\"s{}\"><path class=\"line\" d=\"", line.style % STYLES)?;
    for stretch in line.points.split(|(_, value)| !value.is_finite()) {
        let mut places: Vec<_> = stretch.iter().map(|&(at, value)| (x.place(at), y.place(value))).collect();
        places.dedup();
        for (index, (across, up)) in places.into_iter().enumerate() {
            match (index, style) {
                (0, _) => write!(out, "M{across} {up}")?,
                (_, Style::Steps) => write!(out, "H{across}V{up}")?,
                _ => write!(out, "L{across} {up}")?,
            }
        }
    }
    out.push_str("\"/>");
    for &(at, low, high) in line.intervals.iter().filter(|(_, low, high)| low < high) {
        let (across, low, high) = (x.place(at), y.place(low), y.place(high));
        write!(out, "<path class=\"interval\" d=\"M{across} {low}h-3h6h-3V{high}h-3h6\"/>")?;
    }
    for &(at, value) in line.points.iter().filter(|(_, value)| style == Style::Dots && !value.is_nan()) {
        let (across, up) = (x.place(at), y.place(value));
        match value {
            f64::INFINITY => write!(out, "<path class=\"dot\" d=\"M{across} {up}m0 -5l5 9h-10z\"/>")?,
            _ => write!(out, "<circle class=\"dot\" cx=\"{across}\" cy=\"{up}\" r=\"3\"/>")?,
        }
    }
    write!(out, "</g>")
}
