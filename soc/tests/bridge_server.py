"""LiteX's server, between a simulated SoC's UART and a free port of 127.0.0.1. `litex_server` cannot pick one.

It prints that port, and runs until its input closes.
"""

import contextlib
import socket
import sys

from litex.tools.litex_server import RemoteServer
from litex.tools.remote.comm_uart import CommUART

if __name__ == "__main__":
    output = sys.stdout
    with contextlib.redirect_stdout(None):
        uart = CommUART(f"socket://127.0.0.1:{sys.argv[1]}")
        uart.port._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as a wire has no Nagle's algorithm
        server = RemoteServer(uart, "127.0.0.1", 0)
        server.open()
        server.start(4)
        print(server.socket.getsockname()[1], file=output, flush=True)
        sys.stdin.read()
