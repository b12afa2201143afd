"""Read pcap and pcapng files as packet sources, and write pcapng. A replay starts at `merger.CaptureMerger`."""
