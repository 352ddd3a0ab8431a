"""Every speed benchmark in turn, each in its own process: python benchmarks/everything.py"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "kernel",
    "fit",
    "rounds",
    "tables",
    "deployment",
    "mountain",
    "segment",
    "search",
    "scales",
    "services",
    "experiments",
    "report",
)


def main() -> None:
    failed = [
        name for name in NAMES if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode
    ]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
