const BIG_SPENDER = 1000.0;

fn spent(orders) { orders.map(|order| order.total).sum() }

/// Whether the ticket takes a while to read.
feature long = state.text.len() > params.long_text;
feature valuable = spent(state.orders) > BIG_SPENDER;
feature plan = params.plans[state.plan];

counter tickets by option.id over "1h" = 1;
