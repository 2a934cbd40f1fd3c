"""The wait for the innovation that ends an epoch, and so the epoch's duration."""
