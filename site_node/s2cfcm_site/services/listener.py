"""The gRPC listener of a site's node services."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from s2cfcm_common.errors import RunError
from s2cfcm_common.logs import log
from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.settings.services import Services
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_proto.v1.node_pb2_grpc import add_NodeServicer_to_server
from s2cfcm_site.services import classifying, worker
from s2cfcm_site.services.operators import listener_credentials
from s2cfcm_site.services.statuses import StatusError, status_of
from s2cfcm_site.services.workspace import ToolWorkspace

SERVICE = wire.DESCRIPTOR.services_by_name["Node"].full_name
_SPARE_THREADS = 8  # for health, reflection and callers that are being turned away


class _Node:
    def __init__(self, workspace: ToolWorkspace, calls: int) -> None:
        self._workspace = workspace
        self._calls = calls
        self._free = threading.Semaphore(calls)

    def _long_call(self, request: Message, context: grpc.ServicerContext) -> Iterator[wire.Update]:
        with _reported(request.DESCRIPTOR.name.removesuffix("Request"), context), self._slot():
            yield from worker.updates(self._workspace, request, context.add_callback)

    Mountain = Search = Scales = Train = _long_call

    def GetModel(self, request: wire.ModelName, context: grpc.ServicerContext) -> wire.Classifier:
        with _reported("GetModel", context):
            return classifying.get_model(self._workspace, request.name)

    def Classify(
        self, requests: Iterator[wire.ClassifyRequest], context: grpc.ServicerContext
    ) -> Iterator[wire.Classified]:
        with _reported("Classify", context), self._slot():
            yield from classifying.classify(self._workspace, requests)

    @contextmanager
    def _slot(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise StatusError(
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                f"The site is busy: it takes {self._calls} at a time. Call again later, or raise services.calls.",
            )
        try:
            yield
        finally:
            self._free.release()


@contextmanager
def _reported(call: str, context: grpc.ServicerContext) -> Iterator[None]:
    """Log a call, and give its failure a status."""
    peer = context.peer()
    code = grpc.StatusCode.CANCELLED  # unless it ends while the caller is still there
    details = ""
    try:
        yield
        code = grpc.StatusCode.OK
    except Exception as error:
        if context.is_active():
            code, details = status_of(error)
        context.abort(code, details)
    finally:
        level = logging.ERROR if code == grpc.StatusCode.INTERNAL else logging.INFO
        log("an operator's call ended", level, call=call, peer=peer, status=code.name)


@contextmanager
def listening(services: Services, workspace: ToolWorkspace) -> Iterator[None]:
    """Offer the tools until the block ends, which cancels any call in progress."""
    credentials = listener_credentials(services.credentials)
    threads = services.calls + _SPARE_THREADS
    with ThreadPoolExecutor(threads, thread_name_prefix="s2cfcm-service") as pool:
        server = grpc.server(pool, options=SERVER_OPTIONS, maximum_concurrent_rpcs=threads)
        add_NodeServicer_to_server(_Node(workspace, services.calls), server)  # type: ignore[no-untyped-call]
        status = health.HealthServicer()
        status.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        try:
            server.add_secure_port(services.listen, credentials)
        except RuntimeError:
            raise RunError(
                f"Cannot listen on {services.listen}: it is in use, or not this machine's. Change `services`."
            ) from None
        server.start()
        log("offering the node services", address=services.listen, credentials=services.credentials)
        try:
            yield
        finally:
            server.stop(0).wait(5)  # some releases of gRPC never report that they have stopped
