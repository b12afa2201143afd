"""The only privileged program. It opens the capture, drops its privileges, and reports connections.

It exchanges messages on standard input and output, which are pipes or systemd's socket, and exits when its input
is closed. Run it with `python -m capture.live.helper`.
"""
