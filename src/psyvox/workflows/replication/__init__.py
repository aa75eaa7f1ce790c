"""Replications of the experiments of the PDD paper and the VTLN paper."""
