"""Takes things out of a store, each time in one transaction, and then out of its files."""
