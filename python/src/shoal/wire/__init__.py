"""The bytes of docs/wire-protocol.md. There is no I/O here."""
