//! Products of two arrays of numbers, such as embeddings.

use super::{Builtin, DEFAULTS, float};
use crate::data::schema::Type;
use crate::data::value::{EvalError, Heaps, Kinds, Value};

const VECTORS: &[(&str, Kinds)] = &[("a", Kinds::ARRAY), ("b", Kinds::ARRAY)];

pub(super) const ALL: &[Builtin] = &[
    Builtin {
        name: "dot",
        parameters: VECTORS,
        items: Kinds::NUMBER,
        returns: |_| Type::Float,
        run: |heaps, arguments| {
            Ok(Value::Float(pairs(heaps, arguments)?.fold(0.0, |sum, (a, b)| sum + a * b)))
        },
        summary: "The sum of the products of the items at each position. Unequal lengths are a fault",
        example: "dot([1, 2], [3, 0.5]) == 4.0",
        ..DEFAULTS
    },
    Builtin {
        name: "cosine",
        parameters: VECTORS,
        items: Kinds::NUMBER,
        returns: |_| Type::Float,
        run: |heaps, arguments| Ok(Value::Float(cosine(pairs(heaps, arguments)?))),
        summary: "The cosine similarity, from -1 to 1, or 0 if either is empty or all zeros. Unequal lengths are a fault",
        example: "cosine([3, 4], [6, 8]) == 1.0",
        ..DEFAULTS
    },
];

/// Returns the items of two arrays, position by position. The caller has checked the items of the first.
fn pairs<'a>(
    heaps: &'a Heaps<'_>,
    arguments: &[Value],
) -> Result<impl Iterator<Item = (f64, f64)> + Clone + use<'a>, EvalError> {
    let (a, b) = (heaps.view().items(arguments[0]), heaps.walk(arguments[1])?);
    if a.len() != b.len() {
        return Err(EvalError::other(format!(
            "the arrays have different lengths, {} and {}",
            a.len(),
            b.len()
        )));
    }
    if let Some(stray) = b.iter().find(|item| item.number().is_none()) {
        return Err(EvalError::other(format!(
            "each item must be {}, but one is {}",
            Kinds::NUMBER,
            stray.kind()
        )));
    }
    Ok(a.iter().zip(b).map(|(a, b)| (float(*a), float(*b))))
}

fn cosine(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    // Each vector is divided by its largest item, so that its squares neither overflow nor vanish.
    let largest =
        pairs.clone().fold((0.0_f64, 0.0_f64), |most, (a, b)| (most.0.max(a.abs()), most.1.max(b.abs())));
    if largest.0 == 0.0 || largest.1 == 0.0 {
        return 0.0;
    }
    let (mut product, mut a_squared, mut b_squared) = (0.0, 0.0, 0.0_f64);
    for (a, b) in pairs.map(|(a, b)| (a / largest.0, b / largest.1)) {
        product += a * b;
        a_squared += a * a;
        b_squared += b * b;
    }
    (product / (a_squared * b_squared).sqrt()).clamp(-1.0, 1.0)
}
