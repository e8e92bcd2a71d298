import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_symsr import models
from keras_symsr.conjugate_gradient import Stop, minimize
from keras_symsr.conjugate_gradient.line_search import Point, strong_wolfe
from keras_symsr.imaging.resize import degrade, inset
from keras_symsr.training.full_batch import FullBatchLoss, fit_conjugate_gradient
from tests.helpers import sample


@pytest.mark.parametrize("n", [2, 10, 30])
def test_a_quadratic_takes_about_n_steps(n, rng):
    basis = np.linalg.qr(rng.normal(size=(n, n)))[0]
    hessian, minimum = basis * np.linspace(1, 100, n) @ basis.T, rng.normal(size=n)

    def loss(x):
        return (x - minimum) @ hessian @ (x - minimum) / 2

    result = minimize(lambda x: (loss(x), hessian @ (x - minimum)), np.zeros(n), loss=loss)
    assert result.stop is Stop.SMALL_GRADIENT
    assert result.last.number <= n + 1
    np.testing.assert_allclose(result.x, minimum, atol=1e-5)


@pytest.mark.parametrize("n", [2, 10])
@pytest.mark.parametrize("loss", [None, optimize.rosen])
def test_rosenbrock(n, loss):
    result = minimize(
        lambda x: (optimize.rosen(x), optimize.rosen_der(x)), np.tile([-1.2, 1], n // 2), loss=loss, iterations=500
    )
    assert result.stop is Stop.SMALL_GRADIENT
    assert result.last.restarts > 0
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


@given(st.floats(1e-4, 1e3), st.floats(0.1, 20))
def test_the_line_search_meets_the_strong_wolfe_conditions(first_step, minimum):
    def probe(step):
        return Point(step, np.hypot(1, step - minimum), (step - minimum) / np.hypot(1, step - minimum), None)

    start = probe(0)
    found = strong_wolfe(probe, start, first_step)
    assert found.loss <= start.loss + 0.001 * found.step * start.slope
    assert abs(found.slope) <= 0.1 * abs(start.slope)


def test_it_says_why_it_stopped():
    assert minimize(lambda x: (np.nan, x), np.ones(2)).stop is Stop.NOT_FINITE
    assert minimize(lambda x: (x @ x, -x), np.ones(2)).stop is Stop.NO_DESCENT
    assert (
        minimize(lambda x: (optimize.rosen(x), optimize.rosen_der(x)), np.zeros(2), iterations=2).stop
        is Stop.ITERATIONS_SPENT
    )


def test_the_mlp_needs_no_more_gradients_than_scipys_cg_and_is_logged(tmp_path):
    low, high = degrade(sample()[:128, 60:188, 1] / np.float32(255), 2)
    network, data = models.scanner_mlp(seed=0).network, (low[None, ..., None], inset(high, 4)[None, ..., None])
    objective = FullBatchLoss(network, *data)
    start = objective.weights()
    theirs = optimize.minimize(objective.value_and_gradient, start, jac=True, method="CG", options={"maxiter": 150})
    objective.assign(start)
    history = []
    fit_conjugate_gradient(network, *data, epochs=250, log_dir=tmp_path, on_epoch=history.append)
    assert next(state for state in history if state.loss <= theirs.fun).gradient_evaluations <= theirs.njev
    assert np.mean((network(data[0]) - data[1]) ** 2) == pytest.approx(history[-1].loss, rel=1e-4)
    board = EventAccumulator(str(tmp_path)).Reload()
    for name in ("loss", "gradient_norm", "step", "restarts"):
        assert board.Scalars(f"conjugate_gradient/{name}")[-1].value == pytest.approx(getattr(history[-1], name))
