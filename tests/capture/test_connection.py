from dataclasses import fields

from capture.connection import Connection
from capture.hostnames.client_hello import ClientFingerprint


def test_connection_fields_keep_the_order_of_the_helper_protocol():
    assert [field.name for field in fields(Connection)] == [
        *("proto", "local_ip", "local_port", "remote_ip", "remote_port", "direction", "start", "end", "packets"),
        *("bytes_out", "bytes_in", "host", "host_source", "client", "process", "open", "activity", "lookups"),
        *("cnames", "zone"),
    ]
    assert ClientFingerprint._fields == ("label", "stable_hash", "extensions", "uses_grease")
