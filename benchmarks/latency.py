"""Converts from a store that takes 30 ms to answer, against reading one by one: latency.py DST

The store is a minimal GCS stand-in in a process of its own. The emulators need several
milliseconds of a core for each request, and would be what is measured.
"""

import io
import json
import multiprocessing
import os
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

from inputs import picture
from measure import TENSORSHARD, measure

from tensorshard.dataset.storage import Storage

DELAY, OBJECTS, PAGE = 0.03, 10_000, 1000
buffer = io.BytesIO()
picture(0, 32, 32).save(buffer, "PNG")
CONTENT = buffer.getvalue()


class Store(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        time.sleep(DELAY)
        query = parse_qs(urlparse(self.path).query)
        status, body = (200, CONTENT) if query.get("alt") == ["media"] else (404, b"{}")
        if "prefix" in query:
            start = int(query.get("pageToken", [0])[0])
            fields = {"size": len(CONTENT), "generation": 1, "updated": "2026-01-01T00:00:00.000Z"}
            page = {
                "items": [{"name": f"src/{n}.png", **fields} for n in range(start, start + PAGE)]
            }
            if start + PAGE < OBJECTS:
                page["nextPageToken"] = str(start + PAGE)
            status, body = 200, json.dumps(page).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Store)
    server.socket.listen(socket.SOMAXCONN)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    os.environ["STORAGE_EMULATOR_HOST"] = f"http://127.0.0.1:{server.server_port}"

    Storage().read("gs://b/src/0.png")
    started = time.perf_counter()
    for number in range(200):
        Storage().read(f"gs://b/src/{number}.png")
    serial = 200 / (time.perf_counter() - started)
    result = measure([TENSORSHARD, "convert", "gs://b/src", sys.argv[1], "--json"])
    rate = json.loads(result.printed)["written"] / result.seconds
    print(f"\nWith {DELAY * 1000:.0f} ms a request: one by one {serial:.1f}/s; the whole command")
    print(f"on {OBJECTS:,} objects {rate:.0f}/s, {rate / serial:.1f}x")
