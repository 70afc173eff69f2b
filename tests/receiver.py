"""A LIMS's end of a webhook, on loopback."""

import base64
import secrets
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    """The last part of a path lists the statuses to answer with, in turn: /hooks/x/500-204."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = secrets.token_bytes(32)
        self.secret = f"whsec_{base64.b64encode(self.key).decode()}"
        self.received = defaultdict(list)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        calls = self.server.received[self.path]
        calls.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        statuses = self.path.rpartition("/")[2].split("-")
        self.send_response(int(statuses[min(len(calls), len(statuses)) - 1]))
        self.send_header("Location", "/hooks/elsewhere/204")
        self.end_headers()

    def log_message(self, *_):
        pass
