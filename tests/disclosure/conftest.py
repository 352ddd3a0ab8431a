import importlib
import sys
from pathlib import Path

# The benchmarks' folder is on the path only for this import, since its other modules are named like test folders.
_BENCHMARKS = str(Path(__file__).parents[2] / "benchmarks")
sys.path.append(_BENCHMARKS)
importlib.import_module("disclosure_trials")
importlib.import_module("disclosure_columns")
importlib.import_module("disclosure_subgroups")
importlib.import_module("disclosure_outcomes")
sys.path.remove(_BENCHMARKS)
