from outfold_tasks.learners import LEARNERS
from outfold_tasks.learners.model import Model
from small_folds import MAE


def test_a_users_model_keeps_its_loss_or_gets_the_metrics_own():
    models = [
        LEARNERS["network"].completed(Model("network", loss), MAE) for loss in ("huber", None)
    ]
    assert [model.loss for model in models] == ["huber", "fair"]
