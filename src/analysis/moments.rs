//! Means, variances and correlations in one pass, by Welford's method.

/// The running count, mean and sum of squared deviations of a sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moments {
    pub count: u64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// The moments of `count` values, of which `ones` are 1 and the rest are 0.
    pub fn of_indicator(ones: u64, count: u64) -> Self {
        let mean = ones as f64 / count.max(1) as f64;
        Self { count, mean, squares: ones as f64 * (1.0 - mean) }
    }

    pub fn add(&mut self, number: f64) {
        self.merge(Self { count: 1, mean: number, squares: 0.0 });
    }

    pub fn merge(&mut self, other: Self) {
        if other.count > 0 {
            let (gap, share) =
                (other.mean - self.mean, other.count as f64 / (self.count + other.count) as f64);
            self.squares += other.squares + gap * gap * share * self.count as f64;
            self.mean += gap * share;
            self.count += other.count;
        }
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then_some(self.mean)
    }

    /// The sum of the squared distances of the values from `centre`.
    pub fn squared_deviations_from(&self, centre: f64) -> f64 {
        self.squares + self.count as f64 * (self.mean - centre).powi(2)
    }
}

/// Reports show only the mean, so that is all that is serialized.
impl serde::Serialize for Moments {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.mean().serialize(serializer)
    }
}

/// The running moments of two paired variables, with their sum of cross products.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pairs {
    pub first: Moments,
    pub second: Moments,
    products: f64,
}

impl Pairs {
    pub fn add(&mut self, first: f64, second: f64) {
        let gap = first - self.first.mean;
        self.first.add(first);
        self.second.add(second);
        self.products += gap * (second - self.second.mean);
    }

    /// Returns Pearson's correlation, or `None` if either variable is constant.
    pub fn correlation(&self) -> Option<f64> {
        Some(self.products / (self.first.squares * self.second.squares).sqrt()).filter(|it| it.is_finite())
    }
}
