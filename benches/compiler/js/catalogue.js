"use strict";
const products = require("./common.js").read("catalogue", "options");
const reputations = Float64Array.from(products, (p) => ((p.rating / 5) * p.reviews) / (p.reviews + 20));

function decide(s, decision) {
  const { scores, vetoed } = decision;
  for (let i = 0; i < products.length; i++) {
    const p = products[i];
    const total = p.price * s.quantity * (s.is_member ? 1 - p.member_discount : 1);
    let score = (p.category === s.category ? 1 : 0) + reputations[i] + 0.5 * (1 - Math.abs(total / s.budget - 0.7));
    if (p.delivery_days > s.needed_in_days) score -= 0.1 * (p.delivery_days - s.needed_in_days);
    if (p.brand === s.favourite_brand) score += 0.3;
    scores[i] = score;
    vetoed[i] = p.stock < s.quantity || total > s.budget || (p.adults_only && !s.is_adult) ? 1 : 0;
  }
  decision.choose();
}

module.exports = { ids: products.map((it) => it.id), decide };
