"""Turn packets into connections.

`files` and `live` supply packets, `decode` parses their headers, `flows` groups them into flows, and `hostnames`
finds the host name of each flow. The result is a `connection.Connection`. `replay` runs these steps on capture files.
"""
