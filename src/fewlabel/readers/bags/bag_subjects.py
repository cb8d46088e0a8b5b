"""Which bags are of one subject, by all that tables, names and contents show."""

import numpy as np

from fewlabel.core.wording import some
from fewlabel.data.copies import copied_bags
from fewlabel.data.grouping import joined
from fewlabel.readers.bags.found_bags import FoundBags
from fewlabel.readers.bags.named_subjects import barcode_patients
from fewlabel.readers.columns.subjects import group_names
from fewlabel.readers.options import Options


def bag_subjects(
    found: FoundBags, groupings: list[list[str] | None], options: Options
) -> tuple[np.ndarray | None, list[str]]:
    """Merge the groups that tables gave with those that the bags' names and contents show. Return them, and notes."""
    given = [group_names(groups, found.ids) for groups in groupings if groups is not None]
    if not given and options.group == "none":
        return None, []
    groups = joined(*given) if given else group_names([""] * len(found.ids), found.ids)
    copy_of = np.array(found.ids)
    for positions in copied_bags(found.bags):
        copy_of[positions] = found.ids[positions[0]]
    evidence = {"are copies of each other": copy_of}
    if options.group is None:
        evidence["have one patient's TCGA barcode"] = group_names(barcode_patients(found.ids), found.ids)
    notes = []
    for reason, grouping in evidence.items():
        merged = joined(groups, grouping)
        if (merged != groups).any():
            together = some(np.array(found.ids)[merged == merged[(merged != groups).argmax()]], 3)
            notes.append(
                f"Bags that {reason}, such as {together}, stay on one side of each fold "
                "(dataset.group=none turns it off)."
            )
        groups = merged
    return groups if given or notes else None, notes


def new_bag_subjects(found: FoundBags, written: list[str] | None) -> np.ndarray | None:
    """Return the subjects of new bags. Where no table gives one, it is the patient in the bag's barcode."""
    pairs = zip(written or [""] * len(found.ids), barcode_patients(found.ids), strict=True)
    names = [given or patient for given, patient in pairs]
    return bag_subjects(found, [names if any(names) else None], Options())[0]
