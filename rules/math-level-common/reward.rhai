/// The quality weights must add up to 1.
require quality_weights_sum_to_one { abs(params.reward.quality_weights.values().sum() - 1.0) < 1e-6 }

/// The stability weights must add up to 1.
require stability_weights_sum_to_one { abs(params.reward.stability_weights.values().sum() - 1.0) < 1e-6 }
