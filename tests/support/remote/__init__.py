"""Servers for the tests of object stores and catalogs: real ones, and mocks."""
