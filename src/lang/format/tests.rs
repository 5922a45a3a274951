use include_dir::{Dir, include_dir};

use super::format;
use crate::diagnostic::Source;

static RULES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/rules");

#[test]
fn every_prefix_of_every_shipped_rule_file_is_formatted_or_has_a_syntax_error() {
    let files =
        RULES.dirs().flat_map(Dir::files).filter(|it| it.path().extension().is_some_and(|it| it == "rhai"));
    let (mut formatted, mut refused) = (0, 0);
    crate::lang::with_stack(|| {
        for file in files {
            let text = file.contents_utf8().unwrap();
            for (end, _) in text.char_indices() {
                match format(&Source::new("prefix.rhai", &text[..end])) {
                    Ok(_) => formatted += 1,
                    Err(error) => {
                        assert_ne!(error.code(), "format", "{} up to byte {end}", file.path().display());
                        refused += 1;
                    }
                }
            }
        }
    });
    assert!(formatted > 1000 && refused > 1000, "{formatted} were formatted and {refused} refused");
}

#[test]
fn an_editors_text_keeps_its_byte_order_mark_and_line_ends() {
    let source = Source::new("a.rhai", "\u{feff}// é\r\nconst A=`a\r\nb`;");
    assert_eq!(format(&source).unwrap(), "\u{feff}// é\r\nconst A = `a\r\nb`;\r\n");
}
