"""Does augmentation help? Draws, arms, classifiers and guards, for samples of any shape."""
