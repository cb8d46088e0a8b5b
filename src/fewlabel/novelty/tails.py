"""How far out a new value may lie and still be like those seen."""

import numpy as np

TAIL = 10  # the outermost values, whose spacing shows how heavy a tail is


def upper_bounds(logs: np.ndarray, chance: float, rows_a_subject: float = 1, margin: float = 0) -> np.ndarray:
    """Return the bound of each column that a new value passes with this chance. `logs` are logarithms, with gaps.

    Where there are values enough, that is one of them. Otherwise it is predicted from the k outermost, as an
    exponential tail of unknown scale: if they exceed the next one by S in all, a value beyond that one passes it by
    t with the chance (1 + t / S)^-k. `margin` is added to each excess, since equal values do not show that no other
    can occur. A column with fewer than two values has no bound.

    >>> upper_bounds(np.arange(999.0)[:, None], 0.1)
    array([899.])
    """
    counts = np.count_nonzero(~np.isnan(logs), axis=0)
    descending = -np.sort(-logs, axis=0)  # gaps come last
    columns, last = np.arange(logs.shape[1]), np.maximum(counts - 1, 0)
    k = np.clip(round(TAIL * rows_a_subject), 0, np.where(last == 1, 1, last // 2))
    start = descending[k, columns]
    excess = np.nansum((descending[: k.max(initial=0)] - start).clip(0), axis=0) + margin * k
    rarity = (k + 1) / (counts + 1) / chance
    independent = np.maximum(k / rows_a_subject, 1)
    predicted = start + excess * independent / np.maximum(k, 1) * (rarity ** (1 / independent) - 1)
    seen = descending[np.clip(np.floor(chance * (counts + 1)).astype(int) - 1, 0, last), columns]
    has_enough = chance * (counts + 1) >= TAIL / 2 * rows_a_subject
    return np.select([counts < 2, has_enough], [np.inf, seen], predicted)
