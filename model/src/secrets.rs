//! Keeping API keys, which providers put in URLs, out of everything that is printed or stored.

use std::ops::Range;

/// Replaces the credentials, path and query of every URL in `text` with `***`.
pub fn redact_urls(text: &str) -> String {
    replace_secrets(text, |_| "***".to_owned())
}

/// As [`redact_urls`], but each byte stays where it was, so that positions in the text still hold.
pub fn mask_urls(text: &str) -> String {
    replace_secrets(text, |length| "*".repeat(length))
}

fn replace_secrets(text: &str, replacement: fn(usize) -> String) -> String {
    let mut safe = text.to_owned();
    for range in secret_ranges(text).into_iter().rev().filter(|range| !range.is_empty()) {
        safe.replace_range(range.clone(), &replacement(range.len()));
    }
    safe
}

fn secret_ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut end = 0;
    while let Some(found) = text[end..].find("://") {
        let start = end + found + 3;
        let ends_url = |c: char| c.is_whitespace() || "\"'`".contains(c);
        end = text[start..].find(ends_url).map_or(text.len(), |length| start + length);
        let authority_end = text[start..end].find(['/', '?', '#']).map_or(end, |length| start + length);
        if let Some(credentials) = text[start..authority_end].rfind('@') {
            ranges.push(start..start + credentials);
        }
        ranges.push((authority_end + 1).min(end)..end);
    }
    ranges
}
