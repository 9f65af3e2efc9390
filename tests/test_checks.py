import numpy as np
import pytest

from sktime_wind.checks import check_choice, check_integer, check_real


@pytest.mark.parametrize("value", [True, 2.0, "2", None])
def test_an_integer_of_the_wrong_type_is_named(value):
    with pytest.raises(TypeError, match="size must be an integer"):
        check_integer("size", value, 1)


@pytest.mark.parametrize("value", [-0.1, 1.1, np.nan, np.inf])
def test_a_number_out_of_range_is_told_the_range(value):
    with pytest.raises(ValueError, match="share must be at least 0 and at most 1,"):
        check_real("share", value, 0, 1)


@pytest.mark.parametrize("end", [0, np.float32(1)])
def test_only_a_strict_range_excludes_its_ends(end):
    check_real("share", end, 0, 1)
    with pytest.raises(ValueError, match="above 0 and below 1"):
        check_real("share", end, 0, 1, strict=True)


@pytest.mark.parametrize("value", ["c", ["a"], None, np.array(["a", "b"])])
def test_a_wrong_choice_is_told_the_choices(value):
    with pytest.raises(ValueError, match="kind must be one of 'a', 'b'"):
        check_choice("kind", value, {"a": 1, "b": 2})
