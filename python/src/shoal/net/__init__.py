"""Connections to masters and workers. All I/O is on the caller's thread, so Ctrl-C interrupts any wait."""
