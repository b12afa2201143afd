"""Find host names in a flow's own handshake and in captured DNS responses. No query is ever sent.

The entry point is `extractor.HostNameExtractor`.
"""
