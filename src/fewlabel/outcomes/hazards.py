"""The estimators of survival analysis, on labels that are times with a sign: minus for a censored one."""

import numpy as np
from scipy.optimize import minimize

BLOCK_PAIRS = 2**22


def times_of(y: np.ndarray) -> np.ndarray:
    """Return the time of the event, or of the last contact."""
    return np.abs(y)


def had_event(y: np.ndarray) -> np.ndarray:
    """Mark the cases whose event was seen. A time of 0 has a sign too."""
    return ~np.signbit(y) & ~np.isnan(y)


class RiskSets:
    """For each time at which an event was seen, the cases that were still followed. All labels must be known."""

    def __init__(self, y: np.ndarray) -> None:
        self.times, self.n_events = np.unique(y[had_event(y)], return_counts=True)
        self.n_passed = np.searchsorted(self.times, times_of(y), "right")  # of those times, by each case's own

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of the cases' values over each set."""
        return np.bincount(self.n_passed, values, len(self.times) + 1)[::-1].cumsum()[::-1][1:]

    def hazard(self, scores: np.ndarray) -> np.ndarray:
        """Return Breslow's cumulative hazard of a case with score 0: before the first time, and from each one on."""
        return np.r_[0, np.cumsum(self.n_events / self.sums(np.exp(scores)))]

    def expected_events(self, scores: np.ndarray) -> np.ndarray:
        """Return each case's cumulative hazard at its own time."""
        return self.hazard(scores)[self.n_passed] * np.exp(scores)


def cox_coefficients(X: np.ndarray, y: np.ndarray, penalty: float, prior: np.ndarray | float = 0.0) -> np.ndarray:
    """Maximise Cox's partial likelihood, with Breslow's rule for ties, less `penalty` / 2 times |β − prior|²."""
    sets, events = RiskSets(y), had_event(y)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        scores, offset = X @ coefficients, coefficients - prior
        scores = (scores - scores.max()).clip(-500)
        value = sets.n_events @ np.log(sets.sums(np.exp(scores))) - scores[events].sum() + penalty / 2 * offset @ offset
        return value, X.T @ (sets.expected_events(scores) - events) + penalty * offset

    return minimize(loss, np.zeros(X.shape[1]) + prior, jac=True, method="L-BFGS-B").x


def concordance_counts(y: np.ndarray, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each case how many of its pairs the risks order rightly, ties counting half, and how many it has.

    As in Harrell's C, a pair is an event and a case that was followed for longer, or was censored at that time.
    """
    places = 2 * np.unique(times_of(y), return_inverse=True)[1] + ~had_event(y)
    right, pairs = np.zeros((2, len(y)))
    events = np.flatnonzero(had_event(y))
    for firsts in np.array_split(events, len(events) * len(y) // BLOCK_PAIRS + 1):
        are_pairs = places[firsts, None] < places
        halves = are_pairs * ((risks[firsts, None] > risks).astype(np.uint8) + (risks[firsts, None] >= risks))
        for counts, of_pairs, unit in ((right, halves, 0.5), (pairs, are_pairs, 1.0)):
            counts += unit * of_pairs.sum(axis=0)
            counts[firsts] += unit * of_pairs.sum(axis=1)
    return right, pairs


def brier_scores(y: np.ndarray, survival: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return Graf's squared errors of (cases, times) chances to survive, over the chance to be followed."""
    times, events = times_of(y), had_event(y)
    lost_at, n_lost = np.unique(times[~events], return_counts=True)
    n_later = len(y) - np.searchsorted(np.sort(times), lost_at, "right")
    followed = np.r_[1, np.cumprod(n_later / (n_later + n_lost))]  # Kaplan and Meier's, for being censored
    weights = np.divide(1, followed, out=np.zeros(len(followed)), where=followed > 0)
    of_case, of_time = (weights[np.searchsorted(lost_at, when, "right")] for when in (times, at))
    return np.where(times[:, None] > at, (1 - survival) ** 2 * of_time, survival**2 * (events * of_case)[:, None])


def kaplan_meier(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return times from 0, and the share of the cases that are without the event from each on."""
    from scipy.stats import CensoredData, ecdf

    curve = ecdf(CensoredData.right_censored(times_of(y), ~had_event(y))).sf
    return np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]


def share_surviving(y: np.ndarray, time: float) -> float:
    """Return Kaplan and Meier's estimate at one time, or NaN if no case was followed so long."""
    times, shares = kaplan_meier(y)
    return float(shares[times <= time][-1]) if times[-1] >= time or not shares[-1] else np.nan
