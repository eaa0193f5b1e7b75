//! Horizontal bar charts, as SVG.

const WIDTH: f64 = 840.0;
const BARS_START: f64 = 300.0;
const LONGEST_BAR: f64 = 390.0;
const LINE_HEIGHT: usize = 20;

enum Line {
    Group(String),
    Bar {
        label: String,
        value: f64,
        text: String,
        ours: bool,
    },
}

/// Groups of bars on one linear scale that starts at zero.
pub struct Chart {
    title: &'static str,
    lines: Vec<Line>,
}

impl Chart {
    pub fn new(title: &'static str) -> Self {
        Self {
            title,
            lines: Vec::new(),
        }
    }

    pub fn group(&mut self, name: &str) {
        self.lines.push(Line::Group(name.to_owned()));
    }

    /// `label` may be a table's, with Markdown's backticks. Holdfast's bars are coloured.
    pub fn bar(&mut self, label: &str, value: f64, text: String, ours: bool) {
        let label = label.replace('`', "");
        self.lines.push(Line::Bar {
            label,
            value,
            text,
            ours,
        });
    }

    /// None when there are no bars.
    pub fn svg(&self) -> Option<String> {
        let values = self.lines.iter().filter_map(|line| match line {
            Line::Bar { value, .. } => Some(*value),
            Line::Group(_) => None,
        });
        let scale = LONGEST_BAR / values.reduce(f64::max)?;
        let (title, height) = (self.title, (self.lines.len() + 3) * LINE_HEIGHT);
        let mut elements = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
            ),
            r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
            format!(r#"<text x="12" y="26" font-size="15" font-weight="bold">{title}</text>"#),
        ];
        let baselines = (52..).step_by(LINE_HEIGHT);
        elements.extend(
            self.lines
                .iter()
                .zip(baselines)
                .map(|(line, y)| line.svg(y, scale)),
        );
        Some(elements.join("\n") + "\n</svg>\n")
    }
}

impl Line {
    fn svg(&self, y: usize, scale: f64) -> String {
        match self {
            Self::Group(name) => {
                format!(r#"<text x="12" y="{y}" font-weight="bold">{name}</text>"#)
            }
            Self::Bar {
                label,
                value,
                text,
                ours,
            } => {
                let (top, width) = (y - 12, value * scale);
                let (before, after) = (BARS_START - 8.0, BARS_START + width + 6.0);
                let fill = if *ours { "#0b6bcb" } else { "#a8b0b9" };
                [
                    format!(r#"<text x="{before}" y="{y}" text-anchor="end">{label}</text>"#),
                    format!(r#"<rect x="{BARS_START}" y="{top}" width="{width:.1}" height="15" fill="{fill}"/>"#),
                    format!(r#"<text x="{after:.1}" y="{y}">{text}</text>"#),
                ]
                .concat()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_from_zero() {
        let mut chart = Chart::new("title");
        assert_eq!(chart.svg(), None);
        chart.bar("long", 3.0, "3".into(), false);
        chart.bar("short", 1.0, "1".into(), true);
        let svg = chart.svg().unwrap();
        assert!(svg.contains(r#"width="390.0""#) && svg.contains(r#"width="130.0""#));
    }
}
