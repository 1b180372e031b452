"""Scanning the parts in order, on workers, and so that a stopped scan can go on."""
