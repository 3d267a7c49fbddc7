//! What a chart shows, apart from how it is drawn.

#[derive(Debug)]
pub enum Chart {
    Lines(Lines),
    Heat(Heat),
}

#[derive(Debug, Default)]
pub struct Lines {
    pub title: String,
    /// Both with their unit.
    pub x_label: String,
    pub y_label: String,
    pub lines: Vec<Line>,
    pub style: Style,
    /// Names for the x values 0, 1, 2, ... Empty on a numeric axis.
    pub categories: Vec<String>,
    /// The axes reach at least this far, so that charts side by side can share a scale.
    pub x_reach: f64,
    pub y_reach: f64,
    /// Vertical lines, each with its caption.
    pub marks: Vec<(f64, String)>,
    /// A horizontal line, with its caption.
    pub limit: Option<(f64, String)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Style {
    /// Counts, each of which holds until the next.
    #[default]
    Steps,
    /// Marked points, joined by straight lines.
    Dots,
}

#[derive(Debug, Default)]
pub struct Line {
    pub name: String,
    /// Lines of one style look alike in every chart.
    pub style: usize,
    /// By rising x. A y that is not a number leaves a gap, and an infinite one is marked at the top.
    pub points: Vec<(f64, f64)>,
    /// Each is an x with the low and high end of its interval.
    pub intervals: Vec<(f64, f64, f64)>,
}

#[derive(Debug, Default)]
pub struct Heat {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub columns: Vec<String>,
    /// Each with its name.
    pub rows: Vec<(String, Vec<Option<f64>>)>,
}
