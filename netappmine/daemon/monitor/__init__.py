"""The monitor process: it stores the helper's reports, runs detection, enforces rules and publishes its status.

`core` has the main loop. The supervisors keep the helper and the enforcer running, `jobs` does all database work on
one thread, and `server` and `command_handler` serve the clients.
"""
