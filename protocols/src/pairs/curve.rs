//! The two curves that a pair can have, in floats. They value shares and size the market's trades; what a swap pays is
//! always the contract's own answer.

/// Amounts and prices are raw.
#[derive(Clone, Copy)]
pub(super) enum Curve {
    /// x * y stays the same.
    Product,
    /// x^3 * y + x * y^3 does, in whole tokens. `units` are the raw units of one of each.
    Stable { units: [f64; 2] },
}

impl Curve {
    /// Grows in proportion with the reserves, and stays the same along the curve.
    pub fn size(self, [x, y]: [f64; 2]) -> f64 {
        match self {
            Self::Product => (x * y).sqrt(),
            Self::Stable { units } => {
                let (x, y) = (x / units[0], y / units[1]);
                (x * y * (x * x + y * y)).sqrt().sqrt()
            }
        }
    }

    /// Of the first token in the second.
    pub fn price(self, [x, y]: [f64; 2]) -> f64 {
        match self {
            _ if x == 0.0 => 0.0,
            Self::Product => y / x,
            Self::Stable { units } => {
                let ratio = y / units[1] / (x / units[0]);
                ratio * (3.0 + ratio * ratio) / (1.0 + 3.0 * ratio * ratio) * units[1] / units[0]
            }
        }
    }

    /// The reserves of a pool of this size at this price.
    pub fn reserves(self, size: f64, price: f64) -> [f64; 2] {
        match self {
            Self::Product => [size / price.sqrt(), size * price.sqrt()],
            Self::Stable { units } => {
                // With r for y / x, (1 - price) / (1 + price) is the cube of (1 - r) / (1 + r).
                let price = price * units[0] / units[1];
                let root = libm::cbrt((1.0 - price) / (1.0 + price));
                let ratio = (1.0 - root) / (1.0 + root);
                let x = size / (ratio * (1.0 + ratio * ratio)).sqrt().sqrt();
                [x * units[0], x * ratio * units[1]]
            }
        }
    }

    /// What must join one side of the reserves for `out` to leave the other.
    pub fn input_for(self, reserves: [f64; 2], side: usize, out: f64) -> f64 {
        let left = reserves[1 - side] - out;
        let mut enough = reserves[side] * out / left;
        if matches!(self, Self::Product) || !(enough > 0.0 && enough.is_finite()) {
            return if left > 0.0 { enough } else { f64::INFINITY };
        }
        let size = self.size(reserves);
        let holds = |input: f64| {
            let after = reserves[side] + input;
            self.size(if side == 0 { [after, left] } else { [left, after] }) >= size
        };
        while !holds(enough) && enough.is_finite() {
            enough *= 2.0;
        }
        let mut too_little = 0.0;
        for _ in 0..60 {
            let middle = (too_little + enough) / 2.0;
            if holds(middle) { enough = middle } else { too_little = middle }
        }
        enough
    }
}
