"""Prometheus metrics, read from the running party when they are scraped."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from s2cfcm_common.errors import RunError
from s2cfcm_common.settings.addresses import split_address


@contextmanager
def serving_metrics(address: str | None, gauges: Mapping[str, tuple[str, Callable[[], float]]]) -> Iterator[None]:
    """`gauges` gives each name its help text and a way to read it. With no address, nothing is served."""
    if address is None:
        yield
        return
    from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, start_http_server

    host, port = split_address(address)
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for name, (about, read) in gauges.items():
        Gauge(f"s2cfcm_{name}", about, registry=registry).set_function(read)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise RunError(f"Cannot serve metrics on {address}: {error.strerror}. Change `metrics`.") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
