"""The calls that give the theory over a grid, without simulating."""
