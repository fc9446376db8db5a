import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import ROOT, outfold_in_process, read_json
from harness import outfold as cli
from outfold import InputError


def test_the_default_study_compares_four_policies():
    done = outfold_in_process(
        "bandit", "--means", "0.1,0.2", "--horizon", 2000, "--replications", 500, "--out", "run"
    )
    result, curves = read_json("run/result.json"), pd.read_csv("run/regret.csv")
    assert list(result["policies"]) == ["ucb", "thompson", "ab-test", "random"]
    assert result["policies"]["random"]["regret"]["mean"] == pytest.approx(100, abs=0.5)
    for name, policy in result["policies"].items():
        assert name in done.stdout
        assert policy["regret"]["mean"] == pytest.approx(0.1 * policy["pulls"][0])
        last = curves[curves.policy == name].iloc[-1]
        assert (last["round"], last["mean"]) == (2000, pytest.approx(policy["regret"]["mean"]))
        assert last.ci_high - last["mean"] == pytest.approx(1.96 * policy["regret"]["se"])
        assert last.q95 == pytest.approx(policy["regret"]["quantiles"]["0.95"])
    assert len(result["differences"]) == 6


def test_the_first_run_says_that_it_compiles(tmp_path):
    words = "bandit", "--means", "0.1,0.2", "--policy", "random", "--replications", 1, "--seed"
    first, second = (cli(*words, n, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for n in (1, 2))
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr


def test_the_original_recipe_on_a_table_in_file_order():
    table = pd.read_csv(ROOT / "data/clicks.csv").to_numpy()
    pulls, clicks = np.zeros(5), np.zeros(5)
    for n, row in enumerate(table):
        arm = n if n < 5 else np.argmax(clicks / pulls + np.sqrt(1.5 * np.log(n + 1) / pulls))
        pulls[arm] += 1
        clicks[arm] += row[arm]
    words = "--policy", "ucb", "--order", "file", "--ties", "first", "--replications", 1, "--json"
    found = json.loads(
        outfold_in_process("bandit", "--table", ROOT / "data/clicks.csv", *words).stdout
    )["policies"]["ucb"]
    assert (found["reward"]["mean"], found["pulls"]) == (clicks.sum(), pulls.tolist())


def test_more_replications_reuse_the_earlier_ones():
    def run(replications, **options):
        return outfold.bandit(
            [0.3, 0.4],
            policy="ucb:c=1",
            horizon=300,
            replications=replications,
            quiet=True,
            **options,
        ).summary

    first, more = run(1000), run(2500)
    assert more["steps"]["reused"] == first["steps"]["computed"]
    assert more["policies"] == run(2500, out="fresh", jobs=1)["policies"]


def test_a_finished_study_gives_its_replications_and_its_figure_with_no_more_work():
    words = "bandit", "--means", "0.1,0.3,0.2", "--horizon", 400, "--replications", 250, "--json"
    first = json.loads(outfold_in_process(*words).stdout)
    again = json.loads(
        outfold_in_process(*words, "--raw", "raw.csv", "--plot", "regret.svg", "--log-x").stdout
    )
    assert (again["run"], again["steps"]["computed"]) == (first["run"], 0)
    assert not Path(first["run"], "earlier").exists()
    raw = pd.read_csv("raw.csv")
    pulls = raw.filter(like="pulls_")
    assert pulls.to_numpy() @ [0.2, 0, 0.1] == pytest.approx(raw.regret.to_numpy())
    for name, policy in first["policies"].items():
        rows = raw[raw.policy == name]
        assert rows.replication.tolist() == list(range(1, 251))
        assert rows.regret.std() == pytest.approx(policy["regret"]["sd"])
        assert rows.reward.mean() == pytest.approx(policy["reward"]["mean"])
        assert pulls.loc[rows.index].mean().tolist() == pytest.approx(policy["pulls"])
        assert f">{name}</text>" in Path("regret.svg").read_text()
    outfold.load(first["run"]).plot("later.svg", log_x=True)
    assert Path("later.svg").read_bytes() == Path("regret.svg").read_bytes()
    outfold_in_process("resume", first["run"], "--raw", "raw.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("raw.parquet"), raw)


def test_raw_rows_are_in_the_users_units_and_complete_however_large_the_study():
    costs = [0.0, 5.0] * 1000
    options = {"sd": 2, "policy": "ucb", "horizon": 3, "replications": 600, "quiet": True}
    study = outfold.bandit(np.add(costs, 100), lower_is_better=True, raw="raw.parquet", **options)
    raw = pd.read_parquet("raw.parquet")
    assert raw.filter(like="pulls_").to_numpy() @ costs == pytest.approx(raw.regret.to_numpy())
    assert raw.reward.mean() == pytest.approx(study.policies.reward["ucb"])
    assert (raw.reward - raw.regret).mean() == pytest.approx(300, abs=0.5)


def test_the_manuals_class_draws_alike_on_any_workers_and_its_nan_is_an_error(lab):
    manual = (ROOT / "docs/bandit.md").read_text()
    example = manual[manual.index("class Boltzmann") :].partition("\n\n\n")[0]
    Path("mine.py").write_text(f"import math\n{example}".replace("arm.mean", "arm.mean + noise()"))
    with Path("mine.py").open("a") as file:
        file.write("\nfrom numpy.random import rand\ndef noise():\n    return rand() / 100\n")
    study = "bandit", "--means", "0.3,0.5", "--horizon", 200, "--replications", 250, "--json"
    study += "--plugin", "mine.py", "--policy"
    lab.start_redis().start_worker("bandit", 2, "--plugin", "mine.py")
    results = []
    for place in (("--jobs", 1, "--out", "here"), ("--broker", lab.url)):
        results.append(json.loads(cli(*study, "Boltzmann", *place).stdout)["policies"])
        failure = cli(*study, "Boltzmann:heat=0", *place, status=1).stderr
        assert "policy Boltzmann stopped in round 1: a weight was NaN" in failure
        assert "Traceback" not in failure
    assert results[0] == results[1]
    assert results[0]["Boltzmann"]["regret"]["mean"] < 16  # an even split loses 20


def test_revenue_gives_the_choices_of_clicks_and_is_reported_in_its_own_units():
    clicks = (np.random.default_rng(0).random((2000, 2)) < [0.1, 0.2]).astype(float)
    plain, revenue = (
        outfold.bandit(table=t, replications=100, quiet=True) for t in (clicks, 100 * clicks - 5)
    )
    pd.testing.assert_frame_equal(plain.pulls, revenue.pulls)
    assert revenue.policies.regret.to_numpy() == pytest.approx(
        100 * plain.policies.regret.to_numpy()
    )
    assert revenue.policies.reward.to_numpy() == pytest.approx(
        100 * plain.policies.reward.to_numpy() - 10_000
    )


def test_normal_arms_behave_the_same_at_any_scale():
    Path("job.toml").write_text(
        "means = [-500, -400]\nsd = 300\npolicy = 'thompson'\nhorizon = 500"
    )
    large = outfold.bandit(config="job.toml", quiet=True)
    small = outfold.bandit([0, 1], sd=3, policy="thompson", horizon=500, quiet=True)
    assert large.policies.regret.iloc[0] == pytest.approx(100 * small.policies.regret.iloc[0])
    assert large.policies.best_arm_found.iloc[0] > 0.9


def test_a_column_that_numbers_the_rounds_is_not_an_arm():
    table = pd.DataFrame({"id": range(50), "C": 1.5, "T": np.tile([0, 2.5, 4, 0, 1], 10)})
    assert outfold.bandit(table=table, policy="ucb", quiet=True).summary["arms"] == ["C", "T"]


def test_counts_give_the_rates_and_the_horizon():
    Path("past.csv").write_text(
        'Variant;Visitors;Conversions\nA;"1 000";10\nB;1500;30\nTotal;2500;40\n'
    )
    summary = outfold.bandit(counts="past.csv", policy="ucb", replications=10, quiet=True).summary
    assert (summary["arms"], summary["means"], summary["horizon"]) == (
        ["A", "B"],
        [0.01, 0.02],
        2500,
    )


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ({"means": [0.5, 1.2]}, "", "arm 2 has 1.2"),
        ({"means": [0.5]}, "", "from 2 to"),
        ({"means": [0.5, 0.4], "policy": "thomson"}, "", "Did you mean 'thompson'"),
        ({"means": [0.5, 0.4], "policy": "ucb:k=2"}, "", "ucb:c=1.5"),
        ({}, "", "exactly one of"),
        (
            {"counts": "f.csv"},
            "arm,impressions,clicks\na,10,2\nb,10,11\n",
            "above impressions in line 3",
        ),
        ({"table": "f.csv"}, "a,b\n1,0\n0,\n1,1\n", "blank in line 3"),
        ({"table": "f.csv", "horizon": 9}, "a,b\n1,0\n0,0\n", "past the end"),
        ({"table": "f.csv"}, "a,b\n" + "1,0\n1,1\n" * 4 + "8,4\n", "line 10 .* totals row"),
        ({"table": "f.csv"}, "a,b\n1,0\n7,1\n" + "1,1\n" * 9, "except in line 3"),
    ],
)
def test_bad_arms_are_refused_with_the_cause_and_the_line(options, content, message):
    Path("f.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        outfold.bandit(**options)
