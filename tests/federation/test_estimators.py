import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from federations import blobs
from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM


@pytest.mark.filterwarnings("ignore:n_clusters=")
@parametrize_with_checks([SemiSupervisedFCM()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_the_input_sets_the_precision(layout):
    federation = blobs(layout, apart=4)
    double = S2CFCM(layout, max_readable=1).fit(federation.tables, federation.labels)
    single = S2CFCM(layout, max_readable=1).fit(
        [table.astype(np.float32) for table in federation.tables], federation.labels
    )
    assert (double.memberships_[0].dtype, single.memberships_[0].dtype) == (np.float64, np.float32)
    assert (single.labels_[0] == double.labels_[0]).mean() > 0.97


def test_pipelines_and_grid_searches_score_on_the_labelled_objects():
    federation = blobs(sizes=[300], labelled=0.9, apart=5)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), SemiSupervisedFCM()), {"semisupervisedfcm__shrinkage": [0.01, 1]}, cv=3
    )
    assert search.fit(federation.tables[0], federation.labels[0]).best_score_ > 0.95


def test_a_bad_parameter_is_named():
    with pytest.raises(InputError, match=r"self_trust: should be less than or equal to 1 \(got 2\)"):
        S2CFCM(self_trust=2).fit(blobs().tables)
