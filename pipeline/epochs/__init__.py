"""What is recorded, measured and shown for any GA that passes through epochs."""
