"""The version and the gRPC options that both ends of a stream agree on."""

PROTOCOL = 2
TOKEN_KEY = "s2cfcm-token"

_BOTH_ENDS: list[tuple[str, int]] = [
    ("grpc.max_receive_message_length", 16 << 20),
    # gRPC's own threads answer pings, so a stream stays alive through a long computation.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),  # which rules a ping that is not answered
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS = [
    *_BOTH_ENDS,
    ("grpc.so_reuseport", 0),  # else a second coordinator would silently share the port
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.server_handshake_timeout_ms", 20_000),
]
_UNTRUSTED = ("CERTIFICATE_VERIFY_FAILED", "Hostname Verification Check failed", "is not in peer certificate")


def is_untrusted(details: str) -> bool:
    """Whether a call failed over the coordinator's certificate. gRPC says so only in words."""
    return any(sign in details for sign in _UNTRUSTED)


def site_options(loopback: bool, proxy: str | None = None) -> list[tuple[str, int | str]]:
    options: list[tuple[str, int | str]] = [
        *_BOTH_ENDS,
        ("grpc.use_local_subchannel_pool", 1),  # else a new channel inherits the last one's back-off
        ("grpc.service_config_disable_resolution", 1),
        ("grpc.enable_retries", 0),  # which would keep a copy of what was sent
    ]
    return [*options, ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", int(not loopback))]
