"""Statistical inference: DeLong, the bootstrap, holdout validation, score comparison, subgroups and calibration."""
