//! A bar chart, as SVG. It has a background of its own, so that it is legible on a dark page too.

use crate::table::thousands;

const WIDTH: f64 = 720.0;
/// Where the bars start, and the room for them.
const LEFT: f64 = 200.0;
const ROOM: f64 = 485.0;
const LINE: f64 = 24.0;

/// A title, and the labels and values of the bars below it. The first bar is highlighted.
pub type Panel<'a> = (&'a str, Vec<(&'a str, f64)>);

/// All the panels have one scale. The labels must need no escaping.
pub fn draw(panels: &[Panel]) -> String {
    let bars = panels.iter().flat_map(|(_, bars)| bars);
    let most = bars.map(|&(_, value)| value).fold(1.0, f64::max);
    let length = |value: f64| value / most * ROOM;
    let (mut shapes, mut y) = (Vec::new(), 0.0);
    for (title, bars) in panels {
        y += 1.3 * LINE;
        shapes.push(text(16.0, y, r#"font-weight="bold""#, title));
        let top = y + LINE / 3.0;
        let bottom = top + LINE * bars.len() as f64;
        for tick in ticks(most) {
            let x = LEFT + length(tick);
            shapes.push(rectangle(x, top, 1.0, bottom - top, "#d0d7de"));
            let label = thousands(tick);
            shapes.push(text(x, bottom + 16.0, r#"text-anchor="middle""#, &label));
        }
        for (index, &(label, value)) in bars.iter().enumerate() {
            y += LINE;
            let colour = if index == 0 { "#0969da" } else { "#8c959f" };
            shapes.push(text(LEFT - 8.0, y, r#"text-anchor="end""#, label));
            shapes.push(rectangle(LEFT, y - 13.0, length(value), 16.0, colour));
        }
        y = bottom + LINE;
    }
    let height = y + LINE / 3.0;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0}" viewBox="0 0 {WIDTH} {height:.0}" font-family="sans-serif" font-size="13">
{}
{}
</svg>
"#,
        rectangle(0.0, 0.0, WIDTH, height, "white"),
        shapes.join("\n")
    )
}

/// From three to seven round numbers, from 0 up to `most`.
fn ticks(most: f64) -> impl Iterator<Item = f64> {
    let power = 10_f64.powf(most.log10().floor());
    let step = match most / power {
        ..3.0 => power / 2.0,
        ..7.0 => power,
        _ => power * 2.0,
    };
    (0..=(most / step) as u32).map(move |count| f64::from(count) * step)
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}" {style}>{words}</text>"#)
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, fill: &str) -> String {
    format!(
        r#"<rect x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" fill="{fill}"/>"#
    )
}
