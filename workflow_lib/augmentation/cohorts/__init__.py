"""The augmentation study on one fixed cohort: splits by participant, and intervals over them."""
