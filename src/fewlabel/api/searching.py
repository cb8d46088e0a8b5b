"""A search with Optuna. Its trials are the study's cells, so its winner's score is corrected as any answer's is."""

from collections.abc import Callable
from typing import NamedTuple

from fewlabel.api.running import PlannedStudy, headline_scores
from fewlabel.config.callbacks import Callbacks
from fewlabel.config.compose import Composer, Job
from fewlabel.config.search import Search
from fewlabel.config.validate import validate
from fewlabel.report.answers import expectation
from fewlabel.stats.answer import choose
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings
from fewlabel.tracking.mirror import Mirror


class Trial(NamedTuple):
    words: list[str]
    job: Job
    assessment: Assessment | None  # None if some fold failed


def first_jobs(composer: Composer) -> list[Job]:
    """Return the jobs of the first trials, which is all that can be checked or shown beforehand."""
    return _jobs(composer, Search(composer.swept(), composer.sweeper).ask())


def search(composer: Composer, callbacks: Callbacks, mirror: Mirror | None, say: Callable[[str], None]) -> list[Trial]:
    searching, trials = Search(composer.swept(), composer.sweeper), list[Trial]()
    while drawn := searching.ask():
        jobs = _jobs(composer, drawn)
        planned = PlannedStudy(composer, jobs)
        planned.mirror = mirror  # which gives up on W&B once, and not for each trial
        callbacks.start_jobs(jobs)
        assessments = planned.assessments_by_job(study := planned.compute(progress=False))
        scores = headline_scores(assessments)
        callbacks.end_jobs(jobs, scores)
        searching.tell(scores)
        for words, job, assessment, score in zip(drawn, jobs, assessments, scores, strict=True):
            trials.append(Trial(words, job, assessment))
            outcome = "failed" if score is None else f"{score:.3f}"
            say(f"Trial {len(trials)} of {searching.n_trials}: {outcome}  {' '.join(words)}")
        if planned.mirror:
            planned.mirror.send_cells(planned.own_results(study))
    return trials


def winner(trials: list[Trial], findings: Findings) -> str:
    scored = {trial.assessment.cell.cell_id: trial for trial in trials if trial.assessment}
    if not scored:
        return "No trial was finished."
    rivals = [one for trial in scored.values() if (one := trial.assessment) and not one.cell.saw_hidden_labels]
    if not rivals:
        return "Every trial saw the hidden labels, so none is recommended."
    answer = choose(rivals)
    # Where it also beat the study's other cells, it was chosen among those too.
    answer = next((one for one in findings.answers if one.best.cell.cell_id == answer.best.cell.cell_id), answer)
    return (
        f"Best trial: {' '.join(scored[answer.best.cell.cell_id].words)}\n"
        f"  {expectation(answer.best, answer.estimate, answer.n_cells)}\n"
        "  The trials' own scores come from the test folds that chose among them, so report the expected one."
    )


def _jobs(composer: Composer, drawn: list[list[str]]) -> list[Job]:
    jobs = [job for words in drawn for job in composer.jobs(words)]
    validate(jobs, composer)
    return jobs
