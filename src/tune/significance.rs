//! Whether two samples differ by more than noise. Both tests are two-sided, at 5%.

pub const FEWEST_A_SIDE: usize = 5;
const SIGNIFICANCE: f64 = 0.05;
/// The standard deviations that a normal variable passes with that probability.
const CRITICAL_Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    Lower,
    Higher,
    Unclear,
    TooFewRuns,
}

#[derive(Clone, Copy)]
pub struct FailureCount {
    pub failed: usize,
    pub runs: usize,
}

/// The Mann-Whitney test, which ranks all the costs together and asks whether those after lie higher or lower
/// than chance would put them. It uses the normal approximation, corrected for ties and for continuity.
pub fn compare_costs(before: &[f64], after: &[f64]) -> Trend {
    if before.len().min(after.len()) < FEWEST_A_SIDE {
        return Trend::TooFewRuns;
    }
    let mut all: Vec<(f64, bool)> =
        before.iter().map(|value| (*value, false)).chain(after.iter().map(|value| (*value, true))).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranked, mut rank_sum_after, mut ties) = (0.0, 0.0, 0.0);
    for equal in all.chunk_by(|a, b| a.0 == b.0) {
        // Equal values share the mean of the ranks that they take up.
        let count = equal.len() as f64;
        let rank = ranked + (count + 1.0) / 2.0;
        rank_sum_after += rank * equal.iter().filter(|(_, is_after)| *is_after).count() as f64;
        ties += count.powi(3) - count;
        ranked += count;
    }
    let (total, after) = (all.len() as f64, after.len() as f64);
    let excess = rank_sum_after - after * (total + 1.0) / 2.0;
    let variance = before.len() as f64 * after / 12.0 * (total + 1.0 - ties / (total * (total - 1.0)));
    if excess.abs() - 0.5 <= CRITICAL_Z * variance.max(0.0).sqrt() {
        Trend::Unclear
    } else if excess < 0.0 {
        Trend::Lower
    } else {
        Trend::Higher
    }
}

/// Fisher's exact test, since failures are too rare for an approximation.
pub fn compare_failures(before: FailureCount, after: FailureCount) -> Trend {
    if before.runs.min(after.runs) < FEWEST_A_SIDE {
        return Trend::TooFewRuns;
    }
    // After a hundred good runs, the test alone would take one failure among the next five for a rise. An
    // outage is the likelier cause of that.
    let is_a_single_failure = before.failed + after.failed == 1;
    if is_a_single_failure || fisher_probability(before, after) > SIGNIFICANCE {
        Trend::Unclear
    } else if after.failed * before.runs < before.failed * after.runs {
        Trend::Lower
    } else {
        Trend::Higher
    }
}

/// The chance of a split of the failures between the two sides that is at least as unlikely as this one, if
/// the change made no difference.
fn fisher_probability(before: FailureCount, after: FailureCount) -> f64 {
    let (runs, failures) = (before.runs + after.runs, before.failed + after.failed);
    // Logarithms, since the factorials themselves overflow from 171 runs on.
    let mut log_factorials = vec![0.0];
    for number in 1..=runs {
        log_factorials.push(log_factorials[number - 1] + (number as f64).ln());
    }
    let log_choose =
        |all: usize, some: usize| log_factorials[all] - log_factorials[some] - log_factorials[all - some];
    let chance_of = |failed_after: usize| {
        let log_ways =
            log_choose(after.runs, failed_after) + log_choose(before.runs, failures - failed_after);
        (log_ways - log_choose(runs, failures)).exp()
    };
    // The margin keeps rounding from leaving out a split that is exactly as likely.
    let limit = chance_of(after.failed) * (1.0 + 1e-7);
    let possible = failures.saturating_sub(before.runs)..=failures.min(after.runs);
    possible.map(chance_of).filter(|chance| *chance <= limit).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_exact_test_at_five_a_side() {
        // The exact test rejects up to two crossed pairs, and not three.
        let before = [10.0, 20.0, 30.0, 40.0, 50.0];
        assert_eq!(compare_costs(&before, &[1.0, 2.0, 3.0, 4.0, 25.0]), Trend::Lower);
        assert_eq!(compare_costs(&before, &[1.0, 2.0, 3.0, 4.0, 35.0]), Trend::Unclear);
        assert_eq!(compare_costs(&before, &[60.0; 5]), Trend::Higher);
        assert_eq!(compare_costs(&before, &[60.0; 4]), Trend::TooFewRuns);
        assert_eq!(compare_costs(&[0.0; 9], &[0.0; 9]), Trend::Unclear);
    }

    fn count((failed, runs): (usize, usize)) -> FailureCount {
        FailureCount { failed, runs }
    }

    #[test]
    fn fishers_probability_is_that_of_counting_the_splits() {
        // Of the 70 ways to put four failures among eight runs, 34 are as lopsided as three to one, and 2 are
        // four to none. Both of two failures fall among 5 of 25 runs in 10 ways of 300.
        for (before, after, want) in
            [((1, 4), (3, 4), 34.0 / 70.0), ((0, 4), (4, 4), 2.0 / 70.0), ((0, 20), (2, 5), 10.0 / 300.0)]
        {
            assert!(
                (fisher_probability(count(before), count(after)) - want).abs() < 1e-9,
                "{before:?} {after:?}"
            );
        }
    }

    #[test]
    fn one_failure_is_noise_and_a_real_change_is_not() {
        for (before, after, want) in [
            ((0, 30), (1, 5), Trend::Unclear),
            ((0, 500), (1, 5), Trend::Unclear),
            ((0, 10), (2, 5), Trend::Unclear),
            ((0, 20), (2, 5), Trend::Higher),
            ((400, 2000), (300, 2000), Trend::Lower),
            ((9, 9), (9, 9), Trend::Unclear),
            ((0, 30), (4, 4), Trend::TooFewRuns),
        ] {
            assert_eq!(compare_failures(count(before), count(after)), want, "{before:?} {after:?}");
        }
    }
}
