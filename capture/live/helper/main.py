"""The helper's entry point: read the first request, and then capture, enforce, supervise a run or answer a ping."""

import gc
import os
import signal
import sys
from contextlib import suppress

from capture.errors import CaptureError
from capture.live.helper.stdio import receive_message, send_message
from capture.live.messages import CaptureRequest, EnforceRequest, HelperFailure, Ping, RunRequest
from capture.openssl import disable_openssl

MAX_FIRST_REQUEST_SIZE = 1 << 16
"""The first request is decoded while the process is still privileged."""
GC_ALLOCATION_THRESHOLD = 200_000


def main(use_libpcap: bool = sys.platform != "linux") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client decides when the helper stops
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    if not use_libpcap:  # scapy stays loaded with libpcap, and may need it
        disable_openssl()
    request = receive_message(CaptureRequest | EnforceRequest | RunRequest | Ping, MAX_FIRST_REQUEST_SIZE)
    if request is None:
        send_message(HelperFailure("the helper is from another release; run `netappmine service install` again"))
        return
    if isinstance(request, Ping):
        send_message(request)
        return
    try:
        if isinstance(request, EnforceRequest):
            from capture.live.enforcer.start import run_enforcer  # Linux only

            run_enforcer(request.cgroup)
        if isinstance(request, RunRequest):
            from capture.live.run.start import supervise_run  # Linux only

            supervise_run(request)
        from capture.live.helper.capture_loop import CaptureLoop  # a run starts 60 ms sooner without it

        capture_loop = CaptureLoop(request, use_libpcap)
    except (CaptureError, OSError) as error:
        is_permission_error = sys.platform != "linux" or "not permitted" in str(error)
        send_message(HelperFailure(str(error), is_permission_error))
        return
    with suppress(BrokenPipeError, ConnectionResetError):
        capture_loop.run()
    os._exit(0)  # a normal exit would try to flush standard output, which may have no reader
