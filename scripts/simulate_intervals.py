"""Whether intervals hold the score of the model that `fit` gives, and how often verdicts are false or found.

Each trial draws a population, a sample of it and a quick learner, and goes through the real splitter and statistics,
with one repeat or five. The populations are real tables and normal classes, from no signal to a strong one.
`supervised` and `auto` go through `fewlabel.fit` instead, and are slow. The suite's tables need FEWLABEL_DATA.

An entry for intervals is their coverage, their width over the least that would cover 95%, and the estimate's mean error
in points. One for verdicts is how often a tie was called a difference, and how often a real gain was found.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulated_studies import LEARNERS, SUITE_TABLES, Normal, Ridge, Rows, Study, real_table

import fewlabel
from fewlabel.outcomes import classes
from fewlabel.outcomes.metrics import binary_auc
from fewlabel.stats.answer import choose
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.comparison import Paired
from fewlabel.stats.noise import LEVEL

METRICS = ("balanced_accuracy", "auc")
SIGNALS, WIDTHS = (0, 0.5, 1, 1.5, 2, 3), (5, 20, 60)
MOST_DRAWN = 0.4  # of a table's rarest class, so that few rows are drawn twice
ROWS_A_SITE = 50  # of the new sites that give the truth
RIVALS = (
    *LEARNERS,
    Ridge(0.03),
    Ridge(30),
    *(Ridge(0.3, sharpness, seed) for seed, sharpness in enumerate((0.2, 0.5, 3))),
)


@dataclass(frozen=True)
class Setting:
    labels: int  # of each class
    folds: int = 10
    budget: int = 0  # of each class, where the other labels are hidden
    commoner: int = 1  # how many times as common the first class is
    grouping: str = ""
    n_groups: int = 0

    def __str__(self):
        labels = (
            f"{self.labels} labels a class"
            if self.commoner == 1
            else f"{self.commoner * self.labels} and {self.labels} labels"
        )
        budget = f"a budget of {self.budget} of " if self.budget else ""
        groups = f" in {self.n_groups} {self.grouping}" if self.grouping else ""
        return budget + labels + groups + ("" if self.grouping == "sites" else f", {self.folds} folds")

    def draw(self, tables, rng):
        """Return a population and a sample of it."""
        large = [name for name in tables if MOST_DRAWN * np.bincount(real_table(name).y).min() >= self.labels]
        population = Normal(int(rng.choice(WIDTHS)), float(rng.choice(SIGNALS)))
        if self.grouping:
            shared = rng.choice((0.3, 0.8) if self.grouping == "patients" else (0, 0.1, 0.4))
            population = replace(population, grouping=self.grouping, n_groups=self.n_groups, shared=float(shared))
        elif large and rng.random() < 0.6:
            population = Rows(str(rng.choice(large)))
        sizes = [self.commoner * self.labels] + [self.labels] * (population.n_classes - 1)
        return population, population.draw(sizes, rng)

    def study(self, sample, seed):
        budget = self.budget * (sample.y.max() + 1) or None
        return Study(sample.dataset(), seed, min(self.folds, len(sample.y)), 5 if seed % 3 == 0 else 1, budget)


def errors(estimate, truth):
    value, low, high = estimate
    return {"covers": low - 1e-9 <= truth <= high + 1e-9, "error": value - truth, "width": high - low} | {
        "reach": high - value if truth > value else value - low
    }


def one_method(setting, tables, seed, metrics=METRICS):
    rng = np.random.default_rng(seed)
    (population, sample), learner = setting.draw(tables, rng), LEARNERS[rng.integers(len(LEARNERS))]
    study = setting.study(sample, seed)
    assessment = Assessment(study.cross_validate(learner, sample.X))
    # Where each site is scored alone, the AUC compares cases of one site.
    by_site = setting.grouping == "sites" and not assessment.held_out.pooled
    new = population.fresh(ROWS_A_SITE) if by_site else population.fresh()
    probabilities = study.fit_and_predict(learner, sample.X, new.X)
    truth = study.data.outcome.scores(new.y, probabilities)
    if by_site:
        sites = zip(new.y.reshape(-1, ROWS_A_SITE) == 1, probabilities[:, 1].reshape(-1, ROWS_A_SITE), strict=True)
        truth["auc"] = np.mean([binary_auc(*site) for site in sites])
    return {metric: errors(assessment.expected(metric), truth[metric] or 0) for metric in metrics}


def these_sites(setting, tables, seed):
    """The truth is each fold's model on new cases of the site that it left out."""
    rng = np.random.default_rng(seed)
    (_, sample), learner = setting.draw(tables, rng), LEARNERS[rng.integers(len(LEARNERS))]
    study, new = setting.study(sample, seed), sample.more_of_its_groups()
    assessment = Assessment(study.cross_validate(learner, sample.X))
    if assessment.held_out.pooled:
        return {}
    truth = pd.DataFrame(study.scores_at_left_out_sites(learner, sample.X, new)).mean()
    return {metric: errors(assessment.of_these_models(metric), truth[metric]) for metric in METRICS}


def winner(setting, tables, seed):
    """The study's answer among eight learners. Its metric is balanced accuracy for tables, and AUC for bags."""
    population, sample = setting.draw(tables, np.random.default_rng(seed))
    study, new, found = setting.study(sample, seed), population.fresh(), {}
    results = [study.cross_validate(learner, sample.X) for learner in RIVALS]
    for kind, metric in zip(("table", "bags"), METRICS, strict=True):
        rivals = [Assessment(replace(result, cell=replace(result.cell, kind=kind))) for result in results]
        answer = choose(rivals)
        probabilities = study.fit_and_predict(RIVALS[rivals.index(answer.best)], sample.X, new.X)
        found[metric] = errors(answer.estimate, study.data.outcome.scores(new.y, probabilities)[metric])
    return found


def fitted(setting, tables, seed, method):
    population, sample = setting.draw(tables, rng := np.random.default_rng(seed))
    data = sample.dataset(unlabelled=population.draw([30] * population.n_classes, rng).X)
    model = fewlabel.fit(data, method, seed=seed, verbose=False, settings={"workers": 1})
    new = population.fresh()
    truth = data.outcome.scores(new.y, model.method.infer(new.dataset().examples).probabilities)
    return {metric: errors(model.card.expected[metric], truth[metric]) for metric in METRICS}


def verdict(setting, tables, seed):
    """Two learners see the rows through noise of their own, so they tie. A third sees them as they are."""
    rng = np.random.default_rng(seed)
    (population, sample), learner = setting.draw(tables, rng), LEARNERS[rng.integers(len(LEARNERS))]
    study, noise = setting.study(sample, seed), rng.choice((0.3, 0.7, 1.5))
    views = [(sample.X + noise * rng.normal(size=sample.X.shape)) / np.hypot(1, noise) for _ in range(2)]
    first, second, clear = (Assessment(study.cross_validate(learner, X)).held_out for X in (*views, sample.X))
    can_gain, found = getattr(population, "signal", 1) > 0 and noise > 0.5, {}
    for metric in METRICS:
        tie, gain = Paired(first, second).compare(metric), Paired(clear, second).compare(metric)
        is_found = float(gain.p_value < LEVEL and gain.gain > 0)
        found[metric] = {"false": tie.p_value < LEVEL, "found": is_found if can_gain else np.nan}
    return found


def entry(trials):
    if "false" in trials:
        return f"{trials.false.mean():.1%}, {trials.found.mean():.0%}"
    needed = (trials.error.abs() / trials.reach).fillna(0).quantile(1 - LEVEL)
    covers, error, width = trials[["covers", "error", "width"]].mean()
    return f"{covers:.1%}, {1 / needed:.2f}, {100 * error:+.1f} ({width:.2f} wide)"


FOLDS = [Setting(labels, folds) for labels, folds in product((4, 10, 30, 100, 350), (2, 3, 10))]
BUDGETS = [Setting(labels, folds, budget) for (labels, budget), folds in product(((50, 4), (250, 25)), (2, 10))]
GROUPS = [
    Setting(6, commoner=9),
    Setting(24, 8, grouping="patients", n_groups=8),
    *(Setting(150, folds, grouping="patients", n_groups=50) for folds in (3, 10)),
    *(Setting(200, folds, grouping="blocks", n_groups=n) for n, folds in ((10, 3), (10, 10), (20, 10))),
]
SITES = [Setting(labels, grouping="sites", n_groups=n) for n, labels in product((4, 10), (50, 350))]
CORNERS = [Setting(labels, folds) for labels, folds in product((4, 30, 350), (2, 10))]
KINDS = {  # the trial, its settings, and how many trials each has
    "folds": (one_method, FOLDS, 500),
    "sites": (one_method, SITES, 500),
    "these_sites": (these_sites, SITES, 300),
    "verdicts": (verdict, [*CORNERS, *BUDGETS[::3], GROUPS[0], *GROUPS[3::2], *SITES[1::2]], 300),
    "groups": (one_method, GROUPS, 300),
    "budgets": (one_method, BUDGETS, 300),
    "winner": (winner, CORNERS, 150),
    "metrics": (partial(one_method, metrics=classes.METRICS), [Setting(30)], 500),
    "supervised": (partial(fitted, method="supervised"), [Setting(4), Setting(30)], 60),
    "auto": (partial(fitted, method="auto"), [Setting(4), Setting(30)], 12),
}


def main():
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("kinds", nargs="*", default=list(KINDS), help=", ".join(KINDS))
    options.add_argument("--trials", type=int, help="for each setting; by default 12 to 500, by their cost")
    options.add_argument("--seed", type=int, default=1000, help="the first. The rules were developed on others.")
    options.add_argument("--tables", nargs="+", default=SUITE_TABLES, help="built-in tables, or suite/<task>")
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    for kind in arguments.kinds:
        trial, settings, n_trials = KINDS[kind]
        seeds = range(arguments.seed, arguments.seed + (arguments.trials or n_trials))
        print(f"{kind}, {len(seeds)} trials each")
        for setting in settings:
            found = Parallel(arguments.jobs)(delayed(trial)(setting, arguments.tables, seed) for seed in seeds)
            by_metric = pd.DataFrame(filter(None, found))
            entries = (f"{metric} {entry(pd.DataFrame(list(trials)))}" for metric, trials in by_metric.items())
            print(f"  {setting!s:52}", *entries, sep="   ", flush=True)


if __name__ == "__main__":
    main()
