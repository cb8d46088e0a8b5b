"""Composing a sweep's jobs with fewlabel's loader, against Hydra's public `compose`."""

from hydra import compose, initialize_config_dir
from measure import seconds

from fewlabel.config.compose import Composer
from fewlabel.core.conf import CONF


def ours():
    return Composer(["+experiment=topological_table"], multirun=True).jobs()


def public(jobs):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        for job in jobs:
            compose("config", job.overrides)


if __name__ == "__main__":
    own = seconds(ours)  # the first call, since later ones reuse the merged files
    theirs = seconds(public, jobs := ours())
    print(f"{len(jobs)} jobs: {own:.1f} s, against {theirs:.1f} s with hydra.compose: {own / theirs:.2f} of its time")
