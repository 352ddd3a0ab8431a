"""Whether gRPC's TLS accepts a certificate. It has many rules of its own, so a handshake on loopback decides."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from s2cfcm_common.errors import InputError

_PATIENCE = 10.0


def require_handshake(server: tuple[bytes, bytes], client: tuple[bytes, bytes], host: str, trusted: bytes) -> None:
    """Each end has a key and a chain, and both trust the same certificates. The client asks for the name `host`."""
    listener = grpc.server(ThreadPoolExecutor(1))
    port = listener.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([server], trusted, True))
    listener.start()
    options = [("grpc.ssl_target_name_override", host), ("grpc.enable_http_proxy", 0)]
    try:
        with grpc.secure_channel(f"127.0.0.1:{port}", grpc.ssl_channel_credentials(trusted, *client), options) as link:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = link.unary_unary("/s2cfcm.v1.Nothing/Nothing")
            call(b"", _PATIENCE)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.UNIMPLEMENTED:  # which only a server that admits the caller says
            details = (error.details() or "").rpartition("CERTIFICATE_VERIFY_FAILED: ")[2]
            raise InputError(details.rpartition("last error: ")[2]) from None
    finally:
        listener.stop(0).wait(_PATIENCE)
