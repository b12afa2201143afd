"""The exceptions that packet sources raise to their callers."""


class CaptureError(Exception):
    """A live capture or the reading of a capture file cannot continue. The message names the cause."""


class NotACaptureError(CaptureError):
    """The file is neither pcap nor pcapng."""
