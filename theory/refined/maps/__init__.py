"""The map from one generation's shares to the next: selection, crossover and mutation."""
