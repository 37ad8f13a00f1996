"""Internal. Authoring stored suites: edits, history, import, export and each case's status."""
