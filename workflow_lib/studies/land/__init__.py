"""LAND mixtures beside Gaussian ones, on digits and cortex cells."""
