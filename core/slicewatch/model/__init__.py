"""The nouns, typed: suites, runs, releases, findings, errors. It reads and calls nothing."""
