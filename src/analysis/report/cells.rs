//! Table cells as text, shared by the terminal and HTML forms of a report.

pub(crate) type Rows = Vec<Vec<String>>;

pub(super) fn three_decimals(number: Option<f64>) -> String {
    number.map_or("-".to_owned(), |number| format!("{:.3}", number + 0.0))
}
