"""Prometheus metrics, read from the running party when they are scraped."""

from collections.abc import Callable, Mapping

from s2cfcm_common.errors import RunError
from s2cfcm_common.settings.deployment import split_address


def serve_metrics(address: str, gauges: Mapping[str, tuple[str, Callable[[], float]]]) -> None:
    """`gauges` gives each name its help text and a way to read it."""
    from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, start_http_server

    registry, (host, port) = CollectorRegistry(), split_address(address)
    ProcessCollector(registry=registry)
    for name, (about, read) in gauges.items():
        Gauge(f"s2cfcm_{name}", about, registry=registry).set_function(read)
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        raise RunError(f"Cannot serve metrics on {address}: {error.strerror}. Change `metrics`.") from None
