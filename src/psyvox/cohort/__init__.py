"""Cohort construction: inclusion criteria, covariates, the train/test split and datasets."""
