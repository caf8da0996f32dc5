"""A client of a node's HTTP API."""

import base64
import contextlib
import http.client
import json
import ssl
from pathlib import Path
from typing import NamedTuple

from . import process
from .cluster import Json, Node


def endpoint(node: Node) -> tuple[str, int]:
    """Beside the node's own address, which no other cluster shares."""
    host, _, port = node.address.partition(":")
    return host, int(port) - 10000


def make_certificate(stem: Path, name: str = "smd") -> tuple[Path, Path]:
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    process.run([*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(),
                 "-subj", f"/CN={name}", "-out", certificate, "-keyout", key])
    return certificate, key


def serve(node: Node, files: tuple[Path, Path] | None = None) -> None:
    """From its next start or reload. With a certificate and its key, over TLS."""
    node.config += "api_listen {}:{}\n".format(*endpoint(node))
    if files:
        node.config += "api_certificate_file {}\napi_key_file {}\n".format(*files)


def basic(name: str, token: str) -> str:
    return "Basic " + base64.b64encode(f"{name}:{token}".encode()).decode()


def unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage


class Client:
    """It waits as long as the least patient of UFM's clients."""

    def __init__(self, node: Node, authorization: str | None, prefix: str = ""):
        self.node = node
        self.headers = {} if authorization is None else {"Authorization": authorization}
        self.prefix = prefix

    def connect(self) -> http.client.HTTPConnection:
        if "api_certificate_file" in self.node.config:
            return http.client.HTTPSConnection(*endpoint(self.node), timeout=10,
                                               context=unverified())
        return http.client.HTTPConnection(*endpoint(self.node), timeout=10)

    def ask(self, method: str, path: str, body: Json = None) -> Answer:
        """A body that is not bytes is sent as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, self.prefix + path, data, self.headers)
            response = connection.getresponse()
            return Answer(response.status, response.read(), response.headers)

    def get(self, path: str) -> Json:
        answer = self.ask("GET", path)
        assert answer.status == 200, answer
        return json.loads(answer.body)

    def change(self, method: str, path: str, body: Json = None) -> None:
        answer = self.ask(method, path, body)
        assert answer[:2] == (200, b"{}"), answer
