"""From a job to its candidate: the method, with the names and commands that its records keep."""

from dataclasses import replace

from fewlabel.config.assemble import build_method
from fewlabel.config.commands import fit_arguments, fit_command, run_command
from fewlabel.config.job import Job
from fewlabel.config.naming import changes_in, data_settings, part_name, variant
from fewlabel.config.specs import Spec, method_spec, twin_spec
from fewlabel.data.dataset import Source
from fewlabel.data.examples import Bags, Table
from fewlabel.methods.clinical import WithClinical, WithColumns
from fewlabel.study.plan import Candidate


def candidate_of(job: Job, source: Source, with_twin: bool = False) -> Candidate:
    """Return the job's method for these data. Only a study needs its twin."""
    spec = method_spec(job, source.content)
    candidate = _candidate(job, source, spec["method"].name, spec)
    if with_twin and (twin := twin_spec(job, source.content, spec)):
        return replace(candidate, twin=_candidate(job, source, *twin))
    return candidate


def _candidate(job: Job, source: Source, name: str, spec: Spec) -> Candidate:
    changes = changes_in(spec, job.files)
    method, parts = build_method(spec, changes)
    examples = source.whole().examples
    if isinstance(examples, Bags) and examples.clinical is not None:
        method = WithClinical(method)
    elif isinstance(examples, Table) and examples.texts and examples.beside_texts is not None:
        method = WithColumns(method)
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
        fit_arguments=fit_arguments(job, source.content, spec, changes),
    )
