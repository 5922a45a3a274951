counter spent by state.tenant per "month" in "Europe/Berlin" = outcome?.cost ?? option.price;

scorer thrift { -option.price }
rule large_refund when state.call.kind == "refund" && debug(state.call.cents) > 5000 { veto("bot"); }
rule budget when counters.spent + option.price > 100.0 { veto(); }

output spent = counters.spent;
output turn = history.session.len();
output split = bucket(state.tenant, "trial");

reward solved { if outcome.solved { 1.0 } else { 0.0 } }
reward rating { (outcome.rating ?? 0) / 4.0 }
