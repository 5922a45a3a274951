//! Seeded random choices, and the text that both policies and states draw from.

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.usize(..end)
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    /// From `least` to `most` results of `make`.
    pub fn several<T>(&mut self, least: usize, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(least..=most)).map(|_| make(self)).collect()
    }

    /// Text of 0 to 40 bytes. Two draws are often equal, or differ only in their length or in one byte.
    pub fn text(&mut self) -> String {
        const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCD";
        let length = match self.below(10) {
            0..5 => {
                return self
                    .pick(&["", "a", "a", "gold", "gold", "free", " é b ", "x", "len", "12"])
                    .to_owned();
            }
            5..8 => self.pick(&[3, 4, 7, 8, 9, 15, 16, 17, 32, 33]),
            _ => self.below(LETTERS.len() + 1),
        };
        let start = if self.percent(15) { LETTERS.len() - length } else { 0 };
        let mut text = LETTERS[start..start + length].to_owned();
        if length > 0 && self.percent(25) {
            let anywhere = self.below(length);
            let position = self.pick(&[anywhere, length - 1]);
            text.replace_range(position..=position, "_");
        }
        text
    }
}
