//! Bad input, shown in its place in the file.

use std::fmt;
use std::ops::Range;

use gauntlet_model::text::{is_unsafe_to_show, printable};
use gauntlet_model::{mask_urls, redact_urls};
use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};

#[derive(Clone, Debug)]
pub struct ScenarioError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    /// Such as `crash.toml:12`.
    place: String,
    message: String,
    help: Option<String>,
    snippet: Option<(NamedSource<String>, Range<usize>)>,
}

impl ScenarioError {
    /// An error with no line to point at.
    pub fn new(place: impl fmt::Display, message: impl AsRef<str>) -> Self {
        let [place, message] = [&place.to_string(), message.as_ref()].map(safe);
        Self(Box::new(Details { place, message, help: None, snippet: None }))
    }

    pub(crate) fn in_text(file: &str, text: &str, span: Range<usize>, message: &str) -> Self {
        let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        let mut error = Self::new(format!("{file}:{line}"), message);
        // Both keep each byte in its place. The lines shown may hold an API key, or an escape code.
        let mask = |c: char| match is_unsafe_to_show(c) && !"\r\t".contains(c) {
            true => "?".repeat(c.len_utf8()),
            false => c.to_string(),
        };
        let shown: String = mask_urls(text).chars().map(mask).collect();
        error.0.snippet = Some((NamedSource::new(safe(file), shown), span));
        error
    }

    #[must_use]
    pub fn with_help(mut self, help: Option<String>) -> Self {
        self.0.help = help.as_deref().map(safe);
        self
    }
}

fn safe(text: &str) -> String {
    printable(&redact_urls(text))
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.0.place, self.0.message)
    }
}

impl std::error::Error for ScenarioError {}

impl Diagnostic for ScenarioError {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.0.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.0.snippet.as_ref().map(|(source, _)| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (_, span) = self.0.snippet.as_ref()?;
        Some(Box::new(std::iter::once(LabeledSpan::underline(span.clone()))))
    }
}
