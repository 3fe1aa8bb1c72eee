"""Languages' tools and servers by version: the root's own where it fits, else a shared layer."""
