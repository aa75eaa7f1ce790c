import inspect

import pytest

import psyvox


def test_job_signature_lists_keywords_with_defaults():
    parameters = inspect.signature(psyvox.predict).parameters
    assert list(parameters)[:2] == ["model", "corpus"]
    assert parameters["cache"].default is True
    assert parameters["cache"].kind is inspect.Parameter.KEYWORD_ONLY


def test_job_accepts_corpus_as_keyword():
    assert psyvox.extract(corpus="absent.wav", jobs=1)["status_code"].tolist() == ["file_not_found"]


def test_job_rejects_unknown_keyword():
    with pytest.raises(TypeError, match="portable"):
        psyvox.train("table.csv", portable=False)


@pytest.mark.parametrize(("name", "value"), [("jobs", 0), ("timeout_s", -1), ("seed", -1), ("seed", 1.5)])
def test_job_validates_options_before_reading(name, value):
    with pytest.raises(psyvox.InputError) as error_info:
        psyvox.study("absent.csv", **{name: value})
    assert error_info.value.parameter == name
