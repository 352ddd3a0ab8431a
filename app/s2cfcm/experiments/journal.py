"""Finished trials, kept as they come so that `--resume` repeats none."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from s2cfcm.experiments.scoring import SiteScores
from s2cfcm.experiments.trials import Key, TrialResult
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import is_unfinished, whole_file

FORMAT = 1
_NAME = "trials.jsonl"


@contextmanager
def journal(
    checkpoints: Path, fingerprint: str
) -> Iterator[tuple[dict[Key, TrialResult], Callable[[TrialResult], None]]]:
    """Yield the trials that are finished, and a function that adds one. Failed trials are tried again."""
    path = checkpoints / _NAME
    header = json.dumps({"format": FORMAT, "experiment": fingerprint})
    finished: dict[Key, TrialResult] = {}
    if is_unfinished(checkpoints.parent):
        lines = path.read_bytes().splitlines() if path.exists() else []
        if lines[:1] != [header.encode()]:
            raise InputError(
                f"{checkpoints.parent} holds an unfinished run with other settings, data or version of s2cfcm. "
                "Resume it as it was begun, or pass --overwrite without --resume to drop it."
            )
        finished = {result.key: result for line in lines[1:] if (result := _parsed(line))}
    else:
        with whole_file(path) as draft:
            draft.write_text(header, encoding="utf-8")
    with path.open("a", encoding="utf-8") as file:

        def add(result: TrialResult) -> None:
            finished[result.key] = result
            if result.status != "failed":
                sites = [list(vars(site).values()) for site in result.sites]
                # The line break comes first, so that a line torn by a crash does not spoil the next.
                file.write("\n" + json.dumps([result.key, result.status, result.scores, sites]))
                file.flush()

        yield finished, add


def _parsed(line: bytes) -> TrialResult | None:
    try:
        key, status, scores, sites = json.loads(line)
        return TrialResult(Key(*key), status, scores, [SiteScores(*site) for site in sites])
    except (ValueError, TypeError):
        return None
