"""The long-lived processes (the monitor and the window's query worker), and the IPC that reaches them."""
