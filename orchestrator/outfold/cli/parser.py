"""The command line's grammar. A job's options come from its fields in jobs.py."""

import argparse
from collections.abc import Collection
from itertools import takewhile
from typing import Any, NoReturn, get_origin

from outfold.ensembles.jobs import FIXED_IN_A_REFIT, EnsembleJob
from outfold.ensembles.monitoring.job import ScoreJob
from outfold.experiments.job import AllocateJob
from outfold.jobs import Job, Question
from outfold.kinds import KINDS
from outfold_tasks.errors import InputError, suggest

COMMANDS = {
    **{name: (kind.purpose, kind.example) for name, kind in KINDS.items()},
    "refit": (
        "train a run's members again on new data, with the same settings and no search",
        "outfold refit runs/claims this_year.csv --out runs/claims-2",
    ),
    "predict": (
        "predict new rows with a finished run",
        "outfold predict runs/claims new.csv --out predictions.csv",
    ),
    "score": (
        "score models on newly labelled rows, and say which columns have drifted since training",
        "outfold score champion.outfold runs/challenger march.csv --by region --out reports/march",
    ),
    "export": (
        "write a run's model as one file: for `predict`, or as ONNX",
        "outfold export runs/claims --out claims.outfold",
    ),
    "prune": ("free what a finished run no longer needs", "outfold prune runs/claims"),
    "compare": (
        "score several runs on the same rows, and say whether they clearly differ",
        "outfold compare runs/claims runs/claims-60s",
    ),
    "allocate": (
        "say whether to ship an arm of an A/B test, and how to split tomorrow's traffic",
        "outfold allocate --counts past_test.csv --control A --mde 0.05",
    ),
    "status": (
        "show a run's steps, workers and time left, and its or an export's audit record",
        "outfold status runs/claims",
    ),
    "resume": ("go on with a run, reusing its finished steps", "outfold resume runs/claims"),
    "cancel": ("stop a run, keeping its finished steps", "outfold cancel runs/claims"),
    "report": ("write a run's report.html again", "outfold report runs/claims"),
    "up": (
        "start Redis, workers and Flower on this machine, until Ctrl-C",
        "outfold up --workers 4",
    ),
    "worker": (
        "serve queues of a broker",
        "OUTFOLD_BROKER=redis://:PASSWORD@HOST:6379/0 outfold worker --queues train,mcmc",
    ),
    "cluster": (
        "show a broker's workers, running jobs and waiting steps",
        "OUTFOLD_BROKER=redis://... outfold cluster",
    ),
    "flower": (
        "serve Flower for a broker",
        "OUTFOLD_BROKER=redis://... outfold flower --port 5555",
    ),
}


JOBS = (*KINDS, "refit")  # the commands that start one
SEVERAL_FILES = {"blend": ("--test",)} | dict.fromkeys(
    ("ensemble", "refit"), ("--oof", "--oof-test")
)


class StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a second one, which argparse would let win."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if option_string and getattr(namespace, self.dest) is not self.default:
            raise InputError(f"{option_string} is given twice, and takes one value. Give it once.")
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.register("action", None, StoreOnce)  # for every option that names no action

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(argv: list[str]) -> dict[str, Any]:
    """Only the options that were given, so that a job file can supply the rest."""
    root = Parser("outfold", description="Cross-validated blends, and bandit regret studies.")
    root.epilog = "example: outfold ensemble data/diamonds.parquet --target price"
    root.add_argument("--version", action="store_true", help="show the version")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")
    for name, (summary, example) in COMMANDS.items():
        parser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        _add_options(name, parser)
    if not argv or argv[0] not in COMMANDS:
        if argv and not argv[0].startswith("-"):
            raise InputError(f"There is no command {argv[0]!r}. {suggest(argv[0], COMMANDS)}")
        root.parse_args(argv or ["--help"])
        return {"command": "version"}
    parser = commands.choices[argv[0]]
    words = argv[1:]
    if "--means" in words[:-1]:  # argparse would take a value such as -1,2 for an option
        at = words.index("--means")
        words[at : at + 2] = [f"--means={words[at + 1]}"]
    options, unknown = parser.parse_known_intermixed_args(_with_every_file(argv[0], words))
    if unknown:
        word = unknown[0].partition("=")[0]
        hint = (
            suggest(word, parser._option_string_actions) if word.startswith("-") else "Remove it."
        )
        raise InputError(f"`outfold {argv[0]}` does not take {word!r}. {hint}")
    return {"command": argv[0]} | {k: v for k, v in vars(options).items() if v not in (None, [])}


def _with_every_file(command: str, words: list[str]) -> list[str]:
    """The shell turns `--test *_test.csv` into several words, and each is one of that option's.

    Where the option stands before the command's own files, or several times, it takes one word.
    """
    for flag in SEVERAL_FILES.get(command, ()):
        if words.count(flag) == 1 and not words[0].startswith("-"):
            start = words.index(flag) + 2
            more = list(takewhile(lambda word: not word.startswith("-"), words[start:]))
            flagged = [each for word in more for each in (flag, word)]
            words = [*words[:start], *flagged, *words[start + len(more) :]]
    return words


def _add_options(command: str, parser: argparse.ArgumentParser) -> None:
    if command in KINDS:
        _add_fields(parser, KINDS[command].job, KINDS[command].positional)
    elif command == "allocate":
        _add_fields(parser, AllocateJob, None)
    elif command == "refit":
        _add_refit(parser)
    elif command == "score":
        text = "run folders or exports, the champion first; then the new rows, labelled or not"
        parser.add_argument("paths", nargs="*", metavar="MODEL... FILE", help=text)
        _add_fields(parser, ScoreJob, None, ScoreJob.model_fields.keys() - {"seed"})
    if command in (*JOBS, "allocate", "score"):
        parser.add_argument("--config", metavar="FILE", help="a TOML job file; options here win")
    elif command in ("predict", "export", "prune", "status", "resume", "cancel", "report"):
        also = ", or an exported model" if command in ("predict", "export", "status") else ""
        parser.add_argument("run", metavar="RUN", help=f"the run folder{also}")
    if command == "export":
        text = "the file to write; ONNX if it ends in .onnx"
        parser.add_argument("--out", metavar="MODEL", required=True, help=text)
        text = "rows on which to check an ONNX file; default: the run's training file"
        parser.add_argument("--check", metavar="FILE", help=text)
    if command == "predict":
        parser.add_argument("file", metavar="FILE", help="the rows to predict")
        parser.add_argument("--out", metavar="FILE", required=True, help="the CSV file to write")
        parser.add_argument(
            "--decimal", choices=["point", "comma"], help="if the file is not as in training"
        )
        parser.add_argument(
            "--dates", choices=["dmy", "mdy"], help="if the file is not as in training"
        )
        parser.add_argument("--sheet", metavar="NAME", help="of a workbook")
        parser.add_argument("--explain", action="store_true", help="add each column's contribution")
    if command == "compare":
        parser.add_argument("runs", nargs="*", metavar="RUN", help="two or more run folders")
        parser.add_argument("--metric", metavar="NAME", help="default: the first run's")
    if command in ("predict", "export", "worker"):
        text = "a Python file with learners or policies of your own (repeatable)"
        parser.add_argument("--plugin", metavar="FILE", action="append", help=text)
    if command in ("resume", "cancel", "worker", "flower", "cluster"):
        parser.add_argument("--broker", metavar="URL", help="default: OUTFOLD_BROKER")
    if command in ("resume", "worker"):
        text = "the shared folder or s3:// bucket, as this machine sees it; default: the job's"
        parser.add_argument("--store", metavar="URL", help=text)
    if command == "resume":
        parser.add_argument("--jobs", metavar="N", help="go on locally, with so many processes")
        parser.add_argument(
            "--raw", metavar="FILE", help="of a bandit study: write each replication"
        )
        parser.add_argument(
            "--plot", metavar="FILE", help="of a bandit study: write the regret figure"
        )
        parser.add_argument(
            "--log-x", action="store_true", default=None, help="with a logarithmic axis of rounds"
        )
    if command in (*JOBS, "resume"):
        parser.add_argument(
            "--detach", action="store_true", help="check the job, and run it in the background"
        )
    if command in (*JOBS, "resume", "status", "allocate", "score", "compare", "cluster"):
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    if command == "worker":
        parser.add_argument("--queues", metavar="LIST", help="default: train,mcmc,bandit")
        parser.add_argument("--concurrency", metavar="N", type=_count, help="default: one a core")
        text = "for all its steps; default: the machine's or the container's"
        parser.add_argument("--memory-mb", metavar="MB", type=_count, help=text)
        parser.add_argument("--cache", metavar="DIR", help="for inputs; default: ~/.cache/outfold")
        parser.add_argument("--cache-mb", metavar="MB", type=_count, help="default: 10000")
        parser.add_argument(
            "--check",
            action="store_true",
            default=None,
            help="only test that a worker is up on this machine",
        )
    if command == "up":
        parser.add_argument(
            "--workers",
            metavar="N",
            type=_count,
            help="slots for training, and as many for bandits; default: one a core",
        )
    if command in ("up", "flower"):
        parser.add_argument(
            "--port", type=int, choices=range(65536), metavar="PORT", help="Flower's; default: 5555"
        )
    if command == "flower":
        parser.add_argument(
            "--address", help="default: 127.0.0.1; others need OUTFOLD_FLOWER_LOGIN"
        )


def _add_refit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the folder of a finished ensemble")
    parser.add_argument("train", nargs="?", metavar="FILE", help="default: the run's own table")
    usual = {"out", "compact", "test", "drop", "plugin", "oof", "oof_test", *Job.placement}
    others = EnsembleJob.model_fields.keys() - usual - FIXED_IN_A_REFIT - {"train"}
    _add_fields(parser, EnsembleJob, None, usual)
    inherited = parser.add_argument_group("options whose default is the run's own")
    _add_fields(inherited, EnsembleJob, None, others, with_defaults=False)


def _add_fields(
    parser: argparse._ActionsContainer,
    job: type[Question],
    positional: str | None,
    only: Collection[str] | None = None,
    with_defaults: bool = True,
) -> None:
    names = [name for name in job.model_fields if only is None or name in only]
    for name in sorted(names, key=lambda name: name in Job.model_fields):
        field = job.model_fields[name]
        assert isinstance(field.json_schema_extra, dict)
        shown_as, text = field.json_schema_extra["as"], field.description
        flag = f"--{name.replace('_', '-')}"
        if name == positional:
            count = "*" if get_origin(field.annotation) is list else "?"
            parser.add_argument(name, nargs=count, metavar=str(shown_as), help=text)
        elif shown_as == "":
            parser.add_argument(flag, action="store_true", default=None, help=text)
        elif shown_as and get_origin(field.annotation) is list:
            parser.add_argument(
                flag, action="append", metavar=str(shown_as), help=f"{text} (repeatable)"
            )
        elif shown_as:
            default = (
                ""
                if field.is_required() or field.default is None or not with_defaults
                else f" (default: {field.default})"
            )
            parser.add_argument(flag, metavar=str(shown_as), help=f"{text}{default}")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number, at least 1")
    return int(text)
