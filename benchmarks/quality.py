"""The quality tables: s2cfcm at its defaults, beside scikit-learn on the pooled data.

    python benchmarks/quality.py --data FOLDER [--parts unlabelled labelled layouts]
    python benchmarks/quality.py --tables OTHER_FOLDER

FOLDER holds `tables/`, `groups/` and `mixed/`, and perhaps `mfeat/` and `heart/`. Each table has its classes in a
column `label`.
"""

import argparse
from pathlib import Path

import quality_labelled
import quality_layouts
import quality_unlabelled
from quality_tables import Choice

PARTS = {"unlabelled": quality_unlabelled, "labelled": quality_labelled, "layouts": quality_layouts}


def main() -> None:
    scenarios = list(dict.fromkeys(name for part in PARTS.values() for name in part.SCENARIOS))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of the usual tables")
    parser.add_argument("--tables", type=Path, help="a folder of other tables, to score in place of those")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone, such as iris or heart")
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=scenarios, help="in each part that has it")
    parser.add_argument("--seeds", type=int, help="by default 2 without labels and 3 with; 1 if drawn, 10 for heart")
    parser.add_argument("--every-table", action="store_true", help="also print each table's scores")
    parser.add_argument("--no-peers", action="store_true", help="s2cfcm alone, in the parts unlabelled and labelled")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if not (folder := options.tables or options.data):
        print("The quality tables need labelled tables: pass --data or --tables.")
        return
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    choice = Choice(
        data=None if options.tables else options.data,
        tables=options.tables,
        only=options.only,
        scenarios=options.scenarios,
        seeds=options.seeds,
        every_table=options.every_table,
        peers=not options.no_peers,
        workers=options.workers,
    )
    if not choice.paths("*/*") and not options.only:
        parser.error(f"no tables in {folder}")
    for name in options.parts:
        PARTS[name].run(choice)


if __name__ == "__main__":
    main()
