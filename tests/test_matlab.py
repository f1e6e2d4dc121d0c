import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES, decaying, published

import pcakit
from pcakit.matlab import fastpca, pca, pcacov, pcares

HALD = pcakit.read(FIXTURES / "hald.csv", exclude="y").load()
GAPS = pcakit.read(FIXTURES / "hald_missing.csv").load()


def test_hald_as_in_the_mathworks_examples():
    coeff, score, latent, _, explained, mu = pca(HALD)
    assert_allclose(latent, [517.7969, 67.4964, 12.4054, 0.2372], atol=5e-5)
    assert_allclose(score[0, :2], [36.8218, -6.8709], atol=5e-5)
    assert_allclose(score @ coeff.T + mu, HALD)
    assert_allclose(pcares(HALD, 1).residuals[0], [2.0350, 2.8304, -6.8378, 3.0879], atol=5e-5)
    for actual, wanted in zip(pcacov(np.cov(HALD.T)), (coeff, latent, explained), strict=True):
        assert_allclose(actual, wanted)


def test_published_results():
    m = published("matlab_pca_hald")
    exact, rough = m["decimals_15"], m["decimals_4"]
    assert_allclose(pca(HALD).coeff, exact["default"]["coeff"], atol=1e-12)
    assert_allclose(pca(HALD, NumComponents=2).tsquared, exact["num_components_2"]["tsquared"], atol=1e-11)
    assert_allclose(pca(HALD, VariableWeights="variance").coeff, rough["variable_weights"]["wcoeff"], atol=5e-5)
    complete = pca(GAPS)
    assert_allclose(complete.coeff, exact["rows_complete"]["coeff"], atol=1e-12)
    assert_allclose(complete.mu, exact["rows_complete"]["mu"])
    assert_allclose(complete.score @ complete.coeff.T, np.array(exact["rows_complete"]["score_times_coeffT"], float))
    toy = pca([[1, 2], [2, 1], [3, 3]], Economy=False, Weights=[1, 2, 1], VariableWeights="variance")
    for name in ("coeff", "score", "latent", "tsquared"):
        assert_allclose(getattr(toy, name), m["toy_weights"][name], atol=1e-6)


def test_published_results_for_cars(shared):
    cars, found = published("matlab_pca_imports85"), pca(shared / "data/imports85.csv")
    assert_allclose(found.explained, cars["explained"], atol=1e-12)
    assert_allclose(found.score[:, :3], np.array(cars["score_first3_components"], float), atol=1e-8)


@pytest.mark.parametrize(("centered", "count"), [(True, 7), (False, 8)])
def test_economy_on_wide_data(centered, count):
    data = decaying(8, 20)
    lean, full = pca(data, Centered=centered), pca(data, Centered=centered, Economy=False)
    assert (lean.coeff.shape, full.coeff.shape, full.score.shape) == ((20, count), (20, 20), (8, 20))
    assert_allclose(full.coeff.T @ full.coeff, np.eye(20), atol=1e-12)
    assert_allclose(full.latent, np.pad((lean.score**2).sum(axis=0) / count, (0, 20 - count)))
    assert_allclose(lean.score, (data - lean.mu) @ lean.coeff, atol=1e-12)


def test_weights_are_not_normalised():
    assert_allclose(pca(HALD, Weights=np.full(13, 3)).latent, 3 * pca(HALD).latent)


def test_gaps():
    with pytest.raises(pcakit.DataError, match="Rows='all'"):
        pca(GAPS, Rows="all")
    with pytest.raises(pcakit.DataError, match="not positive semidefinite"):
        pca(GAPS, Rows="pairwise")
    data = decaying(60, 3)
    data[:4, 0] = np.nan
    centred = data - np.nanmean(data, axis=0)
    coeff, score, latent, *_ = pca(data, Rows="pairwise")
    assert (coeff * latent @ coeff.T)[0, 1] == pytest.approx(centred[4:, 0] @ centred[4:, 1] / 55)
    assert np.isnan(score[:, 0]).sum() == 4


def test_als_recovers_a_low_rank_matrix(rng):
    truth = rng.standard_normal((80, 2)) @ rng.standard_normal((2, 9)) + 5
    coeff, score, latent, *_, mu = pca(
        np.where(rng.random(truth.shape) < 0.1, np.nan, truth), Algorithm="als", NumComponents=2
    )
    assert_allclose(score @ coeff.T + mu, truth, atol=1e-3)
    assert_allclose(latent[:2], pca(truth).latent[:2], rtol=1e-4)


def test_fastpca():
    data = decaying(10, 50)
    score, coeff = fastpca(data, 3)
    assert_allclose(coeff, pca(data).coeff[:, :3], atol=1e-10)
    assert_allclose(score, (data - data.mean(axis=0)) @ coeff, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_of_gaps_does_not_turn_rounding_into_a_component(dtype, rng):
    data = rng.standard_normal((50, 3))
    data = (np.column_stack([data, data[:, 0] + data[:, 1]]) + 100).astype(dtype)
    found = pca(np.vstack([data, np.full(4, np.nan, dtype)]))
    assert found.latent[3] == 0
    assert_allclose(found.tsquared[:50], pca(data).tsquared, rtol=1e-3)


@pytest.mark.parametrize(("economy", "count"), [(True, 5), (False, 10)])
def test_rows_without_weight_count_towards_the_sizes(economy, count):
    data = decaying(6, 10)
    found = pca(data, Weights=[1, 1, 1, 0, 0, 0], Economy=economy)
    assert_allclose(found.coeff.T @ found.coeff, np.eye(count), atol=1e-12)
    assert_allclose(found.score[:, :5], (data - found.mu) @ found.coeff[:, :5], atol=1e-12)
    assert np.count_nonzero(found.latent) == 2


def test_weights_in_a_series_go_by_label():
    frame, weights = pd.DataFrame(decaying(9, 3), columns=list("abc")), pd.Series([1, 2, 9], list("cba"))
    assert_allclose(pca(frame, VariableWeights=weights).latent, pca(frame, VariableWeights=[9, 2, 1]).latent)


def test_pcacov_allows_for_single_precision(rng):
    covariance = np.cov(rng.standard_normal((100, 20)), dtype=np.float32)
    assert pcacov(covariance).latent.sum() == pytest.approx(covariance.trace(), rel=1e-5)
