"""The sentences that the terminal, the report and a notebook share."""

import math

from outfold_tasks.values import Bundle


def amount(value: float, digits: int = 6) -> str:
    """So many significant digits, and never fewer than the whole part has."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def headline(result: Bundle) -> str:
    return _bandit(result) if result["kind"] == "bandit" else _blend(result)


def totals(result: Bundle) -> str:
    ratio = result["total_ratio"]
    return "" if ratio is None else f"Predictions add up to {ratio:.1%} of the actual total."


def _blend(result: Bundle) -> str:
    gain, held_out = result["gain"], result["held_out_mae"]
    low, high = gain["interval"]
    share = abs(gain["mean"]) / (held_out + gain["mean"] or 1)
    verdict = "no clear gain over"
    if low > 0 or high < 0:
        verdict = f"{share:.1%} {'better' if low > 0 else 'worse'} than"
    return (
        f"On held-out rows the blend misses {result['target']} by {amount(held_out, 5)} on average: "
        f"{verdict} the best single model, {gain['over']} (gain {amount(gain['mean'], 3)}, "
        f"95% interval {amount(low, 3)} to {amount(high, 3)})."
    )


def _bandit(result: Bundle) -> str:
    regrets = {name: policy["regret"]["mean"] for name, policy in result["policies"].items()}
    best = min(regrets, key=regrets.__getitem__)
    text = (
        f"Over {result['horizon']:,} rounds, {best} loses {'least, ' * (len(regrets) > 1)}"
        f"{amount(regrets[best], 4)} against always playing the best arm"
    )
    rivals = [d for d in result["differences"] if d["minus"] == best]
    if not rivals or result["replications"] == 1:
        return f"{text}."
    rival = next((d for d in rivals if d["policy"].startswith("ab-test")), rivals[0])
    low, high = rival["interval"]
    verdict = f"it saves {amount(rival['mean'], 3)} over" if low > 0 else "no clear saving over"
    interval = f"95% interval {amount(low, 3)} to {amount(high, 3)}"
    return f"{text}: {verdict} {rival['policy']} ({interval})."
