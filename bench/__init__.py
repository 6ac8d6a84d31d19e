"""Pennon's benchmark: `python -m bench --help`."""
