"""The unprivileged side of `netappmine run` on Linux: the command's process, and the session with the helper."""
