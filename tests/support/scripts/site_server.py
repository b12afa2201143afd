"""Serve a directory over HTTPS on port 443, and accept any POST: `site_server.py DIRECTORY PEM_PATH`."""

import http.server
import os
import signal
import ssl
import sys

LIFETIME_SECONDS = 3000
HTTPS_PORT = 443


class SiteHandler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 20

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def main(directory, pem_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem_path)
    os.chdir(directory)
    server = http.server.ThreadingHTTPServer(("", HTTPS_PORT), SiteHandler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.handle_error = lambda *_: None
    signal.alarm(LIFETIME_SECONDS)
    print("ready", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
