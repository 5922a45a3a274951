//! Looks a password up in libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::Path;

/// Returns the password on the first line that matches the host, port, database and user.
///
/// As in libpq, a file that is missing or that other users can read is not used.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o077 != 0 {
        return None;
    }
    let text = std::fs::read(path).ok()?;
    String::from_utf8_lossy(&text).lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = fields(line).into_iter();
        let matches = wanted.iter().all(|wanted| fields.next().is_some_and(|it| it == "*" || it == *wanted));
        fields.next().filter(|_| matches)
    })
}

/// Splits a line at its colons. A backslash escapes the character after it.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
