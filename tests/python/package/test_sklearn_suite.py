"""scikit-learn's own tests of its searches and cross-validation functions, run against the drop-ins."""

import importlib
from unittest import mock

import pytest
import sklearn.model_selection
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

from foldwise import model_selection as drop_ins

DROP_INS = {
    name: getattr(drop_ins, name) for name in drop_ins.__all__ if hasattr(sklearn.model_selection, name)
}
# The reason why each of these tests fails, by its name without parameters.
SOLVER_TOLERANCE = (
    "it expects the digits at which LogisticRegression's solver stops at its default tol, and the engine"
    " solves to the optimum"
)
EXCEPTIONS = {
    "test_custom_run_search": "it expects a subclass of BaseSearchCV to have every attribute, so route_ too",
    "test_cross_val_predict_class_subset": SOLVER_TOLERANCE,
    "test_cross_val_predict_with_method": SOLVER_TOLERANCE,
    "test_cross_val_predict_with_method_rare_class": SOLVER_TOLERANCE,
}


def load_tests(module_name):
    """A class of the module's tests. The module binds the drop-ins as it is imported."""
    with mock.patch.multiple(sklearn.model_selection, **DROP_INS):
        module = importlib.import_module(f"sklearn.model_selection.tests.{module_name}")
    assert module.GridSearchCV is drop_ins.GridSearchCV
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_") and callable(test)}
    for name in tests.keys() & EXCEPTIONS.keys():
        tests[name] = pytest.mark.xfail(reason=EXCEPTIONS[name], raises=(AssertionError, AttributeError))(
            tests[name]
        )
    return type(module_name, (), {name: staticmethod(test) for name, test in tests.items()})


@pytest.fixture(autouse=True)
def expect_sparse_ridge_difference(request):
    """The same test on a dense X must pass."""
    if request.node.originalname == "test_cross_validate" and request.node.callspec.params["use_sparse"]:
        reason = "it expects the digits at which Ridge's sparse solver stops, 5e-5 from the engine's optimum"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))


@pytest.fixture
def global_random_seed():
    """The default of scikit-learn's own fixture."""
    return 42


TestSearch = load_tests("test_search")
TestValidation = load_tests("test_validation")
