//! Whether two samples differ by more than noise: the Mann-Whitney test, two-sided, at 5%.

pub const FEWEST_A_SIDE: usize = 5;
const CRITICAL_Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    Lower,
    Higher,
    Unclear,
    TooFewRuns,
}

/// It uses the normal approximation, corrected for ties and for continuity.
pub fn compare(before: &[f64], after: &[f64]) -> Trend {
    if before.len().min(after.len()) < FEWEST_A_SIDE {
        return Trend::TooFewRuns;
    }
    let mut all: Vec<(f64, bool)> =
        before.iter().map(|value| (*value, false)).chain(after.iter().map(|value| (*value, true))).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranked, mut ranks_after, mut ties) = (0.0, 0.0, 0.0);
    for equal in all.chunk_by(|a, b| a.0 == b.0) {
        let count = equal.len() as f64;
        ranks_after +=
            (ranked + (count + 1.0) / 2.0) * equal.iter().filter(|(_, is_after)| *is_after).count() as f64;
        ties += count.powi(3) - count;
        ranked += count;
    }
    let (total, after) = (all.len() as f64, after.len() as f64);
    let excess = ranks_after - after * (total + 1.0) / 2.0;
    let variance = before.len() as f64 * after / 12.0 * (total + 1.0 - ties / (total * (total - 1.0)));
    if excess.abs() - 0.5 <= CRITICAL_Z * variance.max(0.0).sqrt() {
        Trend::Unclear
    } else if excess < 0.0 {
        Trend::Lower
    } else {
        Trend::Higher
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_exact_test_at_five_a_side() {
        // The exact test rejects up to two crossed pairs, and not three.
        let before = [10.0, 20.0, 30.0, 40.0, 50.0];
        assert_eq!(compare(&before, &[1.0, 2.0, 3.0, 4.0, 25.0]), Trend::Lower);
        assert_eq!(compare(&before, &[1.0, 2.0, 3.0, 4.0, 35.0]), Trend::Unclear);
        assert_eq!(compare(&before, &[60.0; 5]), Trend::Higher);
        assert_eq!(compare(&before, &[60.0; 4]), Trend::TooFewRuns);
        assert_eq!(compare(&[0.0; 9], &[0.0; 9]), Trend::Unclear);
    }
}
