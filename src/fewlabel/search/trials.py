"""Running a search. Its trials are the study's cells, so its winner's score is corrected as any answer's is."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fewlabel.api.from_jobs import check_run_together, plan_study
from fewlabel.api.planned_study import PlannedStudy, RunOptions
from fewlabel.config.callbacks import Callbacks
from fewlabel.config.compose import Composer
from fewlabel.config.job import Job
from fewlabel.config.validate import validated
from fewlabel.report.facts import expectation
from fewlabel.report.screen import facts_text
from fewlabel.search.sampling import Sampler
from fewlabel.stats.answer import choose
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings


class Trial(NamedTuple):
    """One draw of the searched settings, and how it scored."""

    words: list[str]  # the drawn values, as overrides
    job: Job
    assessment: Assessment | None  # None if some fold failed


def first_jobs(composer: Composer) -> list[Job]:
    """Return the jobs of the first trials, which is all that can be checked or shown beforehand."""
    return _jobs(composer, Sampler(composer.swept(), composer.sweeper).ask())


def search(composer: Composer, options: RunOptions, callbacks: Callbacks, say: Callable[[str], None]) -> list[Trial]:
    """Draw and compute every trial. `say` is told each one's score."""
    sampler = Sampler(composer.swept(), composer.sweeper)
    trials: list[Trial] = []
    while drawn := sampler.ask():
        jobs = _jobs(composer, drawn)
        check_run_together([trial.job for trial in trials] + jobs)
        planned = plan_study(list(map(_without_twin, jobs)), options)
        callbacks.start_jobs(jobs)
        study = planned.compute(progress=False)
        scores = planned.headline_scores(study)
        callbacks.end_jobs(jobs, scores)
        sampler.tell(scores)
        for words, job, assessment, score in zip(drawn, jobs, planned.assessments(study), scores, strict=True):
            trials.append(Trial(words, job, assessment))
            shown = "failed" if score is None else f"{score:.3f}"
            say(f"Trial {len(trials)} of {sampler.n_trials}: {shown}  {' '.join(words)}")
        if options.mirror:
            options.mirror.send_cells(planned.own_results(study))
    return trials


def with_best_twin(trials: list[Trial], options: RunOptions) -> PlannedStudy:
    """Plan all the trials again, and the twin of the best one alone."""
    rivals = _rivals(trials)
    best = choose(rivals).best if rivals else None
    return plan_study(
        [one.job if best and one.assessment is best else _without_twin(one.job) for one in trials], options
    )


def best_trial_text(trials: list[Trial], findings: Findings) -> str:
    """Name the best trial, with the score to expect of it after the correction for choosing it."""
    scored = {trial.assessment.cell.cell_id: trial for trial in trials if trial.assessment}
    if not scored:
        return "No trial was finished."
    if not (rivals := _rivals(trials)):
        return "Every trial saw the hidden labels, so none is recommended."
    answer = choose(rivals)
    # Where it also beat the study's other cells, it was chosen among those too.
    answer = next((one for one in findings.answers if one.best.cell.cell_id == answer.best.cell.cell_id), answer)
    facts = facts_text(expectation(answer.best, answer.estimate, answer.n_cells))
    return (
        f"Best trial: {' '.join(scored[answer.best.cell.cell_id].words)}\n{facts}\n"
        "  Report the expected score. A trial's own is too high, since the test folds chose among them."
    )


def _rivals(trials: list[Trial]) -> list[Assessment]:
    """Return each finished cell that may be recommended, once."""
    return list({one.cell.cell_id: one for *_, one in trials if one and not one.cell.saw_hidden_labels}.values())


def _without_twin(job: Job) -> Job:
    return replace(job, settings=job.settings | {"protocol": job.settings["protocol"] | {"twins": False}})


def _jobs(composer: Composer, drawn: list[list[str]]) -> list[Job]:
    return validated([job for words in drawn for job in composer.jobs(words)])
