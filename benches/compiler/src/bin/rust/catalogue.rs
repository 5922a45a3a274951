//! policies/catalogue, by hand.
use crate::decision::{Decision, Policy, read_options};
use serde::Deserialize;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Category {
    Audio,
    Books,
    Garden,
    Kitchen,
    Office,
    Outdoor,
    Tools,
    Toys,
}

#[derive(Deserialize)]
pub struct State {
    category: Category,
    budget: f64,
    quantity: i32,
    needed_in_days: i32,
    favourite_brand: String,
    is_member: bool,
    is_adult: bool,
}

#[derive(Deserialize)]
struct Product {
    category: Category,
    brand: String,
    price: f64,
    member_discount: f64,
    rating: f64,
    reviews: f64,
    stock: i32,
    delivery_days: i32,
    adults_only: bool,
    /// The rating weighed by its reviews, which is worked out at load.
    #[serde(skip)]
    reputation: f64,
}

pub struct Catalogue {
    products: Vec<Product>,
}

impl Policy for Catalogue {
    type State = State;

    fn load(_: &str) -> (Self, Vec<String>) {
        let (mut products, ids): (Vec<Product>, _) = read_options("data/catalogue");
        for product in &mut products {
            product.reputation = product.rating / 5.0 * product.reviews / (product.reviews + 20.0);
        }
        (Self { products }, ids)
    }

    fn decide(&mut self, s: &State, decision: &mut Decision) {
        decision.choose(self.products.iter().map(|p| {
            let total =
                p.price * f64::from(s.quantity) * if s.is_member { 1.0 - p.member_discount } else { 1.0 };
            let mut score = f64::from(p.category == s.category)
                + p.reputation
                + 0.5 * (1.0 - (total / s.budget - 0.7).abs());
            if p.delivery_days > s.needed_in_days {
                score -= 0.1 * f64::from(p.delivery_days - s.needed_in_days);
            }
            if p.brand == s.favourite_brand {
                score += 0.3;
            }
            (score, p.stock < s.quantity || total > s.budget || (p.adults_only && !s.is_adult))
        }));
    }
}
