"""Every speed benchmark in turn, each in its own process: python benchmarks/everything.py [--flower PYTHON]"""

import argparse
import subprocess
import sys
from pathlib import Path

CORE = (
    "kernel",
    "cores",
    "fit",
    "whole_job",
    "analysis",
    "startup",
    "rounds",
    "interfaces",
    "growth",
    "scale",
    "tables",
)
DEPLOYED = ("links", "deployment", "standing")
TOOLS = ("mountain", "segment", "search", "scales", "services", "experiments", "report")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flower", metavar="PYTHON", help="an interpreter that has flwr")
    flower, failed = parser.parse_args().flower, []
    for name in CORE + DEPLOYED + TOOLS:
        options = ["--flower", flower] if flower and name == "rounds" else []
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *options]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
