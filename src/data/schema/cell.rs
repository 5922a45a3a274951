//! Converts the cells of a table, which are text, to the types of their columns.

use serde_json::Value as Json;

use super::Type;

impl Type {
    /// Returns the path of each field of a fixed record or a union, at any depth, with `prefix` in front.
    pub fn columns(&self, prefix: &[String]) -> Vec<Vec<String>> {
        let Self::Object(record) = self.present() else { return Vec::new() };
        let with_inner = |(name, ty): (&std::sync::Arc<str>, &Self)| {
            let path = [prefix, &[name.to_string()]].concat();
            ty.columns(&path).into_iter().chain([path])
        };
        let is_closed = record.fixed || record.variants.is_some() && record.rest.is_none();
        record.fields.iter().filter(|_| is_closed).flat_map(with_inner).collect()
    }

    /// The value of a cell in the column at `path` within this type. An empty cell leaves its field out.
    ///
    /// A cell that doesn't spell a value of its type stays text, for the schema to refuse.
    pub fn read_cell(&self, path: &[String], cell: &str) -> Option<Json> {
        let trimmed = cell.trim();
        let parsed = match self.at(path).present() {
            _ if trimmed.is_empty() => return None,
            Self::Text | Self::Formatted => return Some(cell.into()),
            Self::Enum(_) => None,
            Self::Bool => match trimmed.to_lowercase().as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                _ => None,
            },
            // `3.000` is three thousand wherever the decimal mark is a comma.
            Self::Int if trimmed.rsplit_once('.').is_some_and(|(_, digits)| digits.len() == 3) => None,
            Self::Int | Self::Float => (trimmed.parse::<i64>().ok().map(Json::from))
                .or_else(|| trimmed.parse::<f64>().ok().filter(|number| number.is_finite()).map(Json::from)),
            _ if ["TRUE", "True", "FALSE", "False"].contains(&trimmed) => {
                Some(trimmed.starts_with('T').into())
            }
            _ => serde_json::from_str(trimmed).ok(),
        };
        Some(parsed.unwrap_or_else(|| trimmed.into()))
    }
}
