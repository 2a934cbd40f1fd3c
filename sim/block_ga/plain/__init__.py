"""The three kernels that run only the Royal Road GA: `large`, `small` and `small_crossover`.

Released stores replay through them, so the way in which they read their random streams must not
change. They are never extended: a setting with any other option goes to `general`.
"""
