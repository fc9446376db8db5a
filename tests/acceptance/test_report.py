import numpy as np
import pandas as pd
import pytest

import outfold

HOSTILE = ["<script>document.title='run'</script>", "=1+1", "$x^2$ [bold] 东京", "a\x1b[31mb"]


OVERFLOWING = """[...document.querySelectorAll("table, svg, dl")]
    .filter(it => it.getBoundingClientRect().right > it.parentNode.getBoundingClientRect().right + 1)
    .map(it => it.id || it.className)"""


BROKEN_WORDS = """[...document.querySelectorAll("td, th, table span")].flatMap(cell => [...cell.childNodes])
    .filter(node => node.nodeType == Node.TEXT_NODE)
    .flatMap(node => [...node.data.matchAll(/[A-Za-z0-9.,]+/g)].filter(word => {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(word => word[0]))"""


def open_report(page, result, plots=2):
    path, requests = result.path / "report.html", []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert path.stat().st_size < 2_000_000
    assert page.locator("script").count() == 0
    assert [
        chart.bounding_box()["height"] > 200 for chart in page.locator("svg:not(.curve)").all()
    ] == [True] * (plots + page.locator("#by-count").count())
    # A phone, and A4 inside its margins.
    for media, width in (("screen", 390), ("print", 700), ("screen", 1200)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(OVERFLOWING) == [], width
        assert page.evaluate(BROKEN_WORDS) == [], width
    assert page.locator("tbody th").count() == 0  # only a thead is repeated on each printed page


def test_a_blend_of_53_models(page):
    rng = np.random.default_rng(0)
    truth = rng.lognormal(size=2000)
    names = HOSTILE + [f"lightgbm_depth_12_rate_0.01_seed_{n}_of_a_long_name" for n in range(49)]
    frame = pd.DataFrame(truth[:, None] * rng.lognormal(0, 0.3, (2000, 53)), columns=names)
    result = outfold.blend(frame, truth * rng.lognormal(0, 0.3, 2000), quiet=True)
    open_report(page, result)
    assert "% less error than one best guess" in page.inner_text("h1")
    constant, single, blend = (
        float(cell) for cell in page.locator("#scores td + td").all_inner_texts()
    )
    assert (constant, single - blend) == pytest.approx(
        (result.baseline, result.summary["gain"]["mean"]), rel=1e-3
    )
    assert page.locator("#leaderboard tr").count() == 54
    assert all(name in page.inner_text("#leaderboard") for name in HOSTILE[:3])
    assert "'=1+1" in pd.read_csv(result.path / "weights.csv").model.tolist()
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize("method", [None, "free"])
def test_the_models_that_the_page_would_keep_do_as_well_on_fresh_rows(page, method):
    """Twelve sources, each with a near copy. One model cancels an error that they all share."""
    rng, rows = np.random.default_rng(0), 6000
    truth, shared = 10 + 3 * rng.normal(size=(2, rows, 1))
    sources = truth + shared - 10 + 2 * rng.normal(size=(rows, 12))
    copies = sources + 0.05 * rng.normal(size=(rows, 12))
    frame = pd.DataFrame(np.hstack([sources, copies, truth + 4 * (shared - 10)])).add_prefix("m")
    target = truth[:, 0] + 0.5 * rng.normal(size=rows)
    old, fresh = slice(rows // 2), slice(rows // 2, None)
    options = {"metric": "rmse", "method": method, "chains": 2, "folds": 3, "quiet": True}
    whole = outfold.blend(frame[old], target[old], **options)
    open_report(page, whole)

    kept = page.inner_text("#keep b").split(", ")
    assert 10 < len(kept) <= 15
    assert "m24" in kept
    cells = [page.locator(f"#by-count td:nth-child({n})").all_inner_texts() for n in (1, 2)]
    curve = {int(count): float(score) for count, score in zip(*cells, strict=True)}
    assert curve[25] == pytest.approx(whole.held_out_score, rel=1e-5)
    assert curve[1] > curve[5] > curve[10] > 1.02 * curve[25]

    few = outfold.blend(frame[kept][old], target[old], **options)
    errors = [np.std(blend.predict(frame[fresh]) - target[fresh]) for blend in (few, whole)]
    assert errors[0] < 1.005 * errors[1]
    assert errors[0] == pytest.approx(curve[len(kept)], rel=0.05)


def test_an_ensemble_shows_its_features(page, claims, quick):
    frame = claims.rename(columns={"age": HOSTILE[0], "value": "value [<1]"})
    open_report(page, outfold.ensemble(frame, "loss", id="id", **quick))
    assert HOSTILE[0] in page.inner_text("#importance")
    assert page.locator("#methods .picked").count() == 1
    assert "training" in page.inner_text("#time")
    assert page.locator("#effects section").count() >= 3
    assert page.locator("#worst tr").count() == 11


def test_the_report_names_the_worst_row_the_spare_model_and_the_true_reason(page, claims, quick):
    claims.loc[5, "loss"] = 3 * claims.loss.max()
    models = [{"name": name, "rounds": 15, "params": {"max_depth": 2}} for name in ("one", "twin")]
    result = outfold.ensemble(
        claims, "loss", id="id", method="simplex", **quick | {"models": models}
    )
    open_report(page, result)
    assert page.inner_text("#worst td") == claims.id[5]
    assert page.inner_text("#keep").startswith("1 of the 2 would do")
    assert page.inner_text("#reason") == "simplex was asked for with --method."
    assert result.summary.get("weight_intervals") != result.summary["intervals"]


def test_classes_get_a_confusion_table_and_counts_their_lift(page, claims, quick):
    classes = claims.assign(loss=pd.qcut(claims.loss, 3, ["a", "b", "c"]).astype(str))
    result = outfold.ensemble(classes, "loss", id="id", **quick)
    open_report(page, result, plots=4)
    right = sum(map(int, page.locator("#confusion .right").all_inner_texts()))
    assert right / 400 == pytest.approx(result.summary["held_out_accuracy"])
    counts = claims.assign(loss=np.random.default_rng(0).poisson(claims.loss / 2000))
    page.goto(
        (
            outfold.ensemble(counts, "loss", id="id", metric="poisson", **quick).path
            / "report.html"
        ).as_uri()
    )
    lifts = [
        float(cell) for cell in page.locator("#by-prediction td:nth-child(6)").all_inner_texts()
    ]
    assert lifts[0] < 0.6 < 1.8 < lifts[-1]
    assert np.mean(lifts) == pytest.approx(1, abs=0.01)


def test_a_bandit_with_100_arms(page, capsys):
    from outfold.cli.terminal import show

    names = [f"headline {n}: {'you_will_never_believe_' * 3}" for n in range(96)] + HOSTILE
    counts = pd.DataFrame({"arm": names, "impressions": 200, "clicks": range(100)})
    result = outfold.bandit(counts=counts, replications=50, quiet=True)
    open_report(page, result)
    assert "than in the test as it was run" in page.inner_text("h1")
    assert page.locator("#pulls tr").count() == 101
    assert page.locator("#definitions dt").count() == 5
    assert "regret, in clicks" in page.inner_text("#policies")
    assert "Lai-Robbins" not in page.inner_text("body")
    assert page.locator("#differences tr").count() == 11
    assert HOSTILE[0] in page.inner_text("#pulls")
    show(result, result.path)
    printed = capsys.readouterr().out
    assert "[bold]" in printed
    assert "\x1b" not in printed


def test_equal_arms_explain_why_a_policy_that_never_learns_finds_the_best():
    means = [0.5, 0.5, 0.5, 0.1, 0.2, 0.3]
    result = outfold.bandit(
        means=means, policy=["random"], horizon=60, replications=400, quiet=True
    )
    assert result.policies.best_arm_found["random"] == pytest.approx(0.55, abs=0.1)
    why = "a blind guess would find a best arm 50.0% of the time"
    assert why in (result.path / "report.html").read_text()
    assert why in str(result.for_terminal())


def test_a_classifier_that_finds_no_event_says_so_beside_its_accuracy():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0, 0.1, 4000)
    loans = pd.DataFrame({"a": risk, "b": risk**1.1, "bad": rng.random(4000) < risk})
    result = outfold.blend(loans, "bad", chains=2, folds=3, quiet=True)
    right, verdict = f"{1 - loans.bad.mean():.1%}", result.record.verdict()
    assert f"right {right} of the time, against {right} for always saying False" in verdict
    assert f"finds none of the {loans.bad.sum()} rows of True" in verdict


def test_a_categorys_effect_shows_its_highest_and_lowest_levels_though_they_are_rare(page, quick):
    rng = np.random.default_rng(0)
    sizes = np.repeat([20, 60, 20], [6, 16, 6])
    codes = np.repeat(np.arange(28), sizes)
    frame = pd.DataFrame({"job": [f"job {code}" for code in codes]})
    frame["pay"] = np.repeat([-5, 0, 5], [120, 960, 120]) + rng.normal(size=len(codes))
    open_report(page, outfold.ensemble(frame, "pay", metric="rmse", **quick))
    shown = [int(text[4:]) for text in page.locator("#effects td:first-child").all_inner_texts()]
    assert (sorted(shown[:6]), sorted(shown[6:])) == (list(range(22, 28)), list(range(6)))
    assert "12 highest and lowest of its 28 levels" in page.inner_text("#effects")
