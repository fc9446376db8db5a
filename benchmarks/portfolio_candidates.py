"""The models that the portfolio is chosen from. Each is written for any table."""

from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio.base import SUITED


def candidates(robust: bool) -> dict[str, ModelSpec]:
    """For metrics that ignore how far a miss is, such as MAE, or for the others."""
    return (_robust_trees() if robust else _smooth_trees()) | _extra_trees() | _others(robust)


def _model(learner, transform=SUITED, categories="native", using=None, loss="huber", **params):
    model = ModelSpec(learner, loss, transform, categories=categories, params=params)
    return model.using(using) if using else model


def _xgb(depth, weight, penalty, *how, **params):
    params |= {"max_depth": depth, "min_child_weight": weight, "reg_lambda": penalty}
    return _model("xgboost", *how, **params)


ONE_HOT, SUBSETS = {"max_cat_to_onehot": 1000}, {"max_cat_to_onehot": 4}
OF_RATIOS = {"colsample_bytree": 0.5, "max_bin": 96}


def _smooth_trees():
    return {
        "xgb-depth6": _xgb(6, 0.1, 0.3, SUITED, "target", subsample=0.8, colsample_bytree=0.6),
        "xgb-ratios": _xgb(6, 0.1, 0.3, SUITED, "target", "ratios", subsample=0.8, **OF_RATIOS),
        "xgb-native": _xgb(4, 1, 3, "none", colsample_bynode=0.4, **ONE_HOT),
        "xgb-depth8": _xgb(8, 5, 5, "none", "target", colsample_bytree=0.6, max_bin=256),
        "xgb-depth2": _xgb(
            2, 3, 3, SUITED, "target", colsample_bynode=0.3, subsample=0.5, max_bin=256
        ),
    }


def _robust_trees():
    return {
        "xgb-depth6": _xgb(6, 3, 3, SUITED, "target", colsample_bynode=0.5),
        "xgb-ratios": _xgb(6, 3, 3, SUITED, "target", "ratios", **OF_RATIOS),
        "xgb-native": _xgb(6, 3, 3, "none", colsample_bynode=0.7, **SUBSETS),
        "xgb-depth3": _xgb(3, 3, 3, colsample_bynode=0.5, subsample=0.8, **ONE_HOT),
        "xgb-depth8": _xgb(8, 3, 30, "none", "target", colsample_bynode=0.5),
        "xgb-absolute": _xgb(6, 3, 3, "none", loss="absolute", max_bin=1024, **ONE_HOT),
    }


def _extra(depth, tries, leaf_rows, penalty, using=None, transform=SUITED, **params):
    params |= {"depth": depth, "tries": tries, "leaf_rows": leaf_rows, "lambda": penalty}
    return _model("extra", transform, using=using, **params)


def _extra_trees():
    return {
        "extra-symmetric": _extra(6, 32, 1, 3, symmetric=True),
        "extra-symmetric4": _extra(4, 12, 1, 10, symmetric=True, subsample=0.5),
        "extra-symmetric8": _extra(8, 32, 1, 1, transform="none", symmetric=True),
        "extra-depth6": _extra(6, 16, 3, 1),
        "extra-depth9": _extra(9, 8, 2, 1, transform="none"),
        "extra-ratios": _extra(6, 64, 1, 3, "ratios", symmetric=True),
        "extra-ratios2": _extra(2, 8, 10, 10, "ratios", subsample=0.5),
        "extra-ratios4": _extra(4, 16, 1, 10, "ratios", symmetric=True, subsample=0.5),
        "extra-ratios7": _extra(7, 32, 5, 1, "ratios", "none"),
        "extra-arithmetic3": _extra(3, 32, 20, 10, "arithmetic", subsample=0.5),
        "extra-arithmetic4": _extra(4, 64, 10, 1, "arithmetic"),
        "extra-arithmetic6": _extra(6, 128, 5, 1, "arithmetic", "none"),
        "extra-products": _extra(6, 64, 1, 3, "arithmetic", symmetric=True),
    }


def _others(robust):
    periodic = {"eta": 0.02 if robust else 0.01, "decay": 0.015, "frequency": 4}
    return {
        "linear": _model("network", layers=0, eta=0.03),
        "net-periodic": _model("network", "none", **periodic),
        "net-smooth": _model("network", eta=0.005, decay=0.08, scale_rate=8),
        "gp": _model("gp", using="ratios"),
        "net-ratios": _model("network", "none", using="ratios", **periodic),
        "net-gentle": _model("network", layers=2, eta=0.002, decay=0.3, dropout=0.3, scale_rate=10),
        "net-dropout": _model(
            "network", width=128, eta=0.005, decay=0.05, dropout=0.3, frequency=1, scale_rate=6
        ),
        "gp-plain": _model("gp", "none"),
    }
