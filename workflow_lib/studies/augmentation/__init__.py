"""The lecture's augmentation tables on small image sets."""
