"""Integration with the operating system: the systemd service, desktop entries, permissions, upgrades and `doctor`."""
