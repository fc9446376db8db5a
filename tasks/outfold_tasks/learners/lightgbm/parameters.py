"""LightGBM's objectives and parameters, by their main names, and which of them Outfold honours."""

import re
from functools import cache

from outfold_tasks.learners import library
from outfold_tasks.learners.library import LibraryObjective
from outfold_tasks.model_spec import Params

OBJECTIVES = {
    "regression": LibraryObjective(metric="rmse"),
    **dict.fromkeys(("regression_l1", "huber", "fair", "mape"), LibraryObjective()),
    "quantile": LibraryObjective("identity", "quantile", "alpha", 0.9),
    "poisson": LibraryObjective("log", "poisson"),
    "gamma": LibraryObjective("log", "gamma"),
    "tweedie": LibraryObjective("log", "tweedie", "tweedie_variance_power", 1.5),
    "binary": LibraryObjective("logit", "logloss"),
    "cross_entropy": LibraryObjective("logit"),
    "multiclass": LibraryObjective("softmax", "logloss"),
    "multiclassova": LibraryObjective("one-vs-all", "logloss"),
}
OBJECTIVE_ALIASES = {
    **dict.fromkeys(("regression_l2", "l2", "mean_squared_error", "mse"), "regression"),
    **dict.fromkeys(("l2_root", "root_mean_squared_error", "rmse"), "regression"),
    **dict.fromkeys(("l1", "mean_absolute_error", "mae"), "regression_l1"),
    **dict.fromkeys(("multiclass_ova", "ova", "ovr"), "multiclassova"),
    "mean_absolute_percentage_error": "mape",
    "xentropy": "cross_entropy",
    "softmax": "multiclass",
}
# Parameters that only some objectives read. With any other, LightGBM ignores them in silence.
READ_BY = {
    **dict.fromkeys(("scale_pos_weight", "is_unbalance", "sigmoid"), ("binary", "multiclassova")),
    **dict.fromkeys(("pos_bagging_fraction", "neg_bagging_fraction"), ("binary",)),
    "alpha": ("quantile", "huber"),
    "fair_c": ("fair",),
    "poisson_max_delta_step": ("poisson",),
    "tweedie_variance_power": ("tweedie",),
    "reg_sqrt": ("regression", "regression_l1", "fair", "quantile", "mape"),
    "boost_from_average": tuple(OBJECTIVES),
}
REFUSED = {
    library.ONE_CORE: {"num_threads", "device_type"},
    library.OWN_ROUNDS: {"num_iterations", "early_stopping_round", "early_stopping_min_delta"},
    library.BY_POSITION: {
        *("monotone_constraints", "categorical_feature", "ignore_column", "feature_contri"),
        *("max_bin_by_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
    },
}
# What any objective honours. The rest are for files, clusters, GPUs, ranking, dropout and prediction.
GENERAL = re.findall(
    r"\w+",
    """
    objective num_class boosting learning_rate num_leaves max_depth max_delta_step path_smooth
    min_data_in_leaf min_sum_hessian_in_leaf min_gain_to_split lambda_l1 lambda_l2 extra_trees
    data_sample_strategy top_rate other_rate bagging_fraction bagging_freq
    feature_fraction feature_fraction_bynode linear_tree linear_lambda cegb_tradeoff cegb_penalty_split
    min_data_per_group max_cat_threshold max_cat_to_onehot cat_l2 cat_smooth
    max_bin min_data_in_bin bin_construct_sample_cnt use_missing zero_as_missing feature_pre_filter
    use_quantized_grad num_grad_quant_bins quant_train_renew_leaf stochastic_rounding
    seed bagging_seed feature_fraction_seed extra_seed data_random_seed
    deterministic force_col_wise force_row_wise enable_bundle is_enable_sparse histogram_pool_size
    metric verbosity
    """,
)
HONOURED = {*GENERAL, *READ_BY}


@cache
def aliases() -> dict[str, str]:
    """The main name for each name of a parameter."""
    from lightgbm.basic import _ConfigAliases

    groups = _ConfigAliases._get_all_param_aliases()
    return {name: main for main, names in groups.items() for name in names}


def normalised(params: Params) -> Params:
    """With the main name of each parameter, and of the objective."""
    params = library.main_names(params, aliases())
    if "objective" in params:
        name = str(params["objective"]).lower()
        params["objective"] = OBJECTIVE_ALIASES.get(name, name)
    return params
