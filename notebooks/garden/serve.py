"""Serve the calendar, and at /api/MONTH, what to sow in that month."""

import json
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from build import HERE, seasons


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        month = self.path.removeprefix("/api/")
        if month == self.path:
            super().do_GET()
        elif month not in map(str, range(1, 13)):
            self.send_error(404, "No such month")
        else:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            plants = [plant for plant, season in seasons().items() if int(month) in season]
            self.wfile.write(json.dumps(plants).encode())


if __name__ == "__main__":
    address = ("127.0.0.1", int(os.environ.get("PORT", "8123")))
    with ThreadingHTTPServer(address, partial(Handler, directory=HERE / "site")) as server:
        print(f"Serving on http://127.0.0.1:{server.server_port}/")
        try:
            server.serve_forever()
        except KeyboardInterrupt:
            print("Goodbye")
