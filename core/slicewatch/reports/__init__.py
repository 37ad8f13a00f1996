"""The sentences, tables and files that a person reads. It is given results, and reads none."""
