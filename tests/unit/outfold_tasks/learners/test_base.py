from outfold_tasks.learners import LEARNERS
from outfold_tasks.model_spec import ModelSpec
from small_folds import MAE


def test_a_users_model_keeps_its_loss_or_gets_the_metrics_own():
    models = [
        LEARNERS["network"].completed(ModelSpec("network", loss), MAE) for loss in ("huber", None)
    ]
    assert [model.loss for model in models] == ["huber", "fair"]
