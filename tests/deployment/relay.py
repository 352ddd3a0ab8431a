"""A link on loopback that can be slowed and cut, and that can act as an HTTP CONNECT proxy."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue


class Relay:
    """Whatever a caller asks for, it reaches only `port` on loopback."""

    def __init__(self, port, delay=0.0, proxy=False, bytes_a_second=float("inf")):
        self._bytes_a_second = bytes_a_second
        self._port, self.delay, self._proxy = port, delay, proxy
        self._listener, self._sockets, self._down = socket.create_server(("127.0.0.1", 0)), set(), False
        self.address, self.requests = f"127.0.0.1:{self._listener.getsockname()[1]}", []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds=0.0):
        self._down = True
        for end in list(self._sockets):
            _shut(end)
        time.sleep(seconds)
        self._down = False

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=[self._listener.accept()[0]], daemon=True).start()

    def _join(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._port)) as far:
            if self._down:
                return
            if self._proxy:
                head = b""
                while not head.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
                    head += byte
                self.requests.append(head.decode())
                near.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            self._sockets |= {near, far}
            back = threading.Thread(target=self._pump, args=(far, near), daemon=True)
            back.start()
            self._pump(near, far)
            back.join()
            self._sockets -= {near, far}

    def _pump(self, source, target):
        """Data queues for the link's rate, and then is `delay` seconds on its way."""
        on_its_way, free = SimpleQueue(), 0.0
        carrier = threading.Thread(target=_deliver, args=(on_its_way, target), daemon=True)
        carrier.start()
        with suppress(OSError):
            while data := source.recv(1 << 16):
                free = max(free, time.monotonic()) + len(data) / self._bytes_a_second
                on_its_way.put((free + self.delay, data))
        on_its_way.put(None)
        carrier.join()
        _shut(source)
        _shut(target)


def _deliver(on_its_way, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for due, data in iter(on_its_way.get, None):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(data)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
