"""The level of a steady epoch and its time to loss, from the map of one generation."""
