"""A TCP proxy between the browser and the test's own server, used to simulate a lost connection."""

import socket
import threading
from contextlib import suppress


class TcpProxy:
    def __init__(self, server_url):
        self.server_address = ("127.0.0.1", int(server_url.rsplit(":", 1)[1]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.base_url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_online, self.sockets = True, []
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sockets.append(self.listener)
        self.disconnect_all()

    def accept_connections(self):
        with suppress(OSError):
            while True:
                client_socket, _ = self.listener.accept()
                if not self.is_online:
                    client_socket.close()
                    continue
                server_socket = socket.create_connection(self.server_address)
                self.sockets += [client_socket, server_socket]
                for socket_pair in ((client_socket, server_socket), (server_socket, client_socket)):
                    threading.Thread(target=self.forward_data, args=socket_pair, daemon=True).start()

    def forward_data(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def disconnect_all(self):
        self.is_online = False
        while self.sockets:
            with suppress(OSError), self.sockets.pop() as open_socket:
                open_socket.shutdown(socket.SHUT_RDWR)
