"""Parse the link, IP and transport headers of a frame in place. The entry point is `decoder.PacketDecoder`."""
