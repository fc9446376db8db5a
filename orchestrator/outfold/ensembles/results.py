"""A finished ensemble or blend."""

from __future__ import annotations

from typing import TYPE_CHECKING

from outfold.ensembles.inspection.segments import segment_cells, segment_table
from outfold.ensembles.report.summary import BlendCharts, BlendSummary
from outfold.reports.wording import TextTable, amount
from outfold.results import PredictingResult, frame

if TYPE_CHECKING:
    import pandas as pd


class BlendResult(PredictingResult[BlendSummary]):
    summary_type, charts_type = BlendSummary, BlendCharts
    report_module = "outfold.ensembles.report.page"
    engine_type = "outfold.ensembles.model.predictor:Predictor"

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def score(self) -> float:
        return self.record.score

    @property
    def held_out_score(self) -> float:
        return self.record.held_out_score

    @property
    def baseline(self) -> float | None:
        """The best constant's score."""
        return self.record.baseline

    @property
    def mae(self) -> float:
        return self._as_mae(self.score)

    @property
    def held_out_mae(self) -> float:
        return self._as_mae(self.held_out_score)

    @property
    def weights(self) -> pd.Series[float]:
        return self.leaderboard["weight"][list(self.record.weights)]

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Each model's score, spread over folds, rounds, seconds and weight; the best first."""
        models = frame(self.summary["models"], "model").drop(columns="settings", errors="ignore")
        models = models.assign(weight=models.index.map(self.record.weights))
        return models.loc[[name for name, _ in self.record.ranked_models()]]

    @property
    def methods(self) -> pd.DataFrame:
        scores = [self.record.metric, f"held_out_{self.record.metric}"]
        return frame(self.summary["methods"], "method").loc[
            [name for name, _ in self.record.ranked_methods()], scores
        ]

    @property
    def importance(self) -> pd.DataFrame:
        shares = self.record.importance or {}
        return frame({name: {"importance": share} for name, share in shares.items()}, "feature")

    @property
    def segments(self) -> pd.DataFrame | None:
        """Held-out scores, and actual over expected, for each value of the job's `by` columns."""
        import pandas as pd

        if not self.record.by:
            return None
        header, *rows = segment_cells(self.record.by, self.record.metric)
        return pd.DataFrame(rows, columns=header).set_index(header[:2])

    @property
    def oof(self) -> pd.DataFrame:
        import pandas as pd

        return pd.read_parquet(self.path / "oof.parquet")

    @property
    def predictions(self) -> pd.DataFrame | None:
        """Of the test table, if the job had one."""
        return self._run.predictions()

    def _as_mae(self, score: float) -> float:
        if self.record.metric != "mae":
            raise AttributeError(
                f"This run's metric is {self.record.metric}. Use score and held_out_score."
            )
        return score

    def for_terminal(self) -> list[TextTable | str]:
        blend, chains, label = self.record, self.record.chains, self.record.label
        models = TextTable(["model", label, "fold sd", "weight"], [])
        if blend.has_trained_models:
            models.header.extend(["rounds", "seconds"])
        for name, m in blend.ranked_models():
            row = [name, amount(m.comparable), amount(m.fold_sd, 3), f"{blend.weights[name]:.3f}"]
            models.rows.append([*row, str(m.rounds), f"{m.seconds:.1f}"] if m.rounds else row)
        methods = TextTable(
            ["method", label, f"held-out {label}", ""],
            [
                [
                    name,
                    amount(m.score),
                    amount(m.held_out_score),
                    "picked" if name == blend.method else "",
                ]
                for name, m in blend.ranked_methods()
            ],
        )
        lines = [
            f"Chains: {chains.count}, acceptance {chains.acceptance:.2f}, R-hat at most "
            f"{chains.max_rhat:.3f}, effective sample size at least {chains.min_ess:,.0f}.",
            f"Blend {label} {amount(blend.held_out_score, 5)} with {blend.method}, held out. "
            f"{blend.details()}",
        ]
        if top := list((blend.importance or {}).items())[:5]:
            lines.insert(0, f"Top features: {', '.join(f'{n} {share:.0%}' for n, share in top)}.")
        incumbents = [incumbent.for_terminal() for incumbent in (blend.incumbents or {}).values()]
        by = [segment_table(column, found, label) for column, found in (blend.by or {}).items()]
        return [models, methods, *incumbents, *by, *lines]

    def _main_table(self) -> pd.DataFrame:
        return self.leaderboard
