"""A finished bandit study."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from outfold.bandits.summary import BanditCharts, BanditSummary
from outfold.reports.wording import TextTable, amount, span
from outfold.results import Result, frame

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

ARMS_SHOWN = 12


class BanditResult(Result[BanditSummary]):
    summary_type, charts_type = BanditSummary, BanditCharts
    report_module = "outfold.bandits.report"

    @property
    def policies(self) -> pd.DataFrame:
        """Final regret with its standard error and sd, reward, and how often the best arm was found."""
        rows = {
            name: {"regret": p.regret.mean, "se": p.regret.se, "sd": p.regret.sd}
            | {"reward": p.reward.mean, "best_arm_found": p.best_arm_found}
            for name, p in self.record.policies.items()
        }
        return frame(rows, "policy")

    @property
    def regret(self) -> pd.DataFrame:
        """The curves of regret.csv."""
        import pandas as pd

        return pd.read_csv(self.path / "regret.csv")

    @property
    def pulls(self) -> pd.DataFrame:
        policies, arms = self.record.policies.items(), self.record.arms
        return frame(
            {name: dict(zip(arms, p.pulls, strict=True)) for name, p in policies}, "policy"
        )

    @property
    def differences(self) -> pd.DataFrame:
        """Paired differences in final regret."""
        import pandas as pd

        return pd.DataFrame(self.summary["differences"], columns=["policy", "minus", "mean", "se"])

    def plot(self, path: str | PathLike[str] | None = None, log_x: bool = False) -> Figure:
        """The regret figure, which you may change further. With a `path`, it is saved there too."""
        from outfold.bandits.figure import regret_figure, save_figure

        figure = regret_figure(self.path / "regret.csv", log_x)
        if path is not None:
            save_figure(figure, Path(path).expanduser())
        return figure

    def for_terminal(self) -> list[TextTable | str]:
        study, ranked = self.record, self.record.ranked()
        above_best = {
            d.policy: span(d.interval) for d in study.differences if d.minus == ranked[0][0]
        }
        policies = TextTable(
            ["policy", "regret", "se", "5% to 95%", "above the best", "reward", "best arm found"],
            [
                [
                    name,
                    amount(p.regret.mean, 4),
                    "" if p.regret.se is None else amount(p.regret.se, 2),
                    ""
                    if p.regret.sd is None
                    else span((p.regret.quantiles["0.05"], p.regret.quantiles["0.95"])),
                    above_best.get(name, ""),
                    amount(p.reward.mean, 5),
                    f"{p.best_arm_found:.1%}",
                ]
                for name, p in ranked
            ],
        )
        best_arms = study.best_arms_first()[:ARMS_SHOWN]
        pulls = TextTable(
            ["mean pulls", "arm's mean", *(name for name, _ in ranked)],
            [
                [
                    study.arms[arm],
                    amount(study.means[arm], 4),
                    *(amount(p.pulls[arm], 3) for _, p in ranked),
                ]
                for arm in sorted(best_arms)
            ],
        )
        return [policies, *filter(None, [study.about_equal_arms()]), pulls]

    def _main_table(self) -> pd.DataFrame:
        return self.policies
