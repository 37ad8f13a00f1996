"""Audit sets, people's labels, and each judge's versions, calibrations and trust."""
