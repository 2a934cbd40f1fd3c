"""The analyses of epochs as `Chart`s, which both the report and `epochal.plot` draw."""
