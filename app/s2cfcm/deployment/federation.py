"""An analyst's client of a standing coordinator. It loads nothing that computes, so it starts fast on any laptop."""

import csv
import json
import os
import re
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import grpc

from s2cfcm.deployment.dialling import dial
from s2cfcm.deployment.files import load_party
from s2cfcm_common.errors import InputError, RunError, S2CFCMError
from s2cfcm_common.logs import printable
from s2cfcm_common.protocol.channels import PROTOCOL, is_untrusted
from s2cfcm_common.settings.deployment import AnalystSettings
from s2cfcm_common.settings.loading import Document
from s2cfcm_common.settings.submission import EARLIER_RUNS, ENDED, MAX_SUBMISSION_BYTES, as_json, drafts_of
from s2cfcm_common.storage import whole_folder
from s2cfcm_proto.v1 import analysts_pb2 as wire
from s2cfcm_proto.v1.analysts_pb2_grpc import AnalystsStub

Answer = TypeVar("Answer")
Location: TypeAlias = str | os.PathLike[str]
Changes: TypeAlias = Mapping[str, Any] | Sequence[str]

ACCOUNT_FILE = "summary.txt"  # what the terminal shows of a run

_PATIENCE = 20.0  # seconds to reach a coordinator that may be starting
_CALL_SECONDS = 60.0
_LONGEST_PAUSE = 2.0
_SECONDS_BETWEEN_LINES = 5.0  # of a running run's progress
_TRANSIENT = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}
_FILE_NAME = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*")


class Federation:
    """A standing federation, as an analyst's `kit` reaches it. `overrides` change the kit's settings.

    Example: Federation("kits/analyst").run({"layout": "rows", "clusters": 3}, out="results")
    """

    def __init__(self, kit: Location, overrides: Changes = ()) -> None:
        self._settings = load_party(Path(kit), AnalystSettings, _as_pairs(overrides))

    def __repr__(self) -> str:
        return f"<Federation at {self._settings.coordinator}>"

    def run(
        self,
        experiment: Location | Mapping[str, Any],
        out: Location,
        *,
        overrides: Changes = (),
        overwrite: bool = False,
        progress: bool = True,
    ) -> dict[str, Any]:
        """Submit an experiment, wait for it, write its results to the folder `out`, and return its summary.

        experiment: a YAML file, or a dict of its keys. `sites` lists names, and `apply` names an earlier run.
        overrides: changes to it, such as {"model.epsilon": 1}, or a list of `KEY=VALUE` as for `--set`.
        overwrite: replace earlier results in `out`.
        progress: show the run's state on standard error.

        A site's refusal raises InputError or RunError with its reason. An interruption leaves the run going.
        """
        submission = self._submission(experiment, overrides)
        inputs = [] if isinstance(experiment, Mapping) else [Path(experiment)]
        with whole_folder(Path(out), overwrite, inputs) as draft, self._session() as session:
            return _collect(session, _submit(session, submission), draft, progress)

    def submit(self, experiment: Location | Mapping[str, Any], *, overrides: Changes = ()) -> str:
        """Queue an experiment without waiting, and return the id of its run or sweep."""
        submission = self._submission(experiment, overrides)
        with self._session() as session:
            return _submit(session, submission)

    def wait(self, run: str, *, progress: bool = True) -> list[dict[str, Any]]:
        """Wait until a run, or all those of a sweep, have ended, and return how. `run` is an id or a name."""
        with self._session() as session:
            return list(map(_as_data, _await_end(session, run, progress)))

    def fetch(self, run: str, out: Location, *, overwrite: bool = False, progress: bool = True) -> dict[str, Any]:
        """Wait for a run or sweep that was submitted earlier, and go on as `run` does."""
        with whole_folder(Path(out), overwrite) as draft, self._session() as session:
            return _collect(session, run, draft, progress)

    def cancel(self, run: str) -> list[dict[str, Any]]:
        """Stop one of your own runs or sweeps. What its sites have already answered stays in their ledgers."""
        with self._session() as session:
            return list(
                map(_as_data, session.call(lambda stub: stub.Cancel(wire.RunReference(run=run), _CALL_SECONDS)).runs)
            )

    def status(self) -> dict[str, Any]:
        """The `sites`, the `runs` from first to last, and the `columns` that all sites offer for each use."""
        with self._session() as session:
            status = session.call(lambda stub: stub.Status(wire.StatusRequest(), _CALL_SECONDS))
        return {
            "sites": [
                {"name": own.name, "connected": own.connected, "layouts": list(own.layouts), "approval": own.approval}
                for own in status.sites
            ],
            "runs": list(map(_as_data, status.runs)),
            "columns": {
                "features": list(status.features),
                "describe": list(status.described),
                "subgroup": list(status.subgroups),
            },
        }

    def _submission(self, experiment: Location | Mapping[str, Any], overrides: Changes) -> wire.Submission:
        if isinstance(experiment, Mapping):
            document = Document("The experiment", json.loads(as_json(experiment)))
            folder = Path()
        else:
            document = Document.read(Path(experiment))
            folder = Path(experiment).parent
        submission = wire.Submission(protocol=PROTOCOL, token=secrets.token_hex(16))
        for draft in drafts_of(document, _as_pairs(overrides), self._settings.table_schema):
            earlier = {key: _run_in(folder, str(draft.keys[key])) for key in EARLIER_RUNS if draft.keys.get(key)}
            submission.runs.add(settings=as_json(draft.keys | earlier), swept=as_json(draft.swept))
        if submission.ByteSize() > MAX_SUBMISSION_BYTES:
            raise InputError(f"{document.source}: its runs take over {MAX_SUBMISSION_BYTES >> 20} MiB. Submit fewer.")
        return submission

    @contextmanager
    def _session(self) -> Iterator["_Session"]:
        session = _Session(self._settings)
        try:
            yield session
        finally:
            session.close()


class _Session:
    """Calls that are made again until the coordinator answers. Each of them can be repeated without harm."""

    def __init__(self, settings: AnalystSettings) -> None:
        self._settings = settings
        self._channel = dial(settings)
        self._has_answered = False

    def call(self, method: Callable[[Any], Answer]) -> Answer:
        """Once the coordinator has answered, this waits through its restarts for as long as they take."""
        began = time.monotonic()
        pause = 0.05
        said = False
        while True:
            try:
                answer = method(AnalystsStub(self._channel))  # type: ignore[no-untyped-call]
            except grpc.RpcError as error:
                is_late = time.monotonic() - began > _PATIENCE
                is_transient = error.code() in _TRANSIENT and not is_untrusted(error.details() or "")
                if not is_transient or (is_late and not self._has_answered):
                    raise self._explained(error) from None
            else:
                self._has_answered = True
                return answer
            if pause == _LONGEST_PAUSE and not said:
                _say(f"The coordinator at {self._settings.coordinator} does not answer; trying again.")
                said = True
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            self._channel.close()
            self._channel = dial(self._settings)

    def close(self) -> None:
        self._channel.close()

    def _explained(self, error: grpc.RpcError) -> S2CFCMError:
        details = "\n".join(map(printable, (error.details() or "").splitlines()))
        address = self._settings.coordinator
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            return InputError(details)
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return RunError(f"The coordinator at {address} takes no submissions. Start it with --serve.")
        if is_untrusted(details):
            return RunError(f"The coordinator's certificate is not trusted for {address}: {details}.")
        if error.code() in _TRANSIENT:
            return RunError(
                f"{address} cannot be reached ({details}). Check that the coordinator is running with --serve, that "
                "a firewall or `proxy` lets this machine through, and that the kit is of this federation."
            )
        return RunError(f"The coordinator refused this analyst: {details}")


def _submit(session: _Session, submission: wire.Submission) -> str:
    return str(session.call(lambda stub: stub.Submit(submission, _CALL_SECONDS)).runs[0].submission)


def _await_end(session: _Session, run: str, progress: bool) -> Sequence[wire.RunStatus]:
    reference = wire.RunReference(run=run)
    shown = ""
    due = 0.0
    while True:
        runs: Sequence[wire.RunStatus] = session.call(lambda stub: stub.Watch(reference, _CALL_SECONDS)).runs
        # By id from now on, since a later run may reuse the name.
        reference.run = runs[0].submission if len(runs) > 1 else runs[0].run
        unended = [own for own in runs if own.state not in ENDED]
        if not unended:
            return runs
        current = next((own for own in unended if own.state == "running"), unended[0])
        news = f"{current.run} is {current.state}" + ("" if current.state == "running" else current.detail)
        if progress and (news != shown or (current.state == "running" and time.monotonic() > due)):
            place = f"{len(runs) - len(unended)} of {len(runs)} have ended. " if len(runs) > 1 else ""
            joint = " " if current.state == "waiting" else ": "
            _say(printable(f"{place}Run {current.run} is {joint.join(filter(None, (current.state, current.detail)))}"))
            shown = news
            due = time.monotonic() + _SECONDS_BETWEEN_LINES


def _collect(session: _Session, run: str, draft: Path, progress: bool) -> dict[str, Any]:
    runs = _await_end(session, run, progress)
    if not any(own.state == "finished" for own in runs):
        kind = InputError if runs[0].bad_input else RunError
        raise kind("\n".join(map(printable, runs[0].detail.splitlines())))
    if len(runs) == 1:
        return _download(session, runs[0].run, draft)
    rows = []
    for number, own in enumerate(runs, 1):
        place = f"runs/{number:0{len(str(len(runs)))}}"
        summary = _download(session, own.run, draft / place) if own.state == "finished" else None
        row = json.loads(own.swept) | {"run": own.run, "state": own.state, "folder": place if summary else None}
        rows.append(row | _figures(summary or {}) | {"error": own.detail or None})
    sweep = {"format": 1, "kind": "sweep", "run": runs[0].submission, "name": runs[0].name, "runs": rows}
    (draft / "summary.json").write_text(json.dumps(sweep, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    with (draft / "results.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return sweep


def _figures(summary: Mapping[str, Any]) -> dict[str, Any]:
    """What a sweep's runs are compared by."""
    evidence = {entry["clusters"]: entry["bic"] for entry in summary.get("evidence", ())}
    stability = [own for own in summary.get("stability") or () if own is not None]
    return {
        "found_clusters": summary.get("clusters"),
        "objects": sum(summary["objects"]) if summary else None,
        "bic": evidence.get(summary.get("clusters")),
        "least_stability": min(stability, default=None),
        "accuracy": (summary.get("performance") or {}).get("accuracy"),
        "converged": summary.get("converged"),
    }


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "'")) else value


def _download(session: _Session, run: str, folder: Path) -> dict[str, Any]:
    def receive(stub: Any) -> None:
        begun: set[str] = set()
        for part in stub.Fetch(wire.RunReference(run=run)):
            if not _FILE_NAME.fullmatch(part.name):
                raise RunError(f"The coordinator sent a file named {part.name[:200]!r}, which no result is.")
            path = folder / part.name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab" if part.name in begun else "wb") as file:
                file.write(part.content)
            begun.add(part.name)

    session.call(receive)
    summary: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
    return summary


def _run_in(folder: Path, reference: str) -> str:
    """The id of the run whose fetched results are in this place, if any are. Otherwise it is an id or a name."""
    try:
        return str(json.loads((folder / os.path.expanduser(reference) / "summary.json").read_bytes())["run"])  # noqa: PTH111
    except (OSError, ValueError, KeyError, TypeError):
        return reference


def _as_pairs(overrides: Changes) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={as_json(value)}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides)


def _as_data(status: wire.RunStatus) -> dict[str, Any]:
    texts = "run", "name", "state", "detail", "analyst", "submitted", "ended", "submission"
    return {key: getattr(status, key) for key in texts} | {"swept": json.loads(status.swept)}


def _say(line: str) -> None:
    print(line, file=sys.stderr)
