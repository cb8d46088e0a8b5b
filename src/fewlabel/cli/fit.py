"""`fewlabel fit`: train on everything and keep the model."""

import argparse

from fewlabel.api.from_jobs import plan_fit
from fewlabel.cli.single import single_job
from fewlabel.config.specs import idle_trainer_notes
from fewlabel.core.screen import print_wrapped
from fewlabel.core.wording import some
from fewlabel.models.folder import CARD


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    job = single_job(arguments, defaults=("method=auto", "protocol.labels=null"))
    planned = plan_fit(job, job.settings["out"], arguments.overwrite, arguments.estimate)
    print_wrapped(planned.dataset.description(), *idle_trainer_notes([job]))
    model = planned.train(print_wrapped)
    folder, labels_path = planned.save(model)

    labels = model.labels
    assert labels is not None
    sources = labels.source.value_counts()
    learner = " + ".join(filter(None, [planned.candidate.name, planned.candidate.classifier]))
    print_wrapped(" ".join([f"Fitted {learner} with {sources['given']} labels.", *model.method.notes_, *model.notes]))
    assert model.card is not None
    print_wrapped(*("  " + line for line in model.card.gist))
    print(f"Model:  {folder}\nCard:   {folder / CARD}")
    print(f"Labels: {labels_path} ({some(f'{count} {kind}' for kind, count in sources.items())})")
    if len(ranked := labels.nsmallest(5, "label_next").dropna(subset="label_next")):
        print(f"Most worth labelling next: {some(ranked.id)}")
    for note in planned.outputs.notes:
        print(note)
    return 0
