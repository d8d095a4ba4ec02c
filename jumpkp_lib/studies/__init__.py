"""The papers' tables, as short compositions of the library."""
