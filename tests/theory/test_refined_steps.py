"""Each step of the refined theory against an exact result or a slow, obvious calculation."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm, solve_discrete_lyapunov
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax
from scipy.stats import binom, multinomial

from epochal.theory import refined
from epochal.theory.refined.algorithm import Algorithms
from epochal.theory.refined.counting import block_mutation
from epochal.theory.refined.innovation import branching
from epochal.theory.refined.innovation.spread import takeover_probability
from epochal.theory.refined.maps.epoch import epoch_map
from epochal.theory.refined.steady import top_class
from epochal.theory.refined.steady.action import loss_action
from epochal.theory.refined.steady.centres import Centres
from epochal.theory.royal_road.centres import epoch_centres
from epochal.theory.royal_road.dynamics import trajectory
from epochal.theory.royal_road.operators import generation_matrix


def test_block_mutation_counts_the_flips():
    K, q = 4, 0.07
    for zeros, row in enumerate(block_mutation(K, q)):
        assert_allclose(row, np.convolve(*[
            binom.pmf(range(bits + 1), bits, chance)
            for bits, chance in ((zeros, 1 - q), (K - zeros, q))
        ]))  # fmt: skip


@pytest.mark.parametrize(("N", "K", "q"), [(3, 4, 0.01), (4, 3, 0.02), (4, 5, 0.005)])
def test_the_top_centre_matches_the_exact_infinite_population(N, K, q):
    """Its states are the numbers of zeros of all N blocks."""
    mutation = np.ones((1, 1))
    for _ in range(N):
        mutation = np.kron(mutation, block_mutation(K, q))
    fitness = (np.array(list(product(range(K + 1), repeat=N))) == 0).sum(axis=1)
    shares = np.ones(len(fitness))
    for _ in range(300):
        shares = (shares * fitness / (shares @ fitness)) @ mutation
    exact = shares @ fitness
    paper = epoch_centres(N, K, q).fitness[N]
    assert abs(refined.level(N, K, q, 1e12)[N] - exact) < 0.03 * abs(paper - exact)


def test_fluctuations_solve_their_equations():
    g, shares, _ = epoch_map(Algorithms(refined.Algorithm(7, 4, q) for q in (1e-5, 0.004, 0.02)), 7)
    centre = Centres.of(g, shares)
    for J, P, C, response in zip(
        g.jacobian(shares), centre.shares, centre.covariance, centre.response, strict=True
    ):
        assert_allclose(C, solve_discrete_lyapunov(J, np.diag(P) - np.outer(P, P)), atol=1e-12)
        assert_allclose(response @ (np.eye(8) - J), np.eye(8), atol=1e-10)


@pytest.mark.parametrize(("N", "q", "M"), [(2, 0.05, 12), (3, 0.04, 16), (3, 0.002, 10)])
def test_loss_and_level_match_the_exact_chain_for_single_bits(N, q, M):
    """For K = 1 the class chain is the GA; solve it for the visits to each state."""
    states = np.array([s for s in product(range(M + 1), repeat=N + 1) if sum(s) == M and s[N]])
    children = states @ generation_matrix(N, 1, q).T
    moves = np.array([multinomial.pmf(states, M, row / row.sum()) for row in children])
    visits = np.linalg.solve(np.eye(len(states)) - moves.T, states[:, N] == M)
    assert refined.log10_loss_time(N, 1, q, M, N) == pytest.approx(np.log10(visits.sum()), abs=0.15)
    level = visits @ states @ np.arange(N + 1) / (M * visits.sum())
    assert refined.level(N, 1, q, M)[N] == pytest.approx(level, abs=0.004)


def test_one_block_is_lost_when_every_child_breaks():
    K, q, M = 5, 0.01, 30
    exact = -M * np.log10(1 - (1 - q) ** K)
    assert refined.log10_loss_time(1, K, q, M, 1) == pytest.approx(exact)


def test_the_action_is_the_least_over_all_paths():
    N, steps = 2, 20
    g, (P,), _ = epoch_map(Algorithms([refined.Algorithm(N, 1, 0.08)]), N)
    G = generation_matrix(N, 1, 0.08)

    def action(logits):
        logits = logits.reshape(steps, N + 1).copy()
        logits[-1, N] = -np.inf
        path = np.vstack([P, softmax(logits, axis=1)])
        return rel_entr(path[1:], path[:-1] @ G.T / (path[:-1] @ G.sum(0))[:, None]).sum()

    least = minimize(action, np.tile(np.log(P), steps), method="L-BFGS-B").fun
    assert loss_action(g, P[None], np.array([N])).item() == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("advantage", [0.97, 1.0, 1.02, 1.3, 2.0])
def test_takeover_is_that_of_a_poisson_branching_process(advantage):
    quorum = 40
    counts = np.arange(1, quorum)
    moves = binom.pmf(counts, 10**7, advantage * counts[:, None] / 10**7)
    reaches = binom.sf(quorum - 1, 10**7, advantage * counts / 10**7)
    exact = np.linalg.solve(np.eye(quorum - 1) - moves, reaches)[0]
    found = takeover_probability(np.array([advantage]), 0, 1e-3, 1, quorum).item()
    # The formula leaves out that the last generation overshoots the quorum.
    assert found == pytest.approx(exact, rel=1e-3 if advantage > 1.2 else 0.35)


def walk_and_alignment(K, q):
    mutation = block_mutation(K, q)
    moves = mutation[1:, 1:]
    return moves - np.diag(moves.sum(axis=1)), mutation[1:, 0].copy()


def at_rest(*arguments):
    rows = [np.array([argument]) for argument in arguments]
    return (part[0] for part in branching.at_rest(branching.Walks(*rows[:3]), *rows[3:]))


def test_branches_at_rest_solve_their_differential_equations():
    K, size, exchange, takeover, delay, rate = 4, 300.0, 0.4, 0.25, 90.0, 0.14
    walk, aligns = walk_and_alignment(K, 0.002)
    waits = 4 * 1.4 ** np.arange(18)
    success, spared = at_rest(walk, 2, aligns, size, exchange, takeover, delay, rate, waits)

    def slope(wait, state):
        v, U = state[:K], state[K:].reshape(K, K)
        in_time = 1 / (1 + delay * np.exp(-rate * wait))
        dv = walk @ v + aligns * (takeover * in_time + exchange * v[0] - v) - v / size - v * v / 2
        return np.append(dv, (in_time * walk - np.diag(v)) @ U)

    start = np.append(np.zeros(K), np.eye(K))
    exact = solve_ivp(slope, (0, waits[-1]), start, t_eval=waits, rtol=1e-8, atol=1e-14).y.T
    assert_allclose(success, exact[:, :K], rtol=0.03, atol=1e-5)
    assert_allclose(spared.reshape(len(waits), -1), exact[:, K:], atol=0.02)


def test_a_spread_at_constant_size_is_the_same_as_rest():
    K, size, takeover, steps = 3, 200.0, 0.2, 300
    walk, aligns = walk_and_alignment(K, 0.001)
    prior, constant = np.array([0.2, 0.5, 0.3]), np.ones(steps)
    success, trunk = np.zeros((K, 1)), prior[:, None].copy()
    branching.through_spread(
        walk, K, aligns, 0.0, (1 - 1 / size) * constant, constant, 0 * constant,
        takeover * constant, constant[:, None], prior, success, trunk,
    )  # fmt: skip
    waits = np.linspace(1, steps, steps)
    resting, spared = at_rest(walk, K, aligns, size, 0.0, takeover, 0.0, 1.0, waits)
    assert_allclose(success[:, 0], resting[-1], rtol=0.03)
    assert_allclose(trunk[:, 0], prior @ spared[-1], rtol=0.03)
    assert trunk.sum() < 0.7 * (prior @ expm(walk * steps)).sum()


def test_a_huge_population_passes_its_epochs_with_the_infinite_one():
    N, K, q = 8, 3, 0.001
    at_least = trajectory(N, K, q, 200)[:, ::-1].cumsum(axis=1)[:, ::-1]
    entered = (at_least >= epoch_centres(N, K, q).top_fraction / 2).argmax(axis=0)
    assert_allclose(refined.durations(N, K, q, 1e12).mean[2:N], np.diff(entered)[2:], atol=1)


def test_the_time_to_reach_zero_is_that_of_a_chain():
    """A fine birth-death chain with D = 0.01."""
    x, step = np.linspace(0, 1, 1001, retstep=True)
    potential = 20 * x * (1.2 - x)
    rise = np.diff(potential) / 2
    moves = 0.01 / step**2 * (np.diag(np.exp(rise), 1) + np.diag(np.exp(-rise), -1))
    generator = moves - np.diag(moves.sum(axis=1))
    exact = np.linalg.solve(-generator[1:, 1:], np.ones(1000))[100 - 1]
    slowness, start = np.full((1, 1001), np.log(step / 0.01)), np.array([[0.1]])
    with np.errstate(divide="ignore"):
        occupation = top_class._log_occupation(x[None], potential[None], slowness, start)
    assert np.exp(occupation).sum() == pytest.approx(exact, rel=0.005)
