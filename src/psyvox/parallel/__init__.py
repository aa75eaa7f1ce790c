"""Run one function over many items: in worker processes or on a cluster, with the same results."""
