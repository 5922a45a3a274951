//! Recognises a record of JSON Lines without parsing it.

/// Returns the first line of `input` without trailing white space, if it starts with `{` and ends with `}`, and the
/// line after it starts with `{`. The number is the position of that next line.
///
/// No valid value can go on past such a line, since `{` can't follow `}`, and a malformed record ends there too.
pub(super) fn braced_line(input: &[u8]) -> Option<(&str, usize)> {
    let end = memchr::memchr(b'\n', input)?;
    let line = input[..end].trim_ascii_end();
    let is_braced = line.starts_with(b"{") && line.ends_with(b"}") && input.get(end + 1) == Some(&b'{');
    if is_braced { Some((str::from_utf8(line).ok()?, end + 1)) } else { None }
}

/// Whether the object that starts a braced line may close before the line's last byte.
pub(super) fn closes_early(line: &[u8]) -> bool {
    let inner = line.get(1..line.len().saturating_sub(1)).unwrap_or_default();
    if memchr::memchr(b'}', inner).is_none() {
        return false;
    }
    let (mut depth, mut in_text, mut scanned) = (1_usize, false, 0);
    for position in memchr::memchr3_iter(b'{', b'}', b'\\', inner) {
        // A position before `scanned` is that of an escaped byte.
        let Some(between) = inner.get(scanned..position) else { continue };
        in_text ^= between.iter().fold(false, |is_odd, byte| is_odd ^ (*byte == b'"'));
        scanned = position + 1;
        match (inner[position], in_text) {
            (b'\\', _) => scanned += 1,
            (_, true) => {}
            (b'{', _) => depth += 1,
            _ if depth == 1 => return true,
            _ => depth -= 1,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::closes_early;
    use crate::data::document::tests::{CASES, Generator};

    #[test]
    fn a_line_closes_early_when_its_first_value_does() {
        let (mut generator, mut counts) = (Generator(fastrand::Rng::with_seed(4)), [0; 2]);
        for _ in 0..CASES {
            let line = String::from_iter((0..generator.0.usize(1..3)).map(|_| generator.any_object(2)));
            let line = generator.mutated(line);
            let mut values = serde_json::Deserializer::from_str(&line).into_iter::<IgnoredAny>();
            if line.starts_with('{')
                && line.ends_with('}')
                && values.next().is_some_and(|first| first.is_ok())
            {
                let is_early = values.byte_offset() < line.len();
                assert_eq!(closes_early(line.as_bytes()), is_early, "{line}");
                counts[usize::from(is_early)] += 1;
            }
        }
        assert!(counts.iter().all(|count| *count > CASES / 10), "{counts:?}");
    }
}
