// The reward is what the selector itself maximises, so the weight of `size` is its beta.

require beta_is_a_cost { params.beta >= 0.0 }

output beta = params.beta;

reward benefit { outcome.benefit }
reward size { -params.beta * outcome.size }
