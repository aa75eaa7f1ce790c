"""Helpers that the extraction tests share."""

from psyvox.extraction import execution


def record_requested_sets(monkeypatch):
    """Return a list to which each in-process measurement appends the set names of its request."""
    requested_sets = []
    measure_file = execution.measure_file

    def record_and_measure(request):
        requested_sets.append(request.set_names)
        return measure_file(request)

    monkeypatch.setattr(execution, "measure_file", record_and_measure)
    return requested_sets
