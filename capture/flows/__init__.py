"""Group decoded packets into flows, and convert flows to connections. The entry point is `tracker.FlowTracker`."""
