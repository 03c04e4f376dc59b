"""The path of a read: winners, manifests, chunk, batch, record."""
