import numpy as np

from outfold_workers import artifacts
from outfold_workers.serving.cache import Cache
from probes import Load


def test_the_cache_evicts_down_to_its_bound_and_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("x" * 9000)
    kept = [artifacts.write(Load(np.full(500, n)), tmp_path) for n in range(5)]
    Cache(tmp_path, 9000).trim(keep={kept[0].digest})
    assert sum(artifact.path.exists() for artifact in kept) == 2
    assert kept[0].path.exists()
    assert (tmp_path / "notes.txt").exists()
