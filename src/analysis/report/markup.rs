//! The sections and tables that an HTML report is built from.

use maud::{Markup, html};

use super::cells::Rows;

pub(super) fn section(title: &str, content: Markup) -> Markup {
    html! { section { h2 { (title) } (content) } }
}

pub(super) fn wide_section(title: &str, content: Markup) -> Markup {
    html! { section.wide { h2 { (title) } (content) } }
}

pub(super) fn table(rows: &Rows) -> Markup {
    table_with_class(None, rows)
}

/// Renders a table whose first row is a heading, and whose columns after the first hold numbers.
pub(super) fn numeric_table(rows: &Rows) -> Markup {
    table_with_class(Some("figures"), rows)
}

fn table_with_class(class: Option<&str>, rows: &Rows) -> Markup {
    html! {
        @if rows.is_empty() {
            p { "None." }
        } @else {
            table class=[class] {
                @for row in rows {
                    tr {
                        @for cell in row {
                            @let verdict = ["met", "missed"].into_iter().find(|it| it == cell);
                            td class=[verdict] { (cell) }
                        }
                    }
                }
            }
        }
    }
}
