"""The monitor's background jobs, one to a module. `runner` runs them on one thread, and `coordinator` drives them."""
