"""Two ways to reach the handlers: on a running site, or in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import grpc

from s2cfcm_common.clustering.objects import Progress, unwatched
from s2cfcm_common.protocol.channels import site_options
from s2cfcm_common.settings.addresses import split_address
from s2cfcm_common.settings.services import Services
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_proto.v1.node_pb2_grpc import NodeStub
from s2cfcm_site.services import classifying, tools
from s2cfcm_site.services.operators import SERVER_NAME, operator_credentials
from s2cfcm_site.services.statuses import explained
from s2cfcm_site.services.workspace import ToolWorkspace

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}


@dataclass(frozen=True)
class Direct:
    workspace: ToolWorkspace

    def run(self, request: tools.LongRequest, progress: Progress = unwatched) -> wire.Update:
        return tools.handle(self.workspace, request, progress)

    def model(self, name: str) -> wire.Classifier:
        return classifying.get_model(self.workspace, name)

    def classify(self, requests: Iterator[wire.ClassifyRequest]) -> Iterator[wire.Classified]:
        return classifying.classify(self.workspace, requests)


@dataclass(frozen=True)
class Remote:
    stub: Any
    address: str
    deadline: float | None = None  # seconds for each call

    def run(self, request: tools.LongRequest, progress: Progress = unwatched) -> wire.Update:
        last = wire.Update()
        for last in self._stream(request.DESCRIPTOR.name.removesuffix("Request"), request):
            progress(last.done)
        return last

    def model(self, name: str) -> wire.Classifier:
        try:
            model: wire.Classifier = self.stub.GetModel(wire.ModelName(name=name), timeout=self.deadline)
        except grpc.RpcError as error:
            raise explained(error, self.address) from None
        return model

    def classify(self, requests: Iterator[wire.ClassifyRequest]) -> Iterator[wire.Classified]:
        return self._stream("Classify", requests)

    def _stream(self, method: str, request: object) -> Iterator[Any]:
        call = getattr(self.stub, method)(request, timeout=self.deadline)
        try:
            yield from call
        except grpc.RpcError as error:
            raise explained(error, self.address) from None
        finally:
            call.cancel()


Node: TypeAlias = Direct | Remote


def dial(services: Services) -> grpc.Channel:
    """Return a channel to a site's listener, as its operator. It never goes through a proxy."""
    host, port = split_address(services.listen)
    address = f"{_LOOPBACK_OF[host]}:{port}" if host in _LOOPBACK_OF else services.listen
    options = dict(site_options(loopback=True)) | {
        "grpc.ssl_target_name_override": SERVER_NAME,
        "grpc.max_receive_message_length": -1,
    }
    return grpc.secure_channel(f"dns:///{address}", operator_credentials(services.credentials), list(options.items()))


@contextmanager
def connected(services: Services, deadline: float | None = None) -> Iterator[Remote]:
    with dial(services) as channel:
        yield Remote(NodeStub(channel), services.listen, deadline)  # type: ignore[no-untyped-call]
