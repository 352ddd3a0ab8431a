"""A long call in a process of its own: `python -m s2cfcm_site.services.worker`.

It then shares neither the GIL nor the kernels' thread pool with the site's rounds, runs at a lower priority than they
do, and can be killed at any moment. It reads its arguments from standard input and writes a JSON line for
each update. If the site dies, the next write ends it.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message

from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.statuses import StatusError, status_of
from s2cfcm_site.services.workspace import ToolWorkspace

_LOWEST_PRIORITY = 19
_SECONDS_BETWEEN_UPDATES = 0.2


def updates(
    workspace: ToolWorkspace, request: Message, on_end: Callable[[Callable[[], None]], bool]
) -> Iterator[wire.Update]:
    """Run a request. `on_end` registers a callback for the call's end, and returns False if it has ended."""
    arguments = [workspace.model_dump(mode="json"), request.DESCRIPTOR.name, request.SerializeToString().hex()]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "s2cfcm_site.services.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C goes to the site alone. A new session would be scheduled as the site's equal.
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
            if not on_end(process.kill):
                return
            yield wire.Update(done=0)
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(json.dumps(arguments).encode())
            for line in process.stdout:
                if not line.endswith(b"\n"):  # the process died while writing it
                    break
                message = json.loads(line)
                if "status" in message:
                    raise StatusError(grpc.StatusCode[message["status"]], message["details"])
                update = ParseDict(message, wire.Update())
                yield update
                if update.WhichOneof("result"):
                    return
        finally:
            process.kill()
    raise StatusError(grpc.StatusCode.ABORTED, "The call's process was ended, perhaps for lack of memory.")


def _write_line(line: object) -> None:
    try:
        print(json.dumps(line), flush=True)
    except BrokenPipeError:
        os._exit(1)


def main() -> None:
    from s2cfcm_site.services.tools import handle  # the site's own process never needs these imports

    workspace, kind, request = json.load(sys.stdin)
    last_update = -float("inf")

    def progress(done: float) -> None:
        nonlocal last_update
        if time.monotonic() - last_update >= _SECONDS_BETWEEN_UPDATES:
            last_update = time.monotonic()
            _write_line({"done": float(done)})

    try:
        result = handle(ToolWorkspace(**workspace), getattr(wire, kind).FromString(bytes.fromhex(request)), progress)
    except Exception as error:
        code, details = status_of(error)
        _write_line({"status": code.name, "details": details})
    else:
        _write_line(MessageToDict(result))


if __name__ == "__main__":
    main()
