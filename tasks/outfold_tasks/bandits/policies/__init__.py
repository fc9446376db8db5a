"""The policies. A new one is one file here, and one line below."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.bandits.policies.base import Policy

POLICIES: "Registry[Policy]" = Registry(
    {
        "ucb": "outfold_tasks.bandits.policies.ucb:UCB",
        "random": "outfold_tasks.bandits.policies.splits:RANDOM",
        "thompson": "outfold_tasks.bandits.policies.thompson:THOMPSON",
        "klucb": "outfold_tasks.bandits.policies.klucb:KLUCB",
        "ucb-tuned": "outfold_tasks.bandits.policies.ucb:UCB_TUNED",
        "moss": "outfold_tasks.bandits.policies.ucb:MOSS",
        "bayes-ucb": "outfold_tasks.bandits.policies.bayes_ucb:BAYES_UCB",
        "imed": "outfold_tasks.bandits.policies.imed:IMED",
        "exp3": "outfold_tasks.bandits.policies.exp3:EXP3",
        "epsilon-greedy": "outfold_tasks.bandits.policies.splits:EPSILON_GREEDY",
        "ab-test": "outfold_tasks.bandits.policies.splits:AB_TEST",
        "as-run": "outfold_tasks.bandits.policies.splits:AS_RUN",
        "sw-klucb": "outfold_tasks.bandits.policies.window:SLIDING_WINDOW",
        "glr-klucb": "outfold_tasks.bandits.policies.glr:GLR",
        "discounted-thompson": "outfold_tasks.bandits.policies.discounted:DISCOUNTED_THOMPSON",
        "linucb": "outfold_tasks.bandits.policies.linear:LINUCB",
        "lints": "outfold_tasks.bandits.policies.linear:LINTS",
    }
)
