"""The `fewlabel` command. It imports nothing heavy until a subcommand needs it."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
import textwrap
from bdb import BdbQuit
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import NoReturn

from fewlabel.core.conf import GROUPS, builtin_options
from fewlabel.core.errors import InputError, TrainingError, message_of, wants_full_error

EXAMPLES = """\
examples:
  fewlabel run dataset=breast_cancer method=wasserstein_t0.8 classifier=svm
  fewlabel run -m dataset=digit_bags method=ssmilvae,ad_mil protocol.labels=20,50
  fewlabel run dataset=images dataset.path=cells method=auto
  fewlabel inspect dataset=table dataset.path=cases.csv dataset.label=diagnosis
  fewlabel suggest dataset=table dataset.path=cases.csv dataset.label=diagnosis n=20 out=runs/mine
  fewlabel fit dataset=table dataset.path=cases.csv dataset.label=diagnosis out=runs/mine
  fewlabel predict runs/mine/model new_cases.csv --out predictions.csv
  fewlabel evaluate runs/mine/model other_hospital.csv --out runs/external

settings (`fewlabel run ... --cfg` shows them all):
  protocol.folds=10 .repeats=5 .seed=0 .labels=N|null .sampling=balanced|proportional|chosen .twins=true
  protocol.splits=<file or folder> .holdout=site
  dataset.path= .label= .id= .group= .site= .positive= .classes= .drop= .name= .bag= .labels= .clinical= .text=
  dataset.outcome=classes|number|survival .event= .follow_up=
  prelabel=<table method> embedding.model=<encoder> trainer.max_epochs=100 by=[sex] out=runs/default workers=N

tab completion: eval "$(fewlabel -sc install=bash)"
"""

SHOWN = {  # the first is meant if none is given
    "--cfg": ("cells", "job", "hydra", "all"),
    "--info": ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath"),
}
COMPLETION = ("-sc", "--shell-completion")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the parser of the whole command line, and that of each command by its name."""
    choices = []
    for group in (*GROUPS, "tracker", "experiment"):
        key = "+experiment=" if group == "experiment" else f"{group}="
        names = " ".join(builtin_options(group))
        choices.append(textwrap.fill(names, 100, initial_indent=f"  {key:14}", subsequent_indent=" " * 16))
    guide = {"epilog": "\n".join([EXAMPLES, "choices:", *choices]), "formatter_class": argparse.RawTextHelpFormatter}
    about = "Find out whether unlabelled data help, which method is best, and keep the model."
    top = argparse.ArgumentParser(prog="fewlabel", description=about, **guide)  # type: ignore[arg-type]
    commands = top.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, purpose: str, settings: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose, **(guide if settings else {}))  # type: ignore[arg-type]
        if settings:
            sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
            folder = ("--config-dir", "-cd", "--config-path", "-cp")
            sub.add_argument(*folder, type=user_path, metavar="DIR", help="a folder with your own configs and modules")
            sub.add_argument("--config-name", "-cn", metavar="NAME", help="a config there to start from")
        return sub

    run = command("run", "cross-validate methods and say whether unlabelled data help", settings=True)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    run.add_argument("--dry-run", action="store_true", help="list the configurations and the folds left to do")
    run.add_argument(
        "--cfg", "-c", choices=SHOWN["--cfg"], help="show the settings; alone, those of each configuration"
    )
    run.add_argument("--package", "-p", help="with --cfg job, hydra or all, show only this part")
    run.add_argument("--resolve", action="store_true", help="changes nothing: a job's settings are always resolved")
    run.add_argument("--info", "-i", choices=SHOWN["--info"], help="show where Hydra finds the settings")
    command("inspect", "show what is read from a dataset; trains nothing", settings=True)
    command("suggest", "mark the n=20 cases to label next in <out>/to_label.csv and .html", settings=True)
    fit = command("fit", "train on everything; write <out>/model and <out>/labels.csv", settings=True)
    fit.add_argument("--overwrite", action="store_true", help="replace an existing model")
    fit.add_argument(
        "--no-estimate", dest="estimate", action="store_false", help="do not cross-validate: no scores or calibration"
    )
    predict = command("predict", "apply a saved model to new cases")
    _add_model_arguments(predict)
    predict.add_argument("--out", type=user_path, default="predictions.csv", help="default: predictions.csv")
    predict.add_argument("--heatmaps", choices=("attention", "classes"), help="what to draw for each slide")
    predict.add_argument("--thumbnails", type=user_path, metavar="FOLDER", help="slides' pictures to draw over")
    predict.add_argument("--thumbnail-scale", type=float, metavar="N", help="coordinate units in a thumbnail's pixel")
    evaluate = command("evaluate", "score a saved model on labelled cases that it has not seen")
    _add_model_arguments(evaluate)
    evaluate.add_argument("--out", type=user_path, default="runs/evaluation", help="default: runs/evaluation")
    evaluate.add_argument("--labels", type=user_path, metavar="TABLE", help="ids and labels, if the data hold none")
    for role in ("label", "event", "follow-up", "group", "site"):
        evaluate.add_argument(f"--{role}", metavar="COLUMN", help="by default that of the training data")
    evaluate.add_argument("--positive", action="append", metavar="VALUE", help="a value of the event that means seen")
    evaluate.add_argument("--by", action="append", default=[], metavar="COLUMN", help="score its subgroups; repeat it")
    evaluate.add_argument("--keep-seen", action="store_true", help="also score cases and patients that it trained on")
    report = command("report", "write <study>/report from the stored records")
    cells = "also compare these two: methods, or narrower, as in 'supervised+svm_rbf labels=50'"
    report.add_argument("--compare", nargs=2, action="append", default=[], metavar="METHOD", help=cells)
    row = "a row of the tables for a paper, as in 'auto as Ours'; repeat it, in the order that you want"
    report.add_argument("--row", action="append", default=[], metavar="METHOD", help=row)
    for sub in (run, report):
        sub.add_argument("--verbose", "-v", action="store_true", help="print every score, note and verdict")
    report.add_argument("--superseded", action="store_true", help="include records of older data or code")
    sync = command("sync", "send a study's results to W&B, without retraining")
    sync.add_argument("--project")
    sync.add_argument("--entity")
    sync.add_argument("--images", action="store_true", help="also send figures that show your own examples")
    sync.add_argument("--dashboard", action="store_true", help="also save the ready-made dashboard (needs a login)")
    for sub in (report, sync):
        sub.add_argument("study", type=user_path, nargs="?", default="runs/default", help="default: runs/default")
    return top, commands.choices


def _add_model_arguments(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("model", type=user_path, help="the folder that `fit` wrote")
    sub.add_argument("data", type=user_path, help="a table, or a file or folder of images or bags")
    repeatable = {
        "--prevalence": ("[CLASS=]SHARE", "how common a class is among these cases; by default the positive one"),
        "--sensitivity": ("[CLASS=]SHARE", "how much of a class must be found"),
        "--accept": ("COLUMN", "go on although it is unlike the training data"),
        "--trust": ("MODULE", "a library whose classes the model may hold"),
    }
    for option, (metavar, purpose) in repeatable.items():
        sub.add_argument(option, action="append", default=[], metavar=metavar, help=purpose)
    times = "for survival: the times at which to give the chance to be without the event"
    sub.add_argument("--times", nargs="+", action="extend", default=[], metavar="TIME", help=times)
    sub.add_argument("--clinical", type=user_path, metavar="TABLE", help="bags' ids, with clinical columns or patients")
    sub.add_argument("--config-dir", "-cd", type=user_path, help="the folder of your own classes, which are trusted")
    sub.add_argument("--decimal", metavar="MARK", help="the file's decimal mark, if it is not the training file's")
    sub.add_argument("--sheet", help="the sheet of a workbook")


def user_path(text: str) -> Path:
    """Read a path as a shell would, in which `~` is the home folder."""
    return Path(text).expanduser()


def _with_usual_choice(word: str, following: str) -> str:
    """argparse would take an override for the choice that may follow `--cfg` or `--info`."""
    option = {"-c": "--cfg", "-i": "--info"}.get(word, word)
    return f"{option}={SHOWN[option][0]}" if option in SHOWN and following not in SHOWN[option] else word


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse the arguments, allowing options between the overrides."""
    top, commands = parsers()
    if flag := next((word for word in argv if word in COMPLETION), None):
        from fewlabel.cli.completion import answer

        print(answer("".join(argv[argv.index(flag) + 1 :][:1]), commands))
        top.exit()
    arguments, rest = top.parse_known_args(list(map(_with_usual_choice, argv, [*argv[1:], ""])))
    if arguments.command is None:
        top.print_help()
        top.exit(2 if rest else 0)
    if rest and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in rest)):
        unknown = [word for word in rest if word.startswith("-")] or rest
        hint = ". Here it is a setting, as in by=[sex,age]" if "--by" in unknown else ""
        top.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    if rest:
        arguments.overrides += rest
    return arguments


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)


def _use_utf8() -> None:
    """Start again in Python's UTF-8 mode if the locale is ASCII, in which no accented name can be typed or opened."""
    if sys.getfilesystemencoding() == "ascii":
        os.environ["PYTHONUTF8"] = "1"  # for workers and launched jobs
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def main(argv: list[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit status."""
    if argv is None:
        _use_utf8()
        # Imports make many objects that last. Looking through them again and again, and at the exit, takes a fifth of
        # a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(sys.argv[1:] if argv is None else argv)
    # OpenMP's threads spin while they wait, which makes a fit many times slower if another program holds a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        return import_module(f"fewlabel.cli.{arguments.command}").main(arguments)
    except (InputError, TrainingError, OSError) as error:
        if wants_full_error():
            raise
        print(f"Error: {message_of(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, BdbQuit):
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, before)
