"""Saying in words what some examples hold."""

import numpy as np

from fewlabel.core.wording import counted, some
from fewlabel.data.examples import Examples, Table
from fewlabel.data.wild_values import extremes_of, find_fences, is_wild, summarise

QUICKLY_READ_BYTES = 2**30  # larger sets of bags are read through only by `inspect`


def is_quick_to_read(examples: Examples) -> bool:
    """Tell whether a mere note is worth a pass over all the examples."""
    return isinstance(examples, Table) or examples.nbytes <= QUICKLY_READ_BYTES


def wild_value_notes(examples: Examples, ids: np.ndarray, limit: int) -> list[str]:
    """Return a note that names up to `limit` of the values that will be clipped, if there are any."""
    if isinstance(examples, Table):
        numbers = examples.frame.select_dtypes("number")
        names, values = list(numbers.columns), numbers.to_numpy(dtype=np.float64)
        wild = is_wild(values, find_fences(values))
    elif examples.are_images:
        return []
    else:
        summary = summarise(examples)
        fences = find_fences(extremes_of(summary))
        names = list(examples.feature_names or (f"feature {n + 1}" for n in range(examples.instance_shape[0])))
        values = np.where(is_wild(summary.least, fences), summary.least, summary.greatest)
        wild = is_wild(values, fences)
    cells = [f"{names[column]} = {values[case, column]:g} (id {ids[case]})" for case, column in np.argwhere(wild)]
    return [f"Extreme values, far beyond the rest of their column, are clipped: {some(cells, limit)}."] if cells else []


def shape_text(examples: Examples) -> str:
    """Say how many examples there are, and of what shape."""
    if isinstance(examples, Table):
        n_others = examples.frame.shape[1] - len(examples.texts)
        if not examples.texts:
            return f"{len(examples)} rows x {n_others} features"
        others = f" and {counted(n_others, 'other feature')}" if n_others else ""
        return f"{len(examples)} rows of text in {some(examples.texts)}{others}"
    if examples.are_whole_images:
        return f"{len(examples)} {'grey' if examples.instance_shape[0] == 1 else 'colour'} images"
    shape = " x ".join(map(str, examples.instance_shape))
    instances = f"{shape} images" if examples.are_images else f"instances with {shape} features"
    return f"{len(examples)} bags of {instances}"
