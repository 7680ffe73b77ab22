"""Every single edit to a digest, or to a record of the fit, is refused or leaves a usable model."""

from contextlib import suppress

import pytest

import nlreg as nl
from nlreg.storage.migrations import VERSION
from tests.fixtures.cases import fitted
from tests.storage.mutations import single_edits
from tests.storage.saved_files import NEW_ROWS, fixture, load_bytes, pack, unpack, use

# A file, and the kinds of record to edit in it. A model's own record holds its digest.
TARGETS = {
    "gam_binomial_no_data": "gam predictor covariance smoothness binomial_family row_counts",
    "gam_classes_no_data": "additive_fit predictor multinomial_family",
    "gam_nb": "smoothness covariance negative_binomial_family",
    "gam_huber": "huber_family",
    "rlm_no_data": "rlm huber_family covariance",
    "lm_aliased_no_data": "lm null_space gaussian_family",
    "glm_counts": "predictor negative_binomial_family",
    "quasi_square": "quasigamma_family",
    "quasipoisson_no_data": "glm quasipoisson_family",
    "smooth_spline_no_data": "smooth_spline",
    "loess_robust_no_data": "loess",
    "mars_no_data": "mars",
    "nnet_no_data": "nnet",
    "svr_no_data": "svr slopes",
    "knn_no_data": "knn",
    "som_no_data": "som",
    "som_unsupervised_no_data": "unsupervised_som",
    "tuned_by_group": "given_folds row_order",
}
CASES = [(VERSION, name, kind) for name, kinds in TARGETS.items() for kind in kinds.split()]
CASES += [(1, f"{name}_no_data", "digest") for name in ("rlm", "gam_binomial", "svr", "som")]


@pytest.mark.parametrize(("version", "name", "kind"), CASES)
@pytest.mark.filterwarnings("ignore")  # edited numbers may well overflow
def test_an_edited_record_is_refused_or_works(version, name, kind):
    (records, arrays), faults, refused = fixture(name, version), [], 0
    record = [each for each in records if each["kind"] == kind][-1]
    for edited, done in single_edits(records, arrays, record):
        try:
            use(load_bytes(pack(records, edited, version)))
        except nl.NlregError:
            refused += 1
        except Exception as error:
            faults.append(f"{done}: {error!r:.100}")
    assert refused and not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("name", "kind", "field", "value"),
    [
        ("tuned_by_group", "given_folds", "held", []),
        ("lm_clustered", "covariance", "scale", 0.0),
        ("gammals", "gammals_family", "initial", []),
        ("gammals", "gammals_family", "initial", [1.0, {"float": "-inf"}]),
        ("gaulss", "gaulss_family", "initial", [1.0, 1e300]),
        ("tw", "tw_family", "phi", 1e-300),
        ("scat", "scat_family", "scale", 1e300),
        ("zip", "zip_family", "b", 1e300),
        ("mars_bagged", "mars_bag", "oob_deviance", -1.0),
        ("mars_bagged", "mars_bag", "edf", -1e300),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_edits_that_once_raised_other_errors(name, kind, field, value, tmp_path):
    fitted(name).save(tmp_path / "fit.nlreg")
    records, arrays = unpack(tmp_path / "fit.nlreg")
    fields = [each for each in records if each["kind"] == kind][-1]["fields"]
    assert field in fields
    fields[field] = value
    with suppress(nl.NlregError):
        use(fit := load_bytes(pack(records, arrays)))
        assert fit.simulate(NEW_ROWS, n=2).shape == (len(NEW_ROWS), 2)


@pytest.mark.filterwarnings("ignore")
def test_a_random_effect_edited_to_no_penalty_has_an_infinite_variance(tmp_path):
    fitted("gam_sandwich").save(tmp_path / "fit.nlreg")
    records, arrays = unpack(tmp_path / "fit.nlreg")
    fields = next(each for each in records if each["kind"] == "smoothness")["fields"]
    arrays[fields["rho"]["array"]][:] = -1e300
    components = load_bytes(pack(records, arrays)).variance_components
    assert components["sd"][0] == float("inf")
