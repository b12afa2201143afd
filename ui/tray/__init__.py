"""The tray process: its icon, the monitor's supervision, and desktop notifications."""
