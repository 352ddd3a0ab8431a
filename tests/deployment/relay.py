"""A link on loopback that can be slowed and cut, and that can act as an HTTP CONNECT proxy."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    """Whatever a caller asks for, it reaches only `port` on loopback."""

    def __init__(self, port, delay=0.0, proxy=False):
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
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                time.sleep(self.delay)
                target.sendall(data)
        _shut(source)
        _shut(target)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
