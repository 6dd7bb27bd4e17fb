//! Charts, as SVG whose colours are the page's own, so that they follow its theme. No text of a user's is drawn.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::stats::Sample;

/// Twice the size that it is shown at, since plotters rounds to whole units.
const SIZE: (u32, u32) = (960, 440);
const BINS: usize = 30;
/// The page's colours. Each is drawn as a blue of its place in this list, and then replaced.
const INKS: [&str; 6] = ["muted", "rule", "main", "second", "bad", "good"];

#[derive(Clone, Copy)]
pub(super) enum Ink {
    Muted,
    Rule,
    Main,
    Second,
    Bad,
    Good,
}

impl Ink {
    fn colour(self) -> RGBColor {
        RGBColor(0, 0, self as u8 + 1)
    }
}

/// Seconds, and a value.
pub(super) type Points = Vec<(f64, f64)>;

#[derive(Default)]
pub(super) struct OverTime {
    /// Each has its lower and its upper edge.
    pub bands: Vec<[Points; 2]>,
    pub lines: Vec<(Ink, Points)>,
    /// Moments to mark along the foot.
    pub ticks: Vec<(Ink, f64)>,
    pub is_money: bool,
}

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Label<'a> = &'a dyn Fn(&f64) -> String;

/// With some room at each end, even if all are equal.
fn span(values: impl Iterator<Item = f64>) -> Option<Range<f64>> {
    let (low, high) = values
        .map(|value| (value, value))
        .reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))?;
    let room = if high - low > 1e-9 * high.abs().max(1.0) {
        (high - low) * 0.06
    } else {
        (high.abs() * 0.01).max(0.01)
    };
    Some(low - room..high + room).filter(|range| {
        (range.end - range.start).is_finite() && range.end.abs().max(range.start.abs()) < 1e18
    })
}

/// As many decimals as tell the ticks of a range apart.
fn axis_label(value: f64, range: &Range<f64>, is_money: bool) -> String {
    let width = range.end - range.start;
    let (scale, unit) = [(1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(scale, _)| width >= *scale * 5.0)
        .unwrap_or((1.0, ""));
    let decimals =
        [10.0, 1.0, 0.1, 0.01, 0.001, 0.000_1].iter().filter(|step| width / scale < **step).count();
    let digits = format!(
        "{:.*}",
        if is_money && decimals == 1 && scale == 1.0 { 2 } else { decimals },
        value.abs() / scale
    );
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let is_zero = digits.bytes().all(|byte| b"0.".contains(&byte));
    format!(
        "{}{}{}{fraction}{}",
        if value < 0.0 && !is_zero { "-" } else { "" },
        if is_money { "$" } else { "" },
        gauntlet_model::text::grouped(whole),
        if is_zero { "" } else { unit }
    )
}

fn draw(
    [x, y]: [Range<f64>; 2],
    [x_label, y_label]: [Label; 2],
    paint: impl FnOnce(&mut Canvas) -> Option<()>,
) -> Option<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let widest = [y.start, y.end].iter().map(|value| y_label(value).len() as u32).max()?;
        let mut canvas = ChartBuilder::on(&area)
            .margin(12)
            .margin_right(44)
            .x_label_area_size(44)
            .y_label_area_size(24 + 14 * widest.max(5))
            .build_cartesian_2d(x, y)
            .ok()?;
        let mut mesh = canvas.configure_mesh();
        mesh.x_labels(7)
            .y_labels(6)
            .x_label_formatter(x_label)
            .y_label_formatter(y_label)
            .disable_x_mesh()
            .max_light_lines(0);
        mesh.bold_line_style(Ink::Rule.colour())
            .axis_style(Ink::Rule.colour())
            .label_style(("sans-serif", 28).into_font().color(&Ink::Muted.colour()))
            .draw()
            .ok()?;
        paint(&mut canvas)?;
        area.present().ok()?;
    }
    Some(INKS.iter().zip(1..).fold(svg, |svg, (name, blue): (_, u8)| {
        svg.replace(&format!("#0000{blue:02X}"), &format!("var(--{name})"))
    }))
}

impl OverTime {
    /// `None` if there is no time to draw it over.
    pub fn svg(&self) -> Option<String> {
        let points =
            || self.bands.iter().flatten().chain(self.lines.iter().map(|(_, points)| points)).flatten();
        let end = points().map(|(seconds, _)| *seconds).reduce(f64::max).filter(|end| *end > 0.0)?;
        let y = span(points().map(|(_, value)| *value))?;
        let (length, unit) = [(86_400.0, "d"), (3_600.0, "h"), (60.0, "m")]
            .into_iter()
            .find(|(length, _)| end >= *length * 3.0)
            .unwrap_or((1.0, "s"));
        let scaled = |points: &Points| {
            points.iter().map(|(seconds, value)| (seconds / length, *value)).collect::<Vec<_>>()
        };
        draw(
            [0.0..end / length, y.clone()],
            [&|time| format!("{}{unit}", (time * 10.0).round() / 10.0), &|value| {
                axis_label(*value, &y, self.is_money)
            }],
            |canvas| {
                for [low, high] in &self.bands {
                    let outline: Vec<_> =
                        scaled(low).into_iter().chain(scaled(high).into_iter().rev()).collect();
                    canvas.draw_series([Polygon::new(outline, Ink::Main.colour().mix(0.2))]).ok()?;
                }
                for (ink, points) in &self.lines {
                    canvas.draw_series(LineSeries::new(scaled(points), ink.colour().stroke_width(3))).ok()?;
                }
                let tick = |(ink, seconds): &(Ink, f64)| {
                    PathElement::new(
                        [0.0, 0.05].map(|height| (seconds / length, y.start + (y.end - y.start) * height)),
                        ink.colour().stroke_width(4),
                    )
                };
                canvas.draw_series(self.ticks.iter().map(tick)).ok().map(drop)
            },
        )
    }
}

/// Of dollars, with a line that this share are under.
pub(super) fn histogram(sample: &Sample, share: f64) -> Option<String> {
    let x = span(sample.values().iter().copied())?;
    let width = (x.end - x.start) / BINS as f64;
    let mut bins = [0u32; BINS];
    sample.values().iter().for_each(|value| bins[(((value - x.start) / width) as usize).min(BINS - 1)] += 1);
    let top = f64::from(*bins.iter().max()?) * 1.05;
    let whole = |count: &f64| if count.fract() == 0.0 { format!("{count}") } else { String::new() };
    draw([x.clone(), 0.0..top], [&|usd| axis_label(*usd, &x, true), &whole], |canvas| {
        let bars = (0..).zip(bins).filter(|(_, count)| *count > 0).map(|(bin, count)| {
            let left = x.start + f64::from(bin) * width;
            let ink = if left + width / 2.0 < 0.0 { Ink::Second } else { Ink::Main };
            Rectangle::new(
                [(left + width * 0.06, 0.0), (left + width * 0.94, count.into())],
                ink.colour().mix(0.8).filled(),
            )
        });
        canvas.draw_series(bars).ok()?;
        let ends = [0.0, top].map(|height| (sample.quantile(share), height));
        canvas.draw_series([PathElement::new(ends, Ink::Bad.colour().stroke_width(3))]).ok().map(drop)
    })
}
