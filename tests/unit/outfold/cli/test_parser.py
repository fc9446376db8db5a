import contextlib
import io
import re

import pytest

from outfold.cli.parser import COMMANDS, parse
from outfold_tasks.errors import InputError


def options_with_a_value(command):
    """Each option that the command's help shows with a value: (flag, a value, whether it repeats)."""
    with contextlib.redirect_stdout(io.StringIO()) as shown, pytest.raises(SystemExit):
        parse([command, "--help"])
    for entry in re.split(r"\n(?=  -)", shown.getvalue().partition("options:")[2]):
        if match := re.match(r"  (--[\w-]+) (\S+)", entry):
            flag, placeholder = match.groups()
            value = placeholder[1:].partition(",")[0] if placeholder.startswith("{") else "1"
            yield flag, value, "(repeatable)" in entry


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_with_one_value_may_be_given_twice(command):
    for flag, value, repeats in options_with_a_value(command):
        if not repeats:
            with pytest.raises(InputError, match=f"^{flag} is given twice"):
                parse([command, flag, value, f"{flag}={value}"])


def test_a_second_target_is_refused_wherever_the_file_stands():
    with pytest.raises(InputError, match="--target is given twice"):
        parse(["ensemble", "--target", "a", "train.csv", "--target", "b"])


def test_a_first_value_of_zero_counts_as_given():
    with pytest.raises(InputError, match="--port is given twice"):
        parse(["flower", "--port", "0", "--port", "5555"])


def test_lists_and_flags_may_be_repeated():
    options = parse(["ensemble", "--drop", "a", "t.csv", "--drop", "b", "--quiet", "--quiet"])
    assert (options["train"], options["drop"], options["quiet"]) == ("t.csv", ["a", "b"], True)
