//! Draws a heat map as inline SVG, in one hue from light to dark.

use std::fmt::{self, Write as _};

use super::{Escaped, shortened};
use crate::output::chart::Heat;
use crate::output::words::number;

const LEFT: f64 = 110.0;
const WIDTH: f64 = 400.0;
const TOP: f64 = 8.0;
const HEIGHT: f64 = 236.0;

fn colour(share: f64) -> String {
    let channel = |light: f64, dark: f64| (light + share * (dark - light)).round() as u8;
    format!("#{:02x}{:02x}{:02x}", channel(232.0, 4.0), channel(242.0, 62.0), channel(250.0, 120.0))
}

pub(super) fn draw(out: &mut String, chart: &Heat) -> fmt::Result {
    let values = || chart.rows.iter().flat_map(|(_, cells)| cells).flatten().copied();
    let (low, high) = (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
    let (width, height) = (WIDTH / chart.columns.len() as f64, HEIGHT / chart.rows.len() as f64);
    let title = Escaped(&chart.title);
    write!(
        out,
        "<figure><figcaption>{title}</figcaption><svg viewBox=\"0 0 520 292\" role=\"img\" aria-label=\"{title}\">"
    )?;
    for (row, (name, cells)) in chart.rows.iter().enumerate() {
        let top = TOP + HEIGHT - (row + 1) as f64 * height;
        let middle = top + height / 2.0 + 4.0;
        for (column, value) in cells.iter().enumerate().filter_map(|(column, value)| Some((column, (*value)?))) {
            let (left, share) =
                (LEFT + column as f64 * width, if high > low { (value - low) / (high - low) } else { 0.0 });
            let (text, fill) = (number(value), colour(share));
            write!(out, "<path d=\"M{left:.1} {top:.1}h{width:.1}v{height:.1}h-{width:.1}z\" fill=\"{fill}\">")?;
            write!(out, "<title>{text}</title></path>")?;
            if height >= 16.0 && width >= 44.0 {
                let class = if share > 0.55 { "on-dark" } else { "on-light" };
                write!(out, "<text class=\"{class}\" x=\"{:.1}\" y=\"{middle:.1}\">{text}</text>", left + width / 2.0)?;
            }
        }
        if row % chart.rows.len().div_ceil(14) == 0 {
            let name = shortened(name, 12);
            write!(out, "<text class=\"end\" x=\"{}\" y=\"{middle:.1}\">{}</text>", LEFT - 6.0, Escaped(&name))?;
        }
    }
    let shown = chart.columns.len().min(10);
    for (column, name) in chart.columns.iter().enumerate().step_by(chart.columns.len().div_ceil(shown)) {
        let (centre, name) = (LEFT + (column as f64 + 0.5) * width, shortened(name, 52 / shown));
        write!(out, "<text x=\"{centre:.1}\" y=\"262\">{}</text>", Escaped(&name))?;
    }
    let (x_label, y_label) = (shortened(&chart.x_label, 54), shortened(&chart.y_label, 34));
    write!(out, "<text x=\"{}\" y=\"286\">{}</text>", LEFT + WIDTH / 2.0, Escaped(&x_label))?;
    write!(out, "<text transform=\"translate(14 {})rotate(-90)\">{}</text>", TOP + HEIGHT / 2.0, Escaped(&y_label))?;
    out.push_str("</svg><div class=\"legend\">");
    for share in [0.0, 0.25, 0.5, 0.75, 1.0].into_iter().take(if high > low { 5 } else { 1 }) {
        let key =
            format!("<svg width=\"16\" height=\"11\"><path d=\"M0 0h16v11H0z\" fill=\"{}\"/></svg>", colour(share));
        write!(out, "<span>{key}{}</span>", number(low + share * (high - low)))?;
    }
    writeln!(out, "</div></figure>")
}
