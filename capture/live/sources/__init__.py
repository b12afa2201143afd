"""Live packet sources: `ring_source` on Linux, and `libpcap_source` on macOS and Windows."""
