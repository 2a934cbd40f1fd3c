"""The variable-length GA in plain Python: slow, obvious, and what the kernel is tested against."""

import re
from collections.abc import Iterator, Mapping
from random import Random

from epochal.sim.variable_length.simulator import VariableLengthSetting


def matches(schema: str, string: str) -> bool:
    """Return whether a string belongs to a schema."""
    return re.fullmatch(schema.replace("*", ".").replace("#", ".*"), string) is not None


def fitness_of(string: str, rules: Mapping[str, float]) -> float:
    """Return the value of the last schema that a string matches, or else 1."""
    return next((rules[schema] for schema in reversed([*rules]) if matches(schema, string)), 1.0)


def cross(base: str, donor: str, operator: str, random: Random) -> str:
    """Return a child of the base's length, with some of the donor's bits at their common loci."""
    common = min(len(base), len(donor))
    if operator == "one-point":
        cut = random.randint(0, common)
        return donor[:cut] + base[cut:]
    return "".join(random.choice((base[i], donor[i])) for i in range(common)) + base[common:]


def mutate(string: str, p_m: float, random: Random) -> str:
    """Flip each bit with the chance p_m."""
    return "".join("10"[int(bit)] if random.random() < p_m else bit for bit in string)


def generations(setting: VariableLengthSetting, random: Random) -> Iterator[list[str]]:
    """Yield generations 0, 1, 2, ..., until one has no fitness at all."""
    population = [string for string, count in setting.founders for _ in range(count)]
    while True:
        yield population
        fitness = [fitness_of(string, setting.fitness) for string in population]
        if not any(fitness):
            return
        children = []
        for base in random.choices(population, fitness, k=setting.M):
            child = base
            if random.random() < setting.p_c:
                child = cross(
                    base, random.choices(population, fitness)[0], setting.operator, random
                )
            children.append(mutate(child, setting.p_m, random))
        population = children


def gap(population: list[str], locus: int, shortest: int) -> tuple[float, float]:
    """Return D = T x_k - L_k X at one locus, with k = ``shortest``, and T."""
    M, having = len(population), [string for string in population if len(string) >= locus]
    ones = [len(string) for string in having if string[locus - 1] == "1"]
    in_class = sum(len(string) == shortest for string in having)
    return (len(having) * ones.count(shortest) - in_class * len(ones)) / M**2, len(having) / M
