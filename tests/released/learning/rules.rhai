scorer thrift { -option.price }
rule fits when state.size > 9000 { veto("small"); }

reward correct { if outcome.correct { 1.0 } else { 0.0 } }
reward price { -decision.option.price }
