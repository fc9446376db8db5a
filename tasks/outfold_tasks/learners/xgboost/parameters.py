"""XGBoost's objectives, and the parameters that Outfold must know of."""

from outfold_tasks.learners import library
from outfold_tasks.learners.library import LibraryObjective

OBJECTIVES = {
    **dict.fromkeys(("reg:squarederror", "reg:linear"), LibraryObjective(metric="rmse")),
    **dict.fromkeys(("reg:absoluteerror", "reg:pseudohubererror"), LibraryObjective()),
    **dict.fromkeys(("reg:squaredlogerror", "reg:expectileerror"), LibraryObjective()),
    "reg:squaredlog1perror": LibraryObjective("expm1"),
    "reg:quantileerror": LibraryObjective("identity", "quantile", "quantile_alpha", 0.5),
    "count:poisson": LibraryObjective("log", "poisson"),
    "reg:gamma": LibraryObjective("log", "gamma"),
    "reg:tweedie": LibraryObjective("log", "tweedie", "tweedie_variance_power", 1.5),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), LibraryObjective("logit", "logloss")),
    "binary:hinge": LibraryObjective("step"),
    "multi:softprob": LibraryObjective("softmax", "logloss"),
}
# XGBoost fits their leaves again after a tree has grown, which undoes a monotone constraint.
REFITTING = {"reg:absoluteerror", "reg:quantileerror"}
# The objectives that look at residuals alone, and the parameters that are in the target's units.
FREE_OF_UNITS = {"reg:squarederror", "reg:pseudohubererror", *REFITTING}
IN_UNITS = {"gamma", "min_split_loss", "alpha", "reg_alpha", "max_delta_step", "huber_slope"}
# Only XGBoost's own objectives read these, yet it does not report them as unused.
FOR_OWN_OBJECTIVES = {"base_score", "boost_from_average"}

ALIASES = {
    "learning_rate": "eta",
    "min_split_loss": "gamma",
    "reg_alpha": "alpha",
    "reg_lambda": "lambda",
    "random_state": "seed",
}
REFUSED = {
    library.ONE_CORE: {"nthread", "n_jobs", "device"},
    library.OWN_ROUNDS: {"n_estimators", "num_boost_round", "early_stopping_rounds"},
    library.REWEIGHS: {"rate_drop", "one_drop", "skip_drop", "sample_type", "normalize_type"},
    "`tree_method` chooses how trees are grown.": {"updater", "process_type"},
}
