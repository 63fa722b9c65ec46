import numpy as np
import pytest
import sklearn
from scipy.sparse import csr_array
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mmlseq as m
from mmlseq.sklearn import SequenceMixture
from tests.model_builder import drawn, stated

LENGTHS = [60] * 4
TABLE = drawn(stated("x", "symbol"), LENGTHS)
X, GROUPS = TABLE[["x"]].to_numpy(), TABLE["id"].to_numpy()


@pytest.mark.filterwarnings("ignore::mmlseq.Notice")
@parametrize_with_checks([SequenceMixture(max_classes=2)])
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("lengths", [LENGTHS, [240], 240])
def test_lengths_in_the_place_of_y_are_refused(lengths):
    fitted = SequenceMixture(1).fit(X)
    for call in (fitted.score, fitted.fit, fitted.fit_predict, fitted.fit_transform):
        with pytest.raises(m.InputError, match="lengths=lengths"):
            call(X, lengths)


def test_a_fold_whose_targets_are_all_ones_is_scored():
    flowers, species = load_iris(return_X_y=True)
    estimator = SequenceMixture(max_classes=2)
    scores = cross_val_score(estimator, flowers, species, cv=3, error_score="raise")
    np.testing.assert_array_equal(scores, cross_val_score(estimator, flowers, cv=3))


@pytest.mark.parametrize("y", [np.ones(240, np.uint8), csr_array(np.eye(240, 3)), [[1], [1, 2]] * 120])
def test_any_target_with_an_entry_for_each_row_is_ignored(y):
    assert SequenceMixture(1).fit(X, y).score(X, y) == SequenceMixture(1).fit(X).score(X)


def test_it_is_fit_however_the_sequences_are_given():
    model = m.fit(X, lengths=LENGTHS)
    for given in ({"lengths": LENGTHS}, {"groups": GROUPS}):
        estimator = SequenceMixture()
        assert np.array_equal(estimator.fit_transform(X, **given), model.memberships(X, lengths=LENGTHS))
        assert estimator.message_length_ == model.message_length.total
    with pytest.warns(m.Notice, match="one sequence"):
        estimator.score(X)


def test_a_pipeline_is_cross_validated_by_group():
    folds, pipeline = GroupKFold(2), make_pipeline(StandardScaler(), SequenceMixture(2, order=1))
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(pipeline, X, cv=folds, params={"groups": GROUPS}, error_score="raise")
    train, test = next(folds.split(X, groups=GROUPS))
    scale = StandardScaler().fit(X[train]).transform
    model = m.fit(scale(X[train]), lengths=[60, 60], n_classes=2, order=1)
    assert scores[0] == pytest.approx(model.log_likelihood(scale(X[test]), lengths=[60, 60]) / 120)


def test_a_grid_search_takes_a_mixed_table_with_a_sequence_column():
    search = GridSearchCV(SequenceMixture(sequence="id"), {"n_classes": [1, 2]}, cv=GroupKFold(2), error_score="raise")
    assert search.fit(TABLE, groups=GROUPS).best_params_ == {"n_classes": 2}
