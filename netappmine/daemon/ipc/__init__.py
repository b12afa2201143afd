"""Communication between NetAppMine's processes: the transport, the message types and the monitor's client."""
