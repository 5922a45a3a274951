feature total = option.price
    * state.quantity
    * if state.is_member { 1.0 - option.member_discount } else { 1.0 };

scorer relevance { if option.category == state.category { 1.0 } else { 0.0 } }
/// A rating counts for more when it has many reviews.
scorer rating { option.rating / 5.0 * option.reviews / (option.reviews + 20.0) }
scorer value { 1.0 - abs(features.total / state.budget - 0.7) }

rule sold_out when option.stock < state.quantity { veto(); }
rule over_budget when features.total > state.budget { veto(); }
rule age when option.adults_only && !state.is_adult { veto(); }
rule late when option.delivery_days > state.needed_in_days {
    add(-0.1 * (option.delivery_days - state.needed_in_days));
}
rule brand when option.brand == state.favourite_brand { add(0.3); }
