"""A site of a simulation, and the process that runs one: `python -m s2cfcm_site.simulated`.

The process reads its orders from standard input, so that no other user can see its token, and
exits when that pipe closes. It reports a failure on standard output: errors may quote cells, so
they do not go up the stream.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import grpc

from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.protocol.channels import TOKEN_KEY, site_options
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.connection import serve
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk


class SimulatedSite(Settings):
    data: Path
    table_schema: Schema
    policy: Policy
    secret: str
    out: Path

    def build(self) -> Site:
        return Site(OnDisk(self.data, self.table_schema, lambda _: self.out), self.policy, self.secret.encode())


class Orders(Settings):
    site: SimulatedSite
    address: str
    token: str


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> int:
    orders = Orders.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with grpc.insecure_channel(orders.address, site_options(loopback=True)) as channel:
        try:
            serve(orders.site.build(), channel, [(TOKEN_KEY, orders.token)], limit=sys.maxsize)
        except (S2CFCMError, OSError, MemoryError) as error:
            with suppress(BrokenPipeError):  # the coordinator was killed
                os.write(sys.stdout.fileno(), (str(error) or "out of memory").encode())
            return getattr(error, "exit_status", 1)
    return 0


if __name__ == "__main__":
    sys.exit(main())
