"""A coordinator on loopback that says whatever a test wants."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from s2cfcm_common.protocol.channels import SERVER_OPTIONS
from s2cfcm_common.protocol.codec import decode, encode
from s2cfcm_common.protocol.messages import PROTOCOL
from s2cfcm_proto.v1.federation_pb2 import Downlink, Welcome
from s2cfcm_proto.v1.federation_pb2_grpc import add_CoordinatorServicer_to_server


class Impostor:
    def __init__(self):
        self.script, self.heard, self.protocol, self.skew = [], [], PROTOCOL, 0
        self.conversations = []  # what was heard on each stream

    def Check(self, knock, context):
        return Welcome(protocol=self.protocol, site="north", time=time.time() + self.skew)

    def Join(self, frames, context):
        arrivals = decode(frames)
        self.heard = [next(arrivals)[1]]
        self.conversations.append(self.heard)
        for number, request in self.script:
            yield from [request] if isinstance(request, Downlink) else encode(request, Downlink, number)
            self.heard += [arrival[1] for arrival in [next(arrivals, None)] if arrival]


@contextmanager
def impostor(deployment, kit=None):
    kit, fake = kit or deployment.kits / "coordinator", Impostor()
    server = grpc.server(ThreadPoolExecutor(4), options=SERVER_OPTIONS)
    add_CoordinatorServicer_to_server(fake, server)
    pair = (kit / "private.key").read_bytes(), (kit / "certificate.pem").read_bytes()
    server.add_secure_port(f"127.0.0.1:{deployment.port}", grpc.ssl_server_credentials([pair]))
    server.start()
    try:
        yield fake
    finally:
        server.stop(0).wait()
