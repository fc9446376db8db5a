from types import SimpleNamespace

import pytest

from bandit_games import load_plugin
from outfold.bandits.policy_source import source_of
from outfold_tasks.bandits.maths import exp as quick_exp
from outfold_tasks.bandits.policies.custom import policies_in
from outfold_tasks.bandits.policies.declaration import declaration_of

SCALE = 3


def bonus(arm: SimpleNamespace):
    return SCALE * quick_exp(arm.credit)


class Base:
    c = 2
    rounds: int

    class Arm:
        credit = 0.5


class Mine(Base):
    def index(self, arm, t):
        return self.c * bonus(arm)


def test_a_class_travels_with_what_it_inherits_and_the_helpers_and_numbers_that_it_names():
    copy = policies_in(load_plugin(source_of([Mine])))["Mine"]
    sent, received = declaration_of(Mine), declaration_of(copy)
    assert (received.options, received.fields) == (sent.options, sent.fields)
    assert received.arm_fields == sent.arm_fields
    assert copy().index(SimpleNamespace(credit=0.0), 1) == pytest.approx(6)
