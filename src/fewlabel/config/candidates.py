"""From a job to its candidate: the method, with the names and commands that its records keep."""

from dataclasses import replace

from fewlabel.config.assemble import build_method
from fewlabel.config.commands import fit_arguments, fit_command, run_command
from fewlabel.config.job import Job
from fewlabel.config.naming import changes_in, data_settings, part_name, variant
from fewlabel.config.specs import Spec, method_spec, twin_spec, validation_share
from fewlabel.data.dataset import Source
from fewlabel.methods.clinical import WithClinical, has_columns
from fewlabel.methods.clinical_scores import ScoresWithClinical
from fewlabel.methods.continuous import unserved
from fewlabel.study.plan import Candidate
from fewlabel.tabular.auto_scores import AutoScores


def candidate_of(job: Job, source: Source, with_twin: bool = False) -> Candidate:
    """Return the job's method for these data. Only a study needs its twin."""
    has_pixels = getattr(source.whole().examples, "are_images", False)
    spec = method_spec(job, source.content, source.outcome, has_pixels=has_pixels)
    if not source.outcome.is_discrete and (spec["method"].node["role"] == "labeler" or "prelabel" in spec):
        raise unserved(spec.get("prelabel", spec["method"]).name, source.outcome)
    candidate = _candidate(job, source, spec["method"].name, spec)
    if with_twin and (twin := twin_spec(job, source.content, source.outcome, spec, has_pixels)):
        return replace(candidate, twin=_candidate(job, source, *twin))
    return candidate


def _candidate(job: Job, source: Source, name: str, spec: Spec) -> Candidate:
    changes = changes_in(spec, job.files)
    method, parts = build_method(spec, changes, source.outcome, validation_share(job, spec))
    examples = source.whole().examples
    if has_columns(examples):
        method = WithClinical(method) if source.outcome.is_discrete else ScoresWithClinical(method, AutoScores())
    settings = {"dataset": data_settings(job) | {"name": source.name}}
    return Candidate(
        name=name,
        method=method,
        unlabelled=spec["method"].node["unlabelled"],
        classifier=spec["classifier"].name if "classifier" in spec else "",
        variant=variant(job, spec, changes),
        named_parts={part_name(group, spec[group], changes): part for group, part in parts.items()},
        settings=settings | {group: choice.shown() for group, choice in spec.items()},
        command=run_command(job),
        fit_command=fit_command(job, name, spec),
        fit_arguments=fit_arguments(job, source, spec, changes),
    )
