"""Theory of the Royal Road GA: N blocks of K bits, mutation rate q per bit, population size M.

Equation numbers are those of van Nimwegen, Crutchfield and Mitchell, "Statistical Dynamics of the
Royal Road Genetic Algorithm" (1998). Vectors run over fitness 0..N. What is undefined is NaN.

Where q is annotated as `Rates`, it can be a tuple. That adds a first axis to the result, against
which the shape of M broadcasts.
"""
