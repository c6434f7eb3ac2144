//! `--sort`, for the lists whose last line is the one that matters most.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SortOrder {
    /// The newest last
    Time,
    /// The most expensive last
    Cost,
}

impl SortOrder {
    /// `rows` come in time order. An unknown cost sorts first.
    pub fn sort<T>(self, rows: &mut [T], usd: impl Fn(&T) -> Option<f64>) {
        if self == Self::Cost {
            rows.sort_by(|a, b| usd(a).unwrap_or(-1.0).total_cmp(&usd(b).unwrap_or(-1.0)));
        }
    }

    /// What the last rows are.
    pub fn pick(self) -> &'static str {
        match self {
            Self::Time => "newest",
            Self::Cost => "most expensive",
        }
    }
}
