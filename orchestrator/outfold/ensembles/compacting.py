"""--compact: the fewest members that will do, each trained once on all rows."""

from outfold.ensembles.blending.fitting import Blend, fit_blend
from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.blending.weighing import Candidates
from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inspection.keeping import fewest_models
from outfold.reports.wording import counted
from outfold.runs.progress import Stage
from outfold.runs.session import Session


def compacted(
    session: Session, validation: CrossValidation, blend: Blend, trained: dict[str, Fitted]
) -> tuple[Blend, dict[str, Fitted]]:
    """The blend of those members alone, and the members with their models of all rows."""
    whole = blend.candidates
    used = fewest_models(blend, HeldOut.of(blend), trained).models
    if 0 < len(used) < len(whole.kept):
        oof = {name: values for name, values in whole.kept.items() if name in used}
        outside = [name for name in whole.outside if name in oof]
        candidates = Candidates(oof, certain=list(oof), outside=outside)
        blend = fit_blend(blend.job, session, candidates, blend.rows, blend.features)
    members = [model for name, model in trained.items() if name in blend.candidates.kept]
    stage = Stage("all rows", len(members))
    members = session.run(stage, "train", map(validation.on_all_rows, members))
    session.note(
        f"Kept {len(blend.candidates.kept)} of {counted(len(whole.kept), 'model')}, each trained "
        "once on all rows. Held-out scores are from their folds' models."
    )
    return blend, {model.name: model for model in members}
