"""An experimenter's three questions, and a researcher's arms and policies."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import outfold
from ab_tables import by_date, counts, ramp, visits
from harness import OUTFOLD, outfold_in_process, read_json, wait_for
from harness import outfold as cli
from outfold import InputError
from outfold.bandits.job import BanditJob
from outfold.job_file import make_job
from outfold.launch import run_job

QUICK = {"policy": "thompson", "replications": 300, "quiet": True}
OWN_POLICY = """
import math

def _bonus(arm, t):
    return math.sqrt(math.log(t)) * (1 / math.sqrt(arm.pulls))

def mine(arm, t, z=1.0):
    return arm.mean + z * _bonus(arm, t)

def wordy(arm, t):
    return str(arm.mean)
"""


def events(rates, rows=9000, seed=0):
    rng = np.random.default_rng(seed)
    arm = rng.choice(len(rates), rows)
    bought = rng.random(rows) < np.array(rates)[arm]
    revenue = (bought * rng.lognormal(3, 1, rows)).round(2)
    return pd.DataFrame(
        {
            "user": range(rows),
            "variant": np.array(list("ABC"))[arm],
            "bought": bought,
            "revenue": revenue,
        }
    )


def test_of_a_hundred_tests_of_equal_arms_at_most_five_show_a_sure_saving():
    rng, sure = np.random.default_rng(0), 0
    for number in range(100):
        arms = 2 + number % 3
        table = counts(600, rng.binomial(600, 0.1, arms))
        job = make_job(BanditJob, QUICK | {"counts": table, "replications": 100})
        sure += run_job(job, report=False).summary["saving"]["range"][0] > 0
    assert sure <= 5


def test_equal_arms_are_called_equal_and_more_replications_do_not_narrow_the_range():
    table = counts(2300, [40, 42, 38, 31, 43, 37])
    few, many = (outfold.bandit(counts=table, **QUICK | {"replications": n}) for n in (500, 4000))
    assert "The arms look equal" in repr(many)
    assert "total clicks with thompson" in repr(many)
    saving = many.summary["saving"]
    assert (saving["policy"], saving["over"]) == ("thompson", "as-run")
    assert saving["range"][0] < 0 < saving["mean"] < 1.5
    assert np.ptp(saving["range"]) > 0.6 * np.ptp(few.summary["saving"]["range"])


def test_a_real_winner_gives_a_sure_saving_over_the_split_that_was_run():
    result = outfold.bandit(counts=counts([9000, 1000, 0], [450, 120, 0]), **QUICK)
    assert result.pulls.loc["as-run"].tolist() == [9000, 1000, 0]
    assert result.policies.reward["as-run"] == pytest.approx(570, rel=0.02)
    assert 300 < result.summary["saving"]["range"][0] < 9000 * 0.07
    assert "a sure gain" in repr(result)
    assert "void" not in repr(outfold.bandit(counts=counts(5000, [250, 600]), **QUICK))
    costs = outfold.bandit(counts=counts([9000, 1000], [450, 120]), lower_is_better=True, **QUICK)
    assert costs.policies.reward["as-run"] == pytest.approx(570, rel=0.02)
    assert costs.policies.reward["thompson"] == pytest.approx(
        570 - costs.summary["saving"]["mean"], rel=0.02
    )
    assert costs.pulls.A["thompson"] > 9500


def test_events_and_daily_counts_of_the_same_test_agree():
    log = events([0.05, 0.08, 0.06]).assign(day=np.arange(9000) // 3000)
    log.assign(bought=np.where(log.bought, "Yes", "no")).to_csv("events.csv", index=False)
    daily = log.groupby(["day", "variant"]).bought.agg(visitors="size", conversions="sum")
    daily.to_csv("daily.csv")
    words = "--policy", "thompson", "--replications", 200, "--json"
    by_event = json.loads(
        outfold_in_process(
            "bandit", "--events", "events.csv", "--arm", "variant", "--reward", "bought", *words
        ).stdout
    )
    by_day = json.loads(outfold_in_process("bandit", "--counts", "daily.csv", *words).stdout)
    assert (by_event["saving"], by_event["horizon"]) == (by_day["saving"], 9000)


def test_revenue_is_the_reward_in_events_and_in_counts():
    log = events([0.05, 0.15, 0.05])
    totals = log.assign(squared=log.revenue**2).groupby("variant")
    table = totals.agg(
        visitors=("user", "size"), orders=("bought", "sum"), revenue=("revenue", "sum")
    )
    exact = table.assign(revenue_squared=totals.squared.sum())
    sources = (
        {"events": log, "arm": "variant", "reward": "revenue"},
        {"counts": exact},
        {"counts": table},
    )
    results = [outfold.bandit(**source, **QUICK) for source in sources]
    from_totals = results.pop()
    assert from_totals.summary["saving"]["range"] is None
    assert "No saving is sure, because totals do not show" in repr(from_totals)
    for result in results:
        assert result.summary["reward"] == "revenue"
        assert result.policies.reward["as-run"] == pytest.approx(log.revenue.sum(), rel=0.03)
        assert result.summary["saving"]["mean"] == pytest.approx(
            results[0].summary["saving"]["mean"], rel=0.15
        )
        assert result.summary["saving"]["range"][0] > 0
    assert outfold.bandit(counts=table, reward="orders", **QUICK).summary["reward"] == "orders"


@pytest.mark.parametrize("policy", ["thompson", "ucb", "klucb"])
def test_skewed_revenue_is_learned_as_well_as_normal_rewards(policy):
    rng = np.random.default_rng(0)
    table = (rng.random((6000, 3)) < [0.05, 0.05, 0.1]) * rng.lognormal(3, 1, (6000, 3))
    options = QUICK | {"policy": policy, "horizon": 6000}
    skewed = outfold.bandit(table=table, **options)
    normal = outfold.bandit(table.mean(0), sd=table.std(0).tolist(), **options)
    assert skewed.policies.regret[policy] < 1.15 * normal.policies.regret[policy]


def test_in_file_order_a_ranking_by_regret_is_a_ranking_by_reward():
    rates = np.repeat([[0.8, 0.1], [0.1, 0.9]], 1000, axis=0)
    table = (np.random.default_rng(0).random((2000, 2)) < rates).astype(float)
    result = outfold.bandit(table=table, order="file", replications=50, quiet=True)
    assert (result.policies.regret + result.policies.reward).to_numpy() == pytest.approx(
        table.sum(0).max()
    )
    assert result.policies.regret.idxmax() == "ab-test"
    assert "gains" in repr(result)


def test_no_winner_is_named_among_equal_arms_or_from_one_replication():
    assert "The arms are equal" in repr(outfold.bandit([0.75, 0.75], horizon=100, quiet=True))
    once = outfold.bandit([0.7, 0.8], horizon=100, replications=1, quiet=True)
    assert "cannot rank" in repr(once)
    assert once.summary["policies"]["ucb"]["regret"]["interval"] is None
    assert once.regret.ci_low.isna().all()


def test_allocate_gives_chances_losses_intervals_and_shares_with_a_floor():
    counts([5000, 5000, 5000], [200, 230, 100]).to_csv("counts.csv", index=False)
    found = json.loads(
        outfold_in_process("allocate", "--counts", "counts.csv", "--floor", 0.05, "--json").stdout
    )
    a, b, c = found["arms"].values()
    gap = stats.norm(30 / 5000, math.sqrt((200 * 0.96 + 230 * 0.954) / 5000**2))
    assert b["chance_best"] == pytest.approx(gap.sf(0), abs=0.01)
    assert a["expected_loss"] == pytest.approx(gap.expect(lb=0, ub=0.1), rel=0.03)
    assert (a["share"] + b["share"], c["share"]) == pytest.approx((0.95, 0.05))
    assert b["share"] == pytest.approx(0.05 + 0.85 * b["chance_best"])
    assert c["interval"][1] < a["interval"][0] < 0.04 < a["interval"][1]
    assert found["winner"] is None
    words = "allocate", "--counts", "counts.csv", "--lower-is-better", "--out", "page"
    printed = outfold_in_process(*words).stdout
    assert "C is clearly best for clicks" in printed
    assert printed.endswith("Report: page/report.html\n")
    assert not Path("runs").exists()


def test_allocate_gives_new_arms_an_even_share_and_takes_revenue():
    table = outfold.allocate(counts([5000, 5000, 10, 0], [200, 215, 2, 0])).table
    assert table.share.tolist()[2:] == [0.25, 0.25]
    assert table.share.sum() == pytest.approx(1)
    found = outfold.allocate(
        events=events([0.05, 0.2, 0.05], 30_000), arm="variant", reward="revenue"
    )
    assert (found.winner, found.table.share["B"]) == ("B", pytest.approx(0.98))


def test_a_replay_reads_dates_visitors_strays_and_the_split_as_allocate_does():
    ramped = outfold.bandit(counts=ramp(), **QUICK)
    assert ramped.summary["means"] == pytest.approx([0.07, 0.06])
    assert ramped.pulls.loc["as-run"].tolist() == [98_000, 42_000]
    assert "It shows A the most" in repr(ramped)

    grouped = outfold.bandit(events=visits([0.2, 0.2]), arm="arm", reward="y", **QUICK)
    assert grouped.summary["horizon"] == 600

    lost = counts([10_000, 8100, 2], [500, 700, 0], ["A", "B", "undefined"])
    doubted = outfold.bandit(counts=lost, split="50,50", **QUICK)
    assert (doubted.summary["arms"], doubted.summary["saving"]["range"]) == (["A", "B"], None)
    assert "No saving is sure, because there is a sample-ratio mismatch" in repr(doubted)
    unchecked = repr(outfold.bandit(counts=lost, **QUICK))
    assert "a sure gain" in unchecked
    assert "55.2% A, 44.8% B. If you planned an even one, this verdict is void" in unchecked


def test_allocate_takes_a_job_file_and_prints_the_contracted_json():
    events([0.05, 0.05], 20_000).assign(before=np.arange(20_000) % 7).to_csv("log.csv", index=False)
    Path("job.toml").write_text(
        'events = "log.csv"\narm = "variant"\nreward = "bought"\nsplit = [50, 50]\n'
        'covariate = "before"\nguardrail = ["revenue:up"]\nout = "page"\n'
    )
    words = "allocate", "--config", "job.toml", "--control", "B", "--mde", 0.02, "--json"
    printed = json.loads(outfold_in_process(*words).stdout)
    assert printed == read_json("page/result.json")
    assert (printed["control"], printed["mismatch"], printed["winner"]) == ("B", False, None)
    assert printed["visitors_needed"] > 20_000
    a, b = printed["arms"].values()
    assert a["lift"]["mean"] == pytest.approx(a["difference"]["mean"] / b["adjusted_mean"])
    assert a["lift"]["interval"][0] < 0 < a["lift"]["interval"][1]


def test_the_report_opens_with_the_decision_and_fits_a_phone_and_one_sheet(page):
    name = "<b>new</b> checkout_with_one_click_and_no_account"
    page.set_viewport_size({"width": 375, "height": 800})
    for clicks, first_line in (
        (140, f"Ship {name}."),
        (60, "Do not ship: keep A."),
        (101, "Wait."),
    ):
        table = by_date(*[([2000] * 3, [100, clicks, 60])] * 9, arms=["A", name, "C"])
        outfold.allocate(table.assign(errors=20), guardrail="errors:down", mde=0.05, out="test")
        page.goto(Path("test/report.html").absolute().as_uri())
        assert page.inner_text("body").splitlines()[0] == first_line
        assert page.locator("svg").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_after_a_mismatch_the_report_does_not_vouch_for_its_intervals():
    for split, is_sound in ("55,45", True), ("50,50", False):
        outfold.allocate(counts([10_000, 8100], [500, 700]), split=split, out="test")
        text = Path("test/report.html").read_text()
        assert ("holds however often" in text, "none is sure" in text) == (is_sound, not is_sound)


def test_phases_a_delay_and_a_sweep_from_a_job_file(page):
    phases = "".join(
        f"[[phases]]\nrounds = 500\nmeans = {means}\n" for means in ([0.2, 0.8], [0.8, 0.2])
    )
    Path("job.toml").write_text(
        f'policy = ["sw-klucb:window=5,60,1000", "random"]\nreplications = 200\n{phases}'
    )
    outfold_in_process("bandit", "--config", "job.toml", "--out", "run")
    result = outfold.load("run")
    assert result.policies.regret["random"] == pytest.approx(300, rel=0.01)
    assert result.policies.regret.idxmin() == "sw-klucb:window=60"
    late = outfold.bandit(config="job.toml", delay=50, quiet=True)
    assert late.policies.regret.min() > 1.5 * result.policies.regret.min()
    page.goto((result.path / "report.html").as_uri())
    assert "sw-klucb, by window" in page.inner_text(".sweep")
    assert page.locator(".sweep svg").count() == 1


def test_your_own_policy_from_a_file_or_as_a_function():
    def mine(arm, t, z=1.0):
        return arm.mean + z * math.sqrt(math.log(t)) * (1 / math.sqrt(arm.pulls))

    Path("mine.py").write_text(OWN_POLICY)
    study = "bandit", "--means", "0.3,0.5", "--horizon", 500, "--plugin", "mine.py", "--policy"
    cli(*study, "mine:z=0.5,1", "--policy", "ucb:c=1", "--out", "run")
    regrets = {
        name: own["regret"]["mean"]
        for name, own in read_json("run/result.json")["policies"].items()
    }
    assert regrets["mine:z=1"] == regrets["ucb:c=1"] != regrets["mine:z=0.5"]
    assert (
        outfold.bandit([0.3, 0.5], horizon=500, policy=mine, quiet=True).policies.regret["mine"]
        == regrets["ucb:c=1"]
    )
    assert "wordy cannot be compiled" in outfold_in_process(*study, "wordy", status=2).stderr

    Path("mine.py").write_text(OWN_POLICY.replace("+ z", "- z"))
    edited = json.loads(outfold_in_process(*study, "mine", "--out", "run", "--json").stdout)
    assert edited["policies"]["mine"]["regret"]["mean"] > 30


def test_a_study_of_days_says_so_at_once(lab):
    job = lab.start(
        *OUTFOLD,
        "bandit",
        "--means",
        "0.1,0.2",
        "--horizon",
        10**10,
        "--replications",
        10**5,
        "--jobs",
        1,
        "--quiet",
    )
    wait_for(lambda: "days on 1 core" in job.output)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": pd.DataFrame({"variant": [0, 1], "converted": [0, 1]})}, "use --events"),
        ({"table": pd.DataFrame({"page": ["a", "b"], "sold": [0, 1]})}, "'page' .* holds words"),
        ({"events": events([0.1, 0.1], 9)}, "needs --arm and --reward"),
        ({"events": events([0.1, 0.1], 9), "arm": "variant", "reward": "sold"}, "no column 'sold'"),
        ({"counts": counts(9, [1, 2]).assign(arm="A")}, "repeated in rows 1, 2"),
        (
            {"counts": pd.concat([counts(100 * n, [n, n], day=n) for n in range(1, 7)])},
            "running totals",
        ),
        ({"counts": counts(9, [0, 2], revenue=5)}, "revenue with no clicks in row 1"),
        ({"means": [0.1, 0.2], "policy": "as-run"}, "past test"),
        (
            {"phases": [{"rounds": 5, "means": [0.1, 0.2]}, {"rounds": 5, "means": [0.1]}]},
            "same number",
        ),
        ({"random_arms": {"count": 3, "turnoverr": 0.1}}, "Did you mean 'turnover'"),
        ({"means": [0.1, 0.2], "policy": "glr-klucb", "horizon": 10**9}, "would keep over"),
    ],
)
def test_what_cannot_be_studied_is_refused_with_its_cause(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        outfold.bandit(**options)
    assert not list(tmp_path.iterdir())


def test_no_pair_of_policies_surely_differs_on_a_test_of_equal_arms():
    counts = pd.DataFrame({"arm": list("ABCD"), "impressions": 2300, "clicks": [40, 42, 31, 43]})
    differences = outfold.bandit(counts=counts, quiet=True).summary["differences"]
    assert len(differences) == 10
    assert all(pair["interval"][0] <= 0 <= pair["interval"][1] for pair in differences)
