"""A user's code at one moment: its identity in a store, and the copy that numba compiles."""
