"""The benchmark of models and samplers."""
