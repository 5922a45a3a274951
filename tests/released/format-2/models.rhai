scorer thrift { -option.price }
rule fits when state.words > option.context { veto(); }
reward worth { if outcome.solved { 1.0 - decision.option.price } else { 0.0 } }
