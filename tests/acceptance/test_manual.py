"""The manual's worked examples print what it says that they do."""

import re
import shlex
from pathlib import Path

import pytest

from harness import ROOT, outfold, outfold_in_process

NUMBER = r"-?\d[\d,]*(?:\.\d+)?"
JOB_PAGES = "ensemble", "targets", "blend", "handover", "experiments", "bandit", "evaluate"


def examples(page):
    """Each command, with its output."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)


def numbers(words):
    return [float(word.replace(",", "")) for word in words]


def check(shown, printed):
    """`...` stands for anything. Numbers may differ a little, as they do between processors."""
    rest = " ".join(printed.split())
    for part in filter(None, map(str.strip, " ".join(shown.split()).split("..."))):
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, part)))
        found = re.search(pattern, rest)
        assert found, f"{part!r} is not in:\n{printed}"
        assert numbers(found.groups()) == pytest.approx(numbers(re.findall(NUMBER, part)), 0.1), (
            part
        )
        rest = rest[found.end() :]


# Those that share a run go together.
@pytest.mark.parametrize(
    "pages",
    [
        ("README.md", "docs/ensemble.md", "docs/handover.md"),
        *((f"docs/{name}.md",) for name in JOB_PAGES if name not in ("ensemble", "handover")),
    ],
    ids=lambda pages: pages[0],
)
def test_each_page_opens_with_a_true_example(pages):
    Path("data").symlink_to(ROOT / "data")
    for page in pages:
        assert examples(page)
        for command, shown in examples(page):
            program, *words = shlex.split(command)
            if program == "cat":
                check(shown, Path(*words).read_text())
            else:
                done = outfold(*words)
                check(shown, done.stderr + done.stdout)


def test_the_year_in_production_goes_as_told():
    Path("data").symlink_to(ROOT / "data")
    year = examples("docs/production.md")
    assert len(year) == 9
    for command, shown in year:
        done = outfold_in_process(*shlex.split(command)[1:])
        check(shown, done.stderr + done.stdout)
