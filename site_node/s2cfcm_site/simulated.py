"""A site of a simulation, and the process that runs one: `python -m s2cfcm_site.simulated`.

The process reads its briefing from standard input, so that no other user can see its token, and
exits when that pipe closes. It reports a failure on standard output: errors may quote cells, so
they do not go up the stream.
"""

import os
import sys
import threading
from pathlib import Path

import grpc

from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.protocol.channels import LOOPBACK_OPTIONS, TOKEN_KEY
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.connection import serve
from s2cfcm_site.site import Site
from s2cfcm_site.tables import read_table


class SimulatedSite(Settings):
    data: Path
    table_schema: Schema
    policy: Policy
    secret: str
    out: Path

    def build(self) -> Site:
        return Site(
            load=lambda: read_table(self.data, self.table_schema),
            deliver=lambda result: result.write(self.out, self.table_schema),
            policy=self.policy,
            secret=self.secret.encode(),
        )


class Briefing(Settings):
    site: SimulatedSite
    address: str
    token: str


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> int:
    briefing = Briefing.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with grpc.insecure_channel(briefing.address, LOOPBACK_OPTIONS) as channel:
        try:
            serve(briefing.site.build(), channel, [(TOKEN_KEY, briefing.token)])
        except (S2CFCMError, OSError, MemoryError) as error:
            sys.stdout.buffer.write((str(error) or "out of memory").encode())
            return getattr(error, "exit_status", 1)
    return 0


if __name__ == "__main__":
    sys.exit(main())
