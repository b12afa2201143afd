"""Store the traffic of `netappmine run`, and read the stored runs."""
