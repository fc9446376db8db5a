"""`evaluate`, and bandits with a context."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold_in_process
from logs import even_log, simulated_log, visitors_log

ROLES = {"arm": "arm", "reward": "click", "propensity": "p", "quiet": True, "folds": 3}
WORDS = (
    "evaluate",
    "log.csv",
    "--arm",
    "arm",
    "--reward",
    "click",
    "--propensity",
    "p",
    "--folds",
    3,
)


def test_a_log_gives_values_that_hold_the_truth_and_a_policy_for_new_visitors(page):
    log, truth = simulated_log(6000, 4)
    log.assign(visitor=log.index + 1).to_csv("log.csv", index=False)
    chances = pd.DataFrame(np.eye(4)[truth.argmax(1)]).assign(visitor=log.index + 1)
    chances[::-1].to_csv("oracle.csv", index=False)
    policies = [f"--policy={name}" for name in ("uniform", "arm:2", "learned", "oracle.csv")]
    summary = json.loads(
        outfold_in_process(
            *WORDS, *policies, "--context", "x*", "--id", "visitor", "--out", "run", "--json"
        ).stdout
    )
    learned = truth[log.index, outfold.load("run").oof.learned].mean()
    wanted = {
        "uniform": truth.mean(),
        "arm:2": truth[:, 2].mean(),
        "learned": learned,
        "oracle.csv": truth.max(1).mean(),
    }
    for name, value in wanted.items():
        low, high = summary["policies"][name]["dr"]["interval"]
        assert abs(value - (low + high) / 2) < 0.7 * (high - low) < 0.06
    weights = 0.25 / log.p
    uniform = summary["policies"]["uniform"]
    assert summary["logged"] == pytest.approx(log.click.mean())
    assert uniform["ips"]["value"] == pytest.approx((weights * log.click).mean())
    assert uniform["snips"]["value"] == pytest.approx(np.average(log.click, weights=weights))
    assert uniform["effective_rows"] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert uniform["largest_weights"][0] == pytest.approx(weights.max())
    assert learned > 0.97 * wanted["oracle.csv"]

    new, truth = simulated_log(500, 4, seed=1)
    new[["x2", "x1", "x0"]].to_csv("new.csv", index=False)
    outfold_in_process("predict", "run", "new.csv", "--out", "arms.csv")
    assert truth[new.index, pd.read_csv("arms.csv").arm].mean() > 0.97 * truth.max(1).mean()
    assert (
        json.loads(outfold_in_process("resume", "run", "--json").stdout)["steps"]["computed"] == 0
    )
    page.goto(Path("run/report.html").absolute().as_uri())
    assert "clearly beats the best single arm" in page.inner_text("h1")
    assert page.locator("#policies tr").count() == 6
    clicks = page.locator("#arms tr td:nth-child(6)").all_inner_texts()
    assert sorted(map(int, clicks)) == sorted(log.groupby("arm").click.sum())


def test_where_context_tells_nothing_the_learned_policy_is_not_flattered():
    log, truth = simulated_log(1500, 6, features=12, personal=0)
    result = outfold.evaluate(log, context="x*", **ROLES)
    assert result.policies.low["learned"] < truth.mean(0).max()
    assert f"shows {truth.mean(0).argmax()} to everyone" in repr(result)


def test_with_no_propensity_it_is_estimated_and_that_is_said():
    log, truth = simulated_log(6000, 3, greed=2, personal=2)
    with pytest.warns(outfold.OutfoldWarning, match="it is estimated from the context"):
        result = outfold.evaluate(log, context="x*", policy="arm:0", **ROLES | {"propensity": None})
    assert np.corrcoef(result.oof.propensity, log.p)[0, 1] > 0.97
    assert result.policies.value["arm:0"] == pytest.approx(truth[:, 0].mean(), abs=0.04)
    assert abs(log.click[log.arm == 0].mean() - truth[:, 0].mean()) > 0.08


def test_what_the_log_cannot_answer_is_said_in_words():
    log, _ = simulated_log(3000, 2, greed=0)
    young = log.x0 < 0
    log.loc[young, ["arm", "p"]] = 0, 1.0
    log.loc[log.index[~young & (log.arm == 0)][0], "p"] = 1e-6
    log.to_csv("log.csv", index=False)
    Path("new.csv").write_text("0,1,fresh\n0.5,0.3,0.2\n")
    done = outfold_in_process(
        *WORDS, "--policy", "arm:0", "--policy", "arm:1", "--policy", "new.csv", "--out", "run"
    )
    assert len(re.findall(r"(arm:.|new.csv) +cannot say", done.stdout)) == 3
    heavy, half, fresh = outfold.load("run").summary["policies"].values()
    assert "1.0 effective rows" in heavy["reason"]
    assert re.match(r"about (4|5).% of its choices", half["reason"])
    assert (half["dr"]["value"], fresh["ips"]["value"], fresh["unsupported_arms"]) == (
        None,
        None,
        ["fresh"],
    )


def test_a_cost_is_minimised_with_no_context_at_all():
    log = pd.DataFrame({"arm": np.tile(["a", "b"], 500), "p": 0.5})
    log["click"] = (log.arm == "a") * 5 + np.random.default_rng(0).normal(10, 1, 1000)
    result = outfold.evaluate(log, lower_is_better=True, **ROLES)
    assert result.policies.value.to_dict() == pytest.approx(
        {"uniform": 12.5, "learned": 10}, abs=0.15
    )
    assert result.predict(log[:2]).tolist() == ["b", "b"]
    assert "nothing to personalise on. The arm that looks best is b." in repr(result)


@pytest.mark.parametrize(
    ("cell", "options", "cause"),
    [
        (0, {}, "it is 0 in line 9 of log.csv"),
        (1.5, {}, "it is 1.5 in line 9 of log.csv"),
        (0.5, {"policy": "odd.csv"}, "add up to 0.9, not 1, in line 3 of odd.csv"),
        (0.5, {"policy": "arm:7"}, "never shows the arm '7'"),
        (0.5, {"policy": "lerned"}, "Did you mean 'learned'"),
        (0.5, {"policy": "ucb"}, "equal chance"),
        (0.5, {"context": "click"}, "not known before"),
        (0.5, {"propensity": 0.05}, "disproves --propensity 0.05"),
        (0.5, {"categorical": "x0"}, "--categorical has no effect"),
        (0.5, {"categorical": "x0", "context": "x1"}, "names 'x0', which --context does not"),
        (0.5, {"replications": 8}, "--replications has no effect"),
    ],
)
def test_bad_input_is_refused_with_its_line(cell, options, cause):
    log, _ = simulated_log(50, 2)
    log.loc[7, "p"] = cell
    log.to_csv("log.csv", index=False)
    Path("odd.csv").write_text("0,1\n0.5,0.5\n0.5,0.4\n")
    with pytest.raises(outfold.InputError, match=re.escape(cause)):
        outfold.evaluate("log.csv", **ROLES | options)
    assert not Path("runs").exists()


def test_a_context_that_follows_from_the_arm_stops_the_command_before_any_work():
    log, _ = even_log([0.3, 0.3], 2000, 0)
    log["opened"] = np.random.default_rng(1).random(2000) < 0.2 + 0.3 * log.arm
    log.drop(columns="p").to_csv("log.csv", index=False)
    words = "evaluate", "log.csv", "--arm", "arm", "--reward", "click", "--context", "*"
    assert (
        "goes with 'opened' more"
        in outfold_in_process(*words, "--propensity", 0.5, status=2).stderr
    )
    assert not Path("runs").exists()


def test_a_constant_propensity_is_a_column_of_it_from_python_and_from_a_job_file():
    log, _ = even_log([0.2, 0.4], 500, 0)
    Path("job.toml").write_text("propensity = 0.5")
    wanted = outfold.evaluate(log, **ROLES).summary
    for options in ({"propensity": 0.5}, {"propensity": None, "config": "job.toml"}):
        summary = outfold.evaluate(log.drop(columns="p"), **ROLES | options).summary
        assert (summary["policies"], summary["propensity"]) == (wanted["policies"], "logged")


def test_a_replay_counts_each_visitor_once():
    log, _ = visitors_log(3, 900, 0)
    grouped, plain = (
        outfold.evaluate(log, policy="thompson", group=group, **ROLES).policies.loc["thompson"]
        for group in ("who", "none")
    )
    assert 250 < grouped.effective_rows <= 300
    assert grouped.low < 0.3 < grouped.high
    assert grouped.high - grouped.low > 3 * (plain.high - plain.low)


def test_with_no_propensity_a_replay_refuses_a_log_whose_arms_follow_the_context():
    log, _ = even_log([0.3, 0.3], 2000, 0)
    log["arm"] = (log.x0 > np.random.default_rng(1).normal(size=2000)) * 1
    with pytest.raises(outfold.InputError, match="the arm depends on 'x0'"):
        outfold.evaluate(log, context="x0", policy="thompson", **ROLES | {"propensity": None})


def test_a_replay_earns_what_the_policy_earns_live():
    log, truth = simulated_log(12_000, 3, greed=0)
    policies = ["thompson", "linucb"]
    replayed = outfold.evaluate(log, context="x*", policy=policies, replications=16, **ROLES)
    outcomes = pd.DataFrame(np.random.default_rng(1).random(truth.shape) < truth).astype(int)
    rounds = int(replayed.policies.effective_rows["linucb"])
    table = pd.concat([outcomes, log.filter(like="x")], axis=1)
    live = outfold.bandit(
        table=table, context="x*", policy=policies, horizon=rounds, replications=16, quiet=True
    )
    for name, row in replayed.policies.iterrows():
        assert row.low < live.policies.reward[name] / rounds < row.high
    assert replayed.policies.low["linucb"] > replayed.policies.high["thompson"]


def test_linear_policies_learn_generated_arms_and_need_a_context():
    study = outfold.bandit(
        linear_arms={"count": 4, "features": 3}, horizon=2000, replications=40, quiet=True
    )
    regret = study.policies.regret
    curve = study.regret.query("policy == 'lints'").set_index("round")["mean"]
    assert max(regret["linucb"], regret["lints"]) < 0.1 * regret["thompson"]
    assert regret["random"] / 2000 == pytest.approx(0.95, abs=0.12)  # 1.03 sd, over random slopes
    assert curve[2000] < 1.5 * curve[1000]
    with pytest.raises(outfold.InputError, match="needs a context"):
        outfold.bandit(means=[0.1, 0.2], policy="linucb")
