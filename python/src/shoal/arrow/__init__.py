"""Arrow tables as records. It is imported on first use, since pyarrow is slow to load."""
