from pathlib import Path

import pytest

from outfold import InputError
from outfold.bandits.job import BanditJob
from outfold.bandits.policies import read_policies
from outfold.job_file import make_job


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "ucb:c=1:C=2"}, "given c twice"),
        ({"policy": "exp3:gamma=2"}, "from 0 to 1"),
        ({"policy": "Mine:n=1.5", "plugin": "mine.py"}, "a whole number"),
        ({"plugin": "mine.py"}, "--plugin has no effect"),
        ({"order": "file"}, "--order has no effect"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(options, message):
    Path("mine.py").write_text(
        "class Mine:\n n: int = 1\n def choose(self, arms, t): return self.n"
    )
    with pytest.raises(InputError, match=message):
        read_policies(make_job(BanditJob, {"means": [0.1, 0.2]} | options))
