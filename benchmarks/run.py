"""Every benchmark, one after another. Options go to each: see docs/benchmarks.md."""

import subprocess
import sys
from pathlib import Path

NAMES = "interfaces bandits experiments drift off_policy blending training refitting"
NAMES += " quantiles monitoring predicting onnx_export long_tables"
NAMES += " metrics cluster soak ablation accuracy arena slots"

for name in NAMES.split():
    print(f"\n# {name}", flush=True)
    subprocess.run(
        [sys.executable, Path(__file__).with_name(f"{name}.py"), *sys.argv[1:]], check=True
    )
