"""The client's settings, which docs/configuration.md explains."""
