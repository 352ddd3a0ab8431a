"""Every call holds a thread. So each caller is named before anything is read from it, and may hold only a few."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import grpc

MAX_CALLS = 4
MAX_ANALYST_CALLS = 32  # each notebook that waits for a run holds one
ANALYST = "analyst: "  # begins an analyst's account, and no site's name


class Ration(grpc.ServerInterceptor):
    """Cancels a caller's oldest call, unless it is `needed`, to make room for its newest. `name` may abort a call."""

    def __init__(
        self, name: Callable[[grpc.ServicerContext], str], needed: Callable[[str, grpc.ServicerContext], bool]
    ) -> None:
        self._name = name
        self._needed = needed
        self._lock = threading.Lock()
        self._calls = defaultdict[str, list[grpc.ServicerContext]](list)

    def intercept_service(self, continuation: Any, handler_call_details: grpc.HandlerCallDetails) -> Any:
        if (handler := continuation(handler_call_details)) is None:
            return None
        method = handler.unary_unary or handler.unary_stream or handler.stream_unary or handler.stream_stream

        # Served as a stream, because gRPC would wait on a thread for a single request that never comes.
        def serve(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
            self._enter(context)
            request = requests if handler.request_streaming else next(requests, None)
            if request is not None:
                answer = method(request, context)
                yield from answer if handler.response_streaming else [answer]

        return grpc.stream_stream_rpc_method_handler(serve, handler.request_deserializer, handler.response_serializer)

    def _enter(self, context: grpc.ServicerContext) -> None:
        name = self._name(context)
        with self._lock:
            calls = [call for call in self._calls[name] if call.is_active()]
            calls.append(context)
            self._calls[name] = calls
            if len(calls) > (MAX_ANALYST_CALLS if name.startswith(ANALYST) else MAX_CALLS):
                oldest = next(call for call in calls if not self._needed(name, call))
                calls.remove(oldest)
                oldest.cancel()
