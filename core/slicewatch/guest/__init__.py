"""Loads, calls and watches users' code, here or as a guest in their own environment.

It runs there on Python 3.9 or later, so it imports only the standard library and itself.
"""
