"""What a process knows of a cluster, and shares between its threads."""
